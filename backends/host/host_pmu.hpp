#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "backends/host/kernel_group.hpp"
#include "backends/host/known_driver.hpp"
#include "backends/host/trial_groups.hpp"
#include "core/driver/named_pmu.hpp"

namespace perfcore::host {

/// An event that sysfs names but that would give a wrong count, by whatever name it is asked for.
struct Uncountable {
    EventCode code;
    std::string why;
};

/// One of the kernel's PMUs.
struct PmuDescription {
    std::string name;
    std::uint32_t type = 0;
    std::vector<Cpu> cpus;
    bool uncore = false;
    bool cpu_pmu = false;
    /// One of several kinds of CPU, which a generic event must tell apart.
    bool hybrid = false;
    /// Whether its events compete for counters.
    bool has_counters = false;
    std::optional<KnownDriver> known_driver;
    /// By the number of a generic hardware event: the PMU's own event that means the same.
    std::map<std::uint64_t, EventCode> own_codes;
    std::unique_ptr<events::Catalog> catalog;
    std::vector<Uncountable> uncountable;
};

class HostPmu final : public NamedPmu {
public:
    HostPmu(System system, std::shared_ptr<SharedDescriptors> shared, const Clock& clock,
            PmuDescription description);

    const PmuInfo& info() const override { return info_; }
    const events::Catalog& catalog() const override { return *description_.catalog; }
    bool is_cpu_pmu() const override { return description_.cpu_pmu; }

    Cpu home_cpu(Cpu asked) const override;
    PmuInstance& instance(std::optional<Cpu> cpu) override;
    std::unique_ptr<PmuEvent> event_init(const EventAttr& attr, PmuEvent* leader) override;
    FileDescriptor open_direct(const EventAttr& attr, const DirectAttr& direct) override;
    bool kernel_has_room(std::span<const Candidate> candidates) override;

private:
    OpenRequest encode(const EventCode& code) const;
    EventSpec spec_of(const EventAttr& attr);
    /// Calls `open` with `spec`, and if the kernel does not know that code, with another for the same event.
    auto with_either_code(EventSpec spec, const auto& open) const;
    void require_only_counting(EventSpec spec) const;
    std::unique_ptr<PmuEvent> open(EventSpec spec, PmuEvent* leader);

    System system_;
    std::shared_ptr<SharedDescriptors> shared_;
    const Clock& clock_;
    PmuDescription description_;
    PmuInfo info_;
    TrialGroups trials_;
    std::map<std::optional<Cpu>, std::unique_ptr<PmuInstance>> instances_;
};

}  // namespace perfcore::host

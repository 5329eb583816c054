#pragma once

#include <filesystem>
#include <memory>
#include <string>
#include <vector>

#include "backends/host/kernel.hpp"
#include "backends/real/real_buses.hpp"
#include "base/poller.hpp"
#include "core/driver/probe.hpp"
#include "daemon/config/configuration.hpp"
#include "daemon/emulation/emulated_buses.hpp"
#include "daemon/names/vendor_names.hpp"
#include "daemon/plugins/loader.hpp"
#include "daemon/service/register_trace.hpp"
#include "emulator/machine.hpp"
#include "proto/events/resolver.hpp"

namespace perfcore::daemon {

/// How a real machine is reached. Tests put fakes here.
struct HostAccess {
    host::Kernel& kernel;
    std::filesystem::path sysfs = "/sys";
    std::filesystem::path proc = "/proc";
    Poller* poller = nullptr;  ///< null where there is no event loop
    bool check_only = false;   ///< no device is claimed, so that a running daemon may have them
    std::filesystem::path dev = "/dev";
    std::filesystem::path locks = "/run/perfcored/locks";
    std::optional<Pid> predecessor;  ///< as in RealBuses::Setup
};

/// The one machine that a daemon runs, real or emulated, and its PMUs.
class Hardware final {
public:
    struct Entry {
        std::unique_ptr<NamedPmu> pmu;
        emulator::Model* model = nullptr;      ///< the model behind its registers, if there is one
        std::shared_ptr<RegisterTrace> trace;  ///< of its device, if it has one
    };

    /// A device that was left out under `skip_failed_devices`, or one of several of the kernel's PMUs.
    struct Missing {
        std::string name;  ///< its PMU's, or if only the device could have told, its driver's and its bus's
        bool is_pmu_name = true;
        std::string driver;
        std::string reason;
    };

    Hardware(const Configuration& configuration, Clock& clock, const HostAccess& host);

    Machine& machine() const { return *machine_; }
    /// Null on a real machine.
    emulator::EmulatedMachine* emulated() const { return emulated_; }
    /// Null on an emulated machine.
    const real::Ownership* ownership() const { return real_buses_ ? &real_buses_->ownership() : nullptr; }
    const std::vector<Entry>& entries() const { return entries_; }
    const std::vector<Missing>& missing() const { return missing_; }

    /// Gives up the memory-mapped devices of an emulated machine, for a QEMU guest to drive.
    std::vector<emulator::qemu::MappedDevice> lend_to_guest();
    bool drives(const emulator::Model& model) const {
        return std::ranges::count(entries_, &model, &Entry::model) > 0;
    }
    bool is_lent(const Entry& entry) const;

    VendorNames& vendor_names() const { return *vendor_names_; }
    /// The machine's, unless PERF_CPUID has another, as for perf. Any thread may call it.
    std::string cpu_id(Cpu cpu) const;

    /// The names of the events of `hidden` are neither found nor suggested, and a quick effort leaves out
    /// vendors' names. Any thread may call it.
    std::vector<events::ResolvedEvent> resolve(std::string_view event, const PmuInfo* hidden = nullptr,
                                               events::Effort effort = events::Effort::full) const;
    const Entry& find(const std::string& pmu) const;

    /// The policy of each PMU, in order. Warns of a rule that matches none.
    std::vector<EffectivePolicy> policies(std::span<const PolicyRule> rules) const;

private:
    void add_device(const Setting& device, Clock& clock, bool may_skip);
    void skip(const Probe& probe, std::string reason);
    void note_skipped_kernel_pmus(const std::filesystem::path& sysfs);
    void admit_real_device(const Probe& probe, const DevicePmus& pmus);
    void add(Entry entry);
    void remove(const std::string& pmu);
    std::vector<std::string> names() const;
    void gather_vendor_names(const Configuration& configuration);
    std::vector<events::ResolvedEvent> resolve_with_vendors(std::string_view event,
                                                            const PmuInfo* hidden) const;
    void warn_of_missing_kin(events::ResolvedEvent& match) const;
    bool has(const std::string& pmu) const;

    Plugin plugins_;
    std::unique_ptr<Machine> machine_;
    emulator::EmulatedMachine* emulated_ = nullptr;
    std::optional<EmulatedBuses> emulated_buses_;
    bool has_guest_ = false;
    std::vector<Entry> entries_;
    std::vector<events::NamedCatalog> catalogs_;
    std::vector<std::string> device_names_;
    std::vector<Missing> missing_;
    std::unique_ptr<VendorNames> vendor_names_;
    // Last, since at its end it asks the PMUs whether they have stopped.
    std::optional<real::RealBuses> real_buses_;
};

/// Refuses an event string that stands for more than one event.
events::ResolvedEvent only_match(std::string_view event, std::vector<events::ResolvedEvent> matches);

}  // namespace perfcore::daemon

#pragma once

#include <algorithm>
#include <filesystem>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "backends/bus/kernel_holder.hpp"
#include "backends/real/claim.hpp"
#include "backends/real/processes.hpp"
#include "base/settings.hpp"
#include "core/driver/named_pmu.hpp"

namespace perfcore::real {

/// The registers that one opening of a bus would write to.
struct Stake {
    /// The same by whichever bus they are reached.
    Extent identity;
    std::filesystem::path lock_file;
    /// Where another process would be found at work on them.
    std::vector<Extent> ways_in;
    std::optional<bus::KernelHolder> kernel_driver;
    /// The parts of `identity` that are used, if they are not all of it.
    std::vector<Range> parts;

    /// Two that have the same lock could not both be claimed.
    bool collides_with(const Stake& other) const;
};

/// Keeps perfcored off registers that anyone else uses, unless the bus says `take = true`. It must be
/// destroyed before the PMUs that it has admitted.
class Ownership {
public:
    /// With `check_only` nothing is claimed, and a device that another perfcored has is only warned of.
    Ownership(Roots roots, bool check_only, std::optional<Pid> predecessor)
        : roots_(std::move(roots)), check_only_(check_only), predecessor_(predecessor) {}
    Ownership(const Ownership&) = delete;
    Ownership& operator=(const Ownership&) = delete;
    ~Ownership() { clear_marks(); }

    /// Of the devices that are seen to be stopped, and that no successor has.
    void clear_marks() const;
    /// Those of the devices that no successor has.
    std::set<const PmuInstance*> instances_held_alone() const;

    /// Before the driver reads a register.
    void claim(const Setting& bus, const Stake& stake);
    /// After it has probed, for the owners that only its PMUs can tell of.
    void admit(const Setting& bus, const DevicePmus& pmus);
    /// The device that was being probed is not to be used.
    void give_up() { probing_ = {}; }

    void warn(const Setting& bus, std::string_view sentence);
    std::vector<std::string> take_warnings() { return std::exchange(warnings_, {}); }

private:
    struct Tenure {
        std::vector<Claim> claims;
        std::vector<PmuInstance*> instances;

        bool has_leftovers() const;
        bool is_held_alone() const { return std::ranges::all_of(claims, &Claim::is_held_alone); }
    };
    struct Driven {
        Stake stake;
        std::string origin;
    };

    void contest(const Setting& bus, const std::string& holder, std::string_view remedy);
    void contest(const Setting& bus, const bus::KernelHolder& holder);
    void refuse_unless_taken(const Setting& bus, const std::string& holder, std::string_view remedies);
    std::optional<bus::KernelHolder> holder_by_name(const DevicePmus& pmus) const;

    Roots roots_;
    bool check_only_;
    std::optional<Pid> predecessor_;
    std::optional<Processes> processes_;
    std::vector<Driven> driven_;
    Tenure probing_;
    std::vector<Tenure> tenures_;
    std::vector<std::string> warnings_;
};

}  // namespace perfcore::real

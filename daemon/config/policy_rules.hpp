#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/settings.hpp"
#include "core/common/policy.hpp"
#include "core/driver/pmu.hpp"

namespace perfcore::daemon {

/// A value and the "file:line" that gave it.
template <typename Value>
struct Sourced {
    Value value{};
    std::string origin = "default";
};

/// One `[[policy]]` table: the keys that it sets, for the PMUs that its glob matches.
struct PolicyRule {
    static PolicyRule from(const Setting& table);

    Sourced<std::string> pmus;
    /// Written with no one machine in mind, so that to match no PMU is no surprise.
    bool for_every_machine = false;
    bool is_erratum = false;  ///< one of the built-in defaults

    std::optional<Sourced<Mux>> mux;
    std::optional<Sourced<Duration>> mux_interval;
    std::optional<Sourced<std::vector<WriteLimit>>> write_limits;
    std::optional<Sourced<std::optional<unsigned>>> counters;
    std::optional<Sourced<bool>> share;
    std::optional<Sourced<std::string>> budget;
};

/// What the rules come to for one PMU: later ones override earlier ones, key by key.
struct EffectivePolicy {
    EffectivePolicy(std::span<const PolicyRule> rules, const PmuInfo& pmu);

    Policy policy() const {
        return {mux.value, mux_interval.value, write_limits.value, counters.value, share.value, budget.value};
    }

    Sourced<Mux> mux{Policy{}.mux};
    Sourced<Duration> mux_interval{Policy{}.mux_interval};
    Sourced<std::vector<WriteLimit>> write_limits;
    Sourced<std::optional<unsigned>> counters;
    Sourced<bool> share{Policy{}.share};
    Sourced<std::string> budget;
    /// What `write_limits` would be if the operator had set none.
    std::vector<WriteLimit> erratum_limits;
};

/// The policy of each PMU, in order. PMUs that share a budget get each other's write limits too. Refuses a
/// limit that is too small for a PMU ever to count.
std::vector<EffectivePolicy> effective_policies(std::span<const PolicyRule> rules,
                                                std::span<const PmuInfo* const> pmus);

const std::string& name_of(Mux mux);
/// Such as "16 per 250ms".
std::string describe_limits(const std::vector<WriteLimit>& limits);

}  // namespace perfcore::daemon

#pragma once

#include <vector>

#include "backends/intel_uncore/parts.hpp"
#include "core/driver/independent_counters.hpp"
#include "core/driver/metered.hpp"

namespace perfcore::intel_uncore {

/// What the boxes of one package share.
struct Package {
    std::optional<GlobalControl> global;
    /// Boxes with an event running. The first sets the global control and the last clears it.
    unsigned users = 0;
};

/// The counters of a CBo, the ARB or the clock.
class MsrBox final : public IndependentCounters {
public:
    MsrBox(std::shared_ptr<bus::Msrs> msrs, std::shared_ptr<Package> package,
           std::vector<CounterMsrs> counters, const Clock& clock);

    static Writes one_turn(const Package& package) { return {package.global ? 4U : 2U}; }

    Writes cost(const Change& change) const override;
    void apply(const Change& change) override;
    Reading read(Binding binding, OperationId operation) override;
    void read_controls(std::span<const Binding> bindings, Controls& controls) override;
    CounterSource source_of(Binding binding) const override;
    bool has_leftovers() const override { return leftover().has_value(); }
    void clear_one_leftover() override { msrs_.write(leftover().value(), 0); }
    void forget_state() override;

private:
    void add(Binding binding) override;
    void del(Binding binding) override;

    bool joins(const Change& change) const { return !is_user_ && !change.starts.empty(); }
    bool leaves(const Change& change) const {
        return is_user_ && change.starts.empty() && change.kept.empty();
    }
    std::optional<bus::Msr> leftover() const;

    mutable Metered<bus::Msr> msrs_;
    std::shared_ptr<Package> package_;
    std::vector<CounterMsrs> counters_;
    bool is_user_ = false;
};

}  // namespace perfcore::intel_uncore

#pragma once

#include <map>
#include <memory>
#include <set>
#include <vector>

#include "backends/described/registers.hpp"
#include "backends/described/wrap_watch.hpp"
#include "core/driver/pmu.hpp"

namespace perfcore::described {

struct DescribedEvent final : PmuEvent {
    Config code{};
    /// Its own counter, if it is not a programmable one's event.
    std::optional<CounterIndex> fixed_counter;
};

/// The counters of a described device. A change is made in this order, each step with one write for each
/// register that it touches: the set-up if nothing ran before, stops, selects, enables, and the global
/// enables if nothing ran before or nothing runs now. No counter's value is ever written.
class Counters final : public PmuInstance {
public:
    /// Refuses a device that fails one of the description's checks, with EIO.
    Counters(std::shared_ptr<const Description> description, std::shared_ptr<bus::Mmio> window,
             const Clock& clock);

    Writes cost(const Change& change) const override;
    void apply(const Change& change) override;

    Writes read_cost() const override { return {clears_flags() ? 1U : 0U}; }
    Reading read(Binding binding, OperationId operation) override;
    void read_controls(std::span<const Binding> bindings, Controls& controls) override;
    CounterSource source_of(Binding binding) const override;

    bool has_leftovers() const override { return !leftovers_.empty(); }
    void clear_one_leftover() override;
    void forget_state() override;

    /// The dearest counter's, as PmuInfo defines them.
    Writes one_turn() const;
    Writes one_swap() const;

private:
    /// The assignments of a change, counter by counter, whatever the registers hold.
    struct Program {
        std::vector<Switch> stops;
        std::vector<Assignment> selects;
        std::vector<Assignment> enables;

        void stop(const Counter& counter);
        void start(const Counter& counter, const Config& code);
        Writes cost() const;
    };

    const Counter& counter_of(Binding binding) const;
    Program program_for(const Change& change) const;
    Writes cost_to_begin() const { return {description_->setup.size() + description_->enables.size()}; }
    Writes cost_to_end() const { return {description_->enables.size()}; }
    bool clears_flags() const;
    void check_identity();
    void require_on(const Switch& enable);
    void find_leftovers();
    void take_over(const std::optional<Switch>& each);

    std::shared_ptr<const Description> description_;
    const Clock& clock_;
    Registers registers_;
    /// Free-running counters hear of no `kept` events, and of an event's next start perhaps before its stop.
    std::multiset<const PmuEvent*> running_;
    bool begun_ = false;
    Time changed_at_{};
    std::map<const PmuEvent*, WrapWatch> watches_;
    std::vector<Assignment> leftovers_;
};

}  // namespace perfcore::described

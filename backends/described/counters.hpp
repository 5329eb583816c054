#pragma once

#include <map>
#include <memory>
#include <vector>

#include "backends/described/restarts.hpp"
#include "backends/described/wrap_watch.hpp"
#include "core/driver/pmu.hpp"

namespace perfcore::described {

struct DescribedEvent final : PmuEvent {
    Config code{};
    /// Its own counter, if it is not a programmable one's event.
    std::optional<CounterIndex> fixed_counter;
};

/// The counters of a described device. A change is made in this order: the set-up if nothing ran before,
/// stops, each starting counter's preparation, selects and filters, enables, and then the global enables with
/// the start or stop sequence if nothing ran before or nothing runs now. Outside the sequences, each of those
/// takes one write for each register that it touches.
class Counters final : public PmuInstance {
public:
    /// Refuses a device that fails one of the description's checks, with EIO.
    Counters(std::shared_ptr<const Description> description, const Windows& windows, const Clock& clock);

    Writes cost(const Change& change) const override;
    void apply(const Change& change) override;

    Writes read_cost() const override { return steps_to_read() + Writes{clears_flags() ? 1U : 0U}; }
    Reading read(Binding binding, OperationId operation) override;
    bool can_be_looked_at() const override;
    std::optional<Duration> poll_interval() const override { return restarts_.poll_interval(); }
    void read_registers() override { registers_.read_all(); }
    void read_controls(std::span<const Binding> bindings, Controls& controls) override;
    CounterSource source_of(Binding binding) const override;

    bool has_leftovers() const override { return !leftovers_.empty(); }
    std::string sign_of_leftovers() override;
    void clear_one_leftover() override;
    void forget_state() override;

    /// The dearest counter's, as PmuInfo defines them.
    Writes one_turn() const;
    Writes one_swap() const;
    /// Of all its copies together.
    std::optional<std::uint64_t> peak_of(const Counter& counter) const;

private:
    /// The assignments of a change, counter by counter, whatever the registers hold.
    struct Program {
        std::vector<Switch> stops;
        Sequence preparations;
        std::vector<Assignment> selects;
        std::vector<Assignment> enables;

        void stop(const Counter& counter);
        /// With no `code` it has every field that some event could need.
        void start(const Counter& counter, const Config* code);
        void set(const Select& select, std::uint64_t value);
    };

    const Counter& counter_of(Binding binding) const;
    Restarts::Running running_counters() const;
    Program program_for(const Change& change) const;
    void add_filters(const Change& change, Program& program) const;
    void run(Program program);
    std::vector<Assignment> switches_for_change(Assignment Switch::* position) const;

    Writes cost_of(const Program& program) const;
    Writes cost_to_begin() const;
    Writes cost_to_end() const;
    Writes cost_to_interrupt() const;
    Writes steps_to_read() const { return registers_.cost_of(description_->poll) + restarts_.cost(); }
    bool clears_flags() const;
    void require_on(const Switch& enable);
    void find_leftovers();
    void take_over(const std::optional<Switch>& each);

    std::shared_ptr<const Description> description_;
    const Clock& clock_;
    Registers registers_;
    Restarts restarts_;
    /// Free-running counters hear of no `kept` events, and of an event's next start perhaps before its stop.
    std::multimap<const PmuEvent*, const Counter*> running_;
    std::optional<OperationId> polled_in_;
    bool begun_ = false;
    Time changed_at_{};
    std::map<const PmuEvent*, WrapWatch> watches_;
    std::map<const Counter*, SaturationWatch> saturation_;
    std::vector<Switch> leftovers_;
    std::size_t next_copy_ = 0;  // to have the first of those cleared
};

}  // namespace perfcore::described

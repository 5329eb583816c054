#pragma once

#include <map>

#include "tests/core/model/properties/oracle.hpp"

namespace perfcore::testing {

/// Plays steps on a daemon of its own. A property that does not hold throws.
class Player {
public:
    Player();

    /// Takes a step and checks every property.
    void play(const Step& step);
    /// Takes a step and reads nothing. False if it was refused or had no event.
    bool perform(const Step& step);
    /// Closes what is open, with checks, and sees the hardware stop.
    void finish();

    std::map<Label, Json> read_all();
    /// How many times an event has run for a part of a step.
    int shared_turns() const { return shared_turns_; }

private:
    struct History {
        Totals totals;
        std::int64_t counted = 0;   ///< resets aside
        std::int64_t reported = 0;  ///< samples, sent or lost
    };

    Wire& wire_of(Label label) { return *clients_.at(static_cast<std::size_t>(client_of(label))); }
    bool request(const Step& step);
    void hang_up(int client);

    void check_state(Label label, const std::string& state);
    void check_growth(Label label, const Totals& growth, std::int64_t elapsed, const Outlook& outlook) const;
    void check_counters(int active_events);
    void collect_samples();
    void check_all_sampled(Label label, const Oracle::Event& event) const;

    CpuRig rig_;
    std::array<std::optional<Wire>, clients> clients_;
    std::map<Label, Handle> handles_;
    std::map<std::pair<int, Handle>, Label> labels_;
    std::map<Label, History> histories_;
    Oracle oracle_;
    int shared_turns_ = 0;
};

}  // namespace perfcore::testing

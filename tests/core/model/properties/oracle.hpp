#pragma once

#include <array>
#include <map>

#include "tests/core/model/properties/script.hpp"

namespace perfcore::testing {

/// What an event must do in each nanosecond until the next step.
struct Outlook {
    std::vector<int> enabled_in;  ///< the contexts in which its enabled time passes
    std::int64_t may_run = 0;     ///< how many of those are on a CPU that it is allowed
    std::int64_t must_run = 0;    ///< and how many of those have nothing to wait for
    std::int64_t least_rate = std::numeric_limits<int>::max();  ///< of counts, where it may run
    std::int64_t most_rate = 0;
};

/// The rules of enabled time and of true counts, written apart from the core. It does not schedule.
class Oracle {
public:
    struct Event {
        std::string name;
        int context = 0;  ///< a task's serial number, or 0 for a CPU
        int cpu = -1;
        Label leader = 0;
        std::vector<std::string> exclude;
        bool pinned = false;
        bool exclusive = false;
        bool inherit = false;
        std::int64_t period = 0;
        int children = 0;  ///< ever

        bool is_hardware() const { return name.starts_with("emu_cpu"); }
    };
    enum class Switch { off, on, error };

    /// Takes a step that the daemon has accepted.
    void apply(const Step& step);
    /// Which pinned group finds no room is for the scheduler to say.
    void note_error(Label label) { own_copy(label).state = Switch::error; }

    const std::map<Label, Event>& events() const { return events_; }
    Outlook outlook(Label label) const;
    Switch state(Label label) const;
    /// Whether the event's group could have been put in error.
    bool may_fail(Label label) const {
        return events_.at(events_.at(label).leader).pinned || had_tight_limit_;
    }
    bool had_tight_limit() const { return had_tight_limit_; }
    bool limits_writes() const { return limits_writes_; }
    int counters() const { return counters_; }
    /// The events that a request on a handle is for.
    std::vector<Label> reach(const Json& params) const;

private:
    /// An event in its own context, or in a descendant of its task.
    struct Copy {
        Label label = 0;
        int context = 0;
        Switch state = Switch::off;
        bool awaits_exec = false;
    };
    struct Processor {
        int task = 0;
        std::string mode = "kernel";  ///< empty for the ordinary mix
    };

    void open(const Json& params);
    void close(Label label);
    void flip(const Json& params, Switch state);
    void run_task(const Json& params);
    void fork(int parent, int child);
    void exec(int task);
    void leave_cpu(int task);

    Copy& own_copy(Label label);
    const Copy& copy_of(Label label, int context) const;
    /// The CPU on which a copy's enabled time is passing.
    std::optional<int> enabled_on(const Copy& copy) const;
    bool has_room(int cpu) const;
    bool needs_counters(const Copy& copy) const;
    std::int64_t rate(const Event& event, int cpu) const;

    std::map<Label, Event> events_;
    std::vector<Copy> copies_;
    std::map<int, int> tasks_;  // the serial number of each living pid
    int births_ = 0;
    std::array<Processor, 2> cpus_;
    std::map<std::string, std::int64_t> per_ns_;
    int counters_ = 6;
    bool limits_writes_ = false;
    bool had_tight_limit_ = false;
};

}  // namespace perfcore::testing

#pragma once

#include <deque>
#include <map>
#include <set>
#include <string>

#include "core/events.hpp"

namespace perfcore {

/// Deals with what befalls a machine from outside: a suspend, a CPU going offline, a device that stops
/// answering. No count is ever given what it could not be shown to have counted.
class Lookout {
public:
    Lookout(Agenda& agenda, Machine& machine, std::deque<ManagedPmu>& pmus, Events& events);

    /// Acts on any news from the machine. Every operation ends with this.
    void look_around();
    /// Whether there has been a suspend since the last look, so that no register can be trusted.
    bool has_slept() const { return machine_.suspends() != suspends_; }
    /// Whether a group counts on a CPU that is offline. Uncore events need none.
    bool lacks_its_cpu(const Group& group) const;

    // Readings find these out, in the middle of any change, so both wait for the end of the operation.

    /// Puts every enabled event of an instance in the error state, the waiting ones too.
    void give_up(const PmuInstance& instance, const std::string& reason);
    /// The kernel drops a CPU's events for good whenever that CPU goes offline, as all but one do in a
    /// suspend. This opens them again, and flags their counts.
    void reopen_kernel_events(Context& cpu);

private:
    void resume();
    void leave_offline_cpus();
    void fail_events_of_lost_devices();
    void reopen();

    Machine& machine_;
    std::deque<ManagedPmu>& pmus_;
    Events& events_;
    std::uint64_t suspends_;
    std::uint64_t hotplugs_;

    std::map<const PmuInstance*, std::string> lost_devices_;
    std::set<Cpu> to_reopen_;
    Chore give_up_;
    Chore reopen_;
};

}  // namespace perfcore

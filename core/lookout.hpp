#pragma once

#include <deque>
#include <string>

#include "core/events.hpp"

namespace perfcore {

/// Deals with what befalls a machine from outside: a suspend, a CPU going offline, a device that stops
/// answering. No count is ever given what it could not be shown to have counted.
class Lookout {
public:
    Lookout(Machine& machine, std::deque<ManagedPmu>& pmus, Events& events);

    /// Acts on any news from the machine. Every operation ends with this.
    void look_around();
    /// Whether there has been a suspend since the last look, so that no register can be trusted.
    bool has_slept() const { return machine_.suspends() != suspends_; }

    /// Puts every enabled event of an instance in the error state, the waiting ones too.
    void give_up(const ManagedPmu& pmu, const PmuInstance& instance, const std::string& reason);
    /// Whether a group counts on a CPU that is offline. Uncore events need none.
    bool lacks_its_cpu(const Group& group) const;

private:
    void resume();
    void leave_offline_cpus();

    Machine& machine_;
    std::deque<ManagedPmu>& pmus_;
    Events& events_;
    std::uint64_t suspends_;
    std::uint64_t hotplugs_;
};

}  // namespace perfcore

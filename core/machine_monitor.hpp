#pragma once

// Deals with what happens to a machine from outside: a suspend, a CPU that goes offline, a device that
// stops answering or that somebody else writes to. It looks at the end of every operation, and a reading can
// report to it. No event is ever given a count that it cannot be shown to have counted: it is flagged, or put
// in the error state.

#include <deque>
#include <map>
#include <set>
#include <string>

#include "core/event_lifecycle.hpp"

namespace perfcore {

class MachineMonitor final : public MachineObserver {
public:
    MachineMonitor(OperationQueue& operations, Machine& machine, std::deque<ManagedPmu>& pmus,
                   EventLifecycle& events);

    void check_machine() override;
    bool has_slept() const override { return machine_.suspends() != suspends_; }
    void give_up(PmuInstance& instance, const std::string& reason) override;
    void reopen_kernel_events(Cpu cpu) override;

private:
    void resume();
    void leave_offline_cpus();
    void fail_events_of_lost_devices();
    void reopen();

    Machine& machine_;
    std::deque<ManagedPmu>& pmus_;
    EventLifecycle& events_;
    std::uint64_t suspends_;
    std::uint64_t hotplugs_;

    std::map<PmuInstance*, std::string> lost_devices_;
    std::set<Cpu> to_reopen_;
    DeferredWork give_up_;
    DeferredWork reopen_;
};

/// Returns why the device does not answer, if it does not.
std::optional<std::string> forget_state_of(PmuInstance& instance);

}  // namespace perfcore

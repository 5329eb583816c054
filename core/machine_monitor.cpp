#include "core/machine_monitor.hpp"

#include <algorithm>

#include "base/error.hpp"

namespace perfcore {
namespace {

bool is_in_the_kernel(const std::unique_ptr<Event>& event) { return event->pmu.is_the_kernels(); }

}  // namespace

std::optional<std::string> forget_state_of(PmuInstance& instance) try {
    instance.forget_state();
    return std::nullopt;
} catch (const Refusal& refusal) {
    return refusal.what();
}

MachineMonitor::MachineMonitor(OperationQueue& operations, Machine& machine, std::deque<ManagedPmu>& pmus,
                               EventLifecycle& events)
    : machine_(machine),
      pmus_(pmus),
      events_(events),
      suspends_(machine.suspends()),
      hotplugs_(machine.hotplugs()),
      give_up_(operations, [this] { fail_events_of_lost_devices(); }),
      reopen_(operations, [this] { reopen(); }) {}

void MachineMonitor::check_machine() {
    if (const auto suspends = machine_.suspends(); std::exchange(suspends_, suspends) != suspends) resume();
    if (const auto hotplugs = machine_.hotplugs(); std::exchange(hotplugs_, hotplugs) != hotplugs)
        leave_offline_cpus();
}

void MachineMonitor::resume() {
    for (const ManagedPmu& pmu : pmus_) {
        for (PmuInstance* instance : pmu.instances) {
            if (const auto failure = forget_state_of(*instance)) give_up(*instance, *failure);
        }
    }
    events_.contexts().for_each([&](Context& context) {
        context.forget_registers(nullptr);
        if (!context.task()) reopen_kernel_events(*context.cpu());
    });
}

void MachineMonitor::leave_offline_cpus() {
    events_.contexts().for_each([&](Context& context) {
        for (Group& group : context.groups) {
            if (!group.lacks_its_cpu(machine_)) continue;
            events_.sharing().update(group);
            GroupSharing::drop_shared_events(group);
        }
    });
}

void MachineMonitor::give_up(PmuInstance& instance, const std::string& reason) {
    lost_devices_.emplace(&instance, reason);
    give_up_.request();
}

// Whoever has the device now is left alone, so nothing is written to it until an event is enabled again, or
// the daemon stops its counters at exit.
void MachineMonitor::fail_events_of_lost_devices() {
    const auto lost = std::exchange(lost_devices_, {});
    for (const auto& [instance, reason] : lost) forget_state_of(*instance);
    events_.contexts().for_each([&](Context& context) {
        for (const auto& [instance, reason] : lost) context.forget_registers(instance);
        if (!context.cpu()) return;
        for (Group& group : context.groups) {
            for (const auto& member : group.members) {
                if (!group.is_live(*member) || !group.sched->may_run_on(context.cpu())) continue;
                const auto found = lost.find(&member->pmu.driver.instance(context.cpu()));
                if (found != lost.end()) group.sched->fail(found->second);
            }
        }
    });
}

void MachineMonitor::reopen_kernel_events(Cpu cpu) {
    to_reopen_.insert(cpu);
    reopen_.request();
}

void MachineMonitor::reopen() {
    for (const Cpu cpu : std::exchange(to_reopen_, {})) {
        std::vector<Group*> groups;
        events_.contexts().for_each([&](Context& context) {
            if (context.target().cpu != cpu) return;
            for (Group& group : context.groups) {
                if (std::ranges::any_of(group.members, is_in_the_kernel) && !group.target_ended)
                    groups.push_back(&group);
            }
        });
        for (Group* group : groups) events_.sharing().abandon(*group);
        for (Group* group : groups) events_.sharing().update(*group);
        to_reopen_.erase(cpu);  // the last readings will have asked for this again
    }
}

}  // namespace perfcore

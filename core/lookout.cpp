#include "core/lookout.hpp"

#include <algorithm>

#include "base/error.hpp"

namespace perfcore {
namespace {

bool is_in_the_kernel(const std::unique_ptr<Event>& event) {
    return event->pmu.real_device && !event->pmu.info().has_registers;
}

}  // namespace

Lookout::Lookout(Agenda& agenda, Machine& machine, std::deque<ManagedPmu>& pmus, Events& events)
    : machine_(machine),
      pmus_(pmus),
      events_(events),
      suspends_(machine.suspends()),
      hotplugs_(machine.hotplugs()),
      give_up_(agenda, [this] { fail_events_of_lost_devices(); }),
      reopen_(agenda, [this] { reopen(); }) {}

void Lookout::look_around() {
    if (const auto suspends = machine_.suspends(); std::exchange(suspends_, suspends) != suspends) resume();
    if (const auto hotplugs = machine_.hotplugs(); std::exchange(hotplugs_, hotplugs) != hotplugs)
        leave_offline_cpus();
}

void Lookout::resume() {
    for (const ManagedPmu& pmu : pmus_) {
        for (PmuInstance* instance : pmu.instances) {
            try {
                instance->forget_state();
            } catch (const Refusal& refusal) {
                give_up(*instance, refusal.what());
            }
        }
    }
    events_.contexts().for_each([&](Context& context) {
        context.resume();
        if (!context.task()) reopen_kernel_events(*context.cpu());
    });
}

void Lookout::leave_offline_cpus() {
    events_.contexts().for_each([&](Context& context) {
        for (Group& group : context.groups) {
            if (!group.lacks_its_cpu(machine_)) continue;
            events_.placer().update(group);
            Placer::drop_slots(group);
        }
    });
}

void Lookout::give_up(const PmuInstance& instance, const std::string& reason) {
    lost_devices_.emplace(&instance, reason);
    give_up_.request();
}

void Lookout::fail_events_of_lost_devices() {
    const auto lost = std::exchange(lost_devices_, {});
    events_.contexts().for_each([&](Context& context) {
        if (!context.cpu()) return;
        for (Group& group : context.groups) {
            for (const auto& member : group.members) {
                if (!group.is_live(*member) || !group.place->may_run_on(context.cpu())) continue;
                const auto found = lost.find(&member->pmu.driver.instance(context.cpu()));
                if (found != lost.end()) group.place->fail(found->second);
            }
        }
    });
}

void Lookout::reopen_kernel_events(Cpu cpu) {
    to_reopen_.insert(cpu);
    reopen_.request();
}

void Lookout::reopen() {
    for (const Cpu cpu : std::exchange(to_reopen_, {})) {
        std::vector<Group*> groups;
        for (Group& group : events_.contexts().of({.cpu = cpu}).groups) {
            if (std::ranges::any_of(group.members, is_in_the_kernel)) groups.push_back(&group);
        }
        // All leave before any comes back, or it would share a place that is dead.
        for (Group* group : groups) {
            group->place->add_gap();
            events_.placer().detach(*group);
            Placer::drop_slots(*group);
        }
        for (Group* group : groups) events_.placer().update(*group);
        to_reopen_.erase(cpu);  // the last readings will have asked for this again
    }
}

}  // namespace perfcore

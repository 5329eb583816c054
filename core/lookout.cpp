#include "core/lookout.hpp"

#include <algorithm>

#include "core/base/error.hpp"

namespace perfcore {

Lookout::Lookout(Machine& machine, std::deque<ManagedPmu>& pmus, Events& events)
    : machine_(machine),
      pmus_(pmus),
      events_(events),
      suspends_(machine.suspends()),
      hotplugs_(machine.hotplugs()) {}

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
                give_up(pmu, *instance, refusal.what());
            }
        }
    }
    events_.contexts().for_each([](Context& context) { context.resume(); });
}

void Lookout::give_up(const ManagedPmu& pmu, const PmuInstance& instance, const std::string& reason) {
    events_.contexts().for_each([&](Context& context) {
        if (!context.cpu()) return;
        for (Group& group : context.groups) {
            const auto counts_there = [&](const auto& member) {
                return &member->pmu == &pmu && group.is_live(*member) &&
                       &pmu.driver.instance(context.cpu()) == &instance;
            };
            if (std::ranges::any_of(group.members, counts_there)) group.place->fail(reason);
        }
    });
}

bool Lookout::lacks_its_cpu(const Group& group) const {
    const auto& [task, cpu] = group.leader().attr.target;
    const auto is_uncore = [](const auto& member) { return member->pmu.info().uncore; };
    return !task && !machine_.is_online(*cpu) && !std::ranges::all_of(group.members, is_uncore);
}

void Lookout::leave_offline_cpus() {
    events_.contexts().for_each([&](Context& context) {
        for (Group& group : context.groups) {
            if (!lacks_its_cpu(group)) continue;
            events_.placer().update(group);
            // The kernel never restarts an event whose CPU has been offline, so the next enable opens a new
            // one.
            for (const auto& member : group.members) {
                if (!member->sampler) member->slot.reset();
            }
        }
    });
}

}  // namespace perfcore

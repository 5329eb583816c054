#pragma once

// An Event is what a client opened, or a copy of that in a child task. It holds only its attributes, its
// state and its baselines. The counting is done by a SharedEvent, which other clients may count through
// too.

#include <forward_list>
#include <memory>
#include <string>

#include "core/accounting/baselines.hpp"
#include "core/accounting/sampler.hpp"
#include "core/common/managed_pmu.hpp"

namespace perfcore {

struct Group;

/// Who opened an event, and by what name, for `status`.
struct Opener {
    std::string event;
    Pid client{};
    unsigned uid = 0;
};

struct Event {
    enum class Switch { off, on, error };

    ManagedPmu& pmu;
    EventAttr attr;
    Opener opener;
    CounterShape shape;
    Group* group = nullptr;

    Switch state = Switch::off;
    std::unique_ptr<const std::string> error;  ///< why it is in error

    /// Null only while it does not count, after its group has joined or left a SchedGroup that others use.
    Ref<SharedEvent> shared;
    Baselines baselines;
    SampleSink* sink = nullptr;
    std::unique_ptr<Sampler> sampler;

    /// With `inherit`: the client's event has every living copy as its child.
    Event* parent = nullptr;
    std::forward_list<Event*> children;
};

/// Whether an event is waiting for an exec that only the kernel will see. To the scheduler it is enabled, in
/// a task whose time has not begun; to its client it is off.
inline bool awaits_unseen_exec(const Event& event) {
    if (!event.attr.enable_on_exec) return false;
    const auto timeline = event.shared->event().timeline();
    return timeline && timeline->awaits_exec();
}

}  // namespace perfcore

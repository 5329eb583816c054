#pragma once

// An Event is what a client opened, or a copy of that in a child task. It holds only its attributes, its
// state and its baselines. The counting is done by a SharedEvent, which other clients may count through
// too.

#include <map>
#include <memory>
#include <ranges>
#include <string>

#include "core/accounting/baselines.hpp"
#include "core/accounting/sampler.hpp"
#include "core/common/managed_pmu.hpp"

namespace perfcore {

struct Event;
struct Group;

/// An event's copies in child tasks. Most events have none, and so pay only for a pointer.
class Children {
public:
    auto all() const {
        static const ByTask none;
        return std::views::values(by_task_ ? *by_task_ : none);
    }
    void add(TaskId task, Event& copy) {
        if (!by_task_) by_task_ = std::make_unique<ByTask>();
        by_task_->emplace(task, &copy);
    }
    void remove(TaskId task) { by_task_->erase(task); }

private:
    using ByTask = std::map<TaskId, Event*>;
    std::unique_ptr<ByTask> by_task_;
};

/// Who opened an event, and by what name, for `status`.
struct Opener {
    std::string event;
    Pid client{};
    unsigned uid = 0;
};

struct Event {
    enum class Switch : std::uint8_t { off, on, error };

    ManagedPmu& pmu;
    [[no_unique_address]] EventAttr attr;  // The state fits in its padding.
    Switch state = Switch::off;
    Opener opener;
    CounterShape shape;
    Group* group = nullptr;

    std::unique_ptr<const std::string> error;  ///< why it is in error

    /// Null only while it does not count, after its group has joined or left a SchedGroup that others use.
    Ref<SharedEvent> shared;
    Baselines baselines;
    std::unique_ptr<Sampler> sampler;

    /// With `inherit`: the client's event has every living copy as its child.
    Event* parent = nullptr;
    Children children;
};

/// Whether an event is waiting for an exec that only the kernel will see. To the scheduler it is enabled, in
/// a task whose time has not begun; to its client it is off.
inline bool awaits_unseen_exec(const Event& event) {
    if (!event.attr.enable_on_exec) return false;
    const auto timeline = event.shared->event().timeline();
    return timeline && timeline->awaits_exec();
}

}  // namespace perfcore

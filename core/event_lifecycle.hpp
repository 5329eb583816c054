#pragma once

// Makes and ends events and groups, and follows their tasks through switches, forks, execs and exits.
// Requests have been checked by the time that they get here. After each call every Group is attached to the
// right SchedGroup again.

#include <memory>

#include "core/scheduling/context_table.hpp"
#include "core/scheduling/group_sharing.hpp"

namespace perfcore {

class EventLifecycle final : public TaskObserver {
public:
    EventLifecycle(OperationQueue& operations, Machine& machine);
    EventLifecycle(const EventLifecycle&) = delete;
    EventLifecycle& operator=(const EventLifecycle&) = delete;
    ~EventLifecycle() override;

    Time now() const { return operations_.now(); }
    ContextTable& contexts() { return contexts_; }
    GroupSharing& sharing() { return sharing_; }
    void set_max_samples_per_second(std::uint64_t rate) { max_samples_per_second_ = rate; }

    /// Adds an event that its driver has prepared to `group`, or starts a group if that is null.
    Event& add(std::unique_ptr<Event> event, Group* group, SampleSink* sink);
    /// The same, but it is left to the caller to attach the group. The event need have no shared event.
    Event& insert(std::unique_ptr<Event> event, Group* group, SampleSink* sink);
    /// Ends an event and its children. A leader's siblings go on as groups of one.
    void remove(Event& event);

    void switching(Cpu cpu, std::optional<TaskId> next) override;
    void forked(TaskId parent, TaskId child) override;
    void execed(TaskId task) override;
    void exited(TaskId task) override;
    /// Ends a task's groups, but for those that the kernel may still be counting in its children.
    void exited_unseen(TaskId task);
    void dropped(TaskId task);
    void removed(const Cgroup& cgroup);

private:
    static Group& new_group(Context& context);
    std::unique_ptr<Sampler> make_sampler(Event& event, SampleSink& sink);
    void dissolve(Group& group);
    void inherit(const Group& group, TaskId child);

    OperationQueue& operations_;
    Machine& machine_;
    ContextTable contexts_;
    GroupSharing sharing_;  // It comes after the contexts, so that it lets go of their SchedGroups first.
    std::uint64_t max_samples_per_second_ = 100'000;
};

}  // namespace perfcore

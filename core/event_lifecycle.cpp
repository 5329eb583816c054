#include "core/event_lifecycle.hpp"

#include <algorithm>

namespace perfcore {

EventLifecycle::EventLifecycle(OperationQueue& operations, Machine& machine)
    : operations_(operations),
      machine_(machine),
      contexts_(operations, machine.observe_tasks(this)),
      sharing_(machine) {}

EventLifecycle::~EventLifecycle() { machine_.observe_tasks(nullptr); }

Group& EventLifecycle::new_group(Context& context) {
    Group& group = context.groups.emplace_back(context);
    group.in_context = std::prev(context.groups.end());
    return group;
}

Event& EventLifecycle::add(std::unique_ptr<Event> event, Group* group, SampleSink* sink) {
    event->shape = event->shared->event().shape;
    Event& added = insert(std::move(event), group, sink);
    sharing_.update(*added.group);
    return added;
}

Event& EventLifecycle::insert(std::unique_ptr<Event> event, Group* group, SampleSink* sink) {
    Event& added = *event;
    added.group = group != nullptr ? group : &new_group(contexts_.of(added.attr.target));
    added.group->members.push_back(std::move(event));
    if (added.attr.sample_period != 0) added.sampler = make_sampler(added, *sink);
    if (added.parent == nullptr) ++added.pmu.open_events;
    return added;
}

std::unique_ptr<Sampler> EventLifecycle::make_sampler(Event& event, SampleSink& sink) {
    const auto request_alarm = [&event] { Reconciler::request_alarm(*event.group->sched); };
    const auto disable = [this, &event] {
        if (event.state == Event::Switch::on) event.state = Event::Switch::off;
        sharing_.update(*event.group);
    };
    return std::make_unique<Sampler>(
        operations_, *event.shared, sink,
        Sampler::Actions{[&event] { Reconciler::update_totals(*event.group->sched); }, request_alarm,
                         disable},
        event.attr.sample_period, max_samples_per_second_);
}

void EventLifecycle::remove(Event& event) {
    while (!event.children.all().empty()) remove(*event.children.all().back());
    if (event.parent != nullptr) {
        event.parent->children.remove(*event.attr.target.task);
    } else {
        --event.pmu.open_events;
    }

    Group& group = *event.group;
    if (&group.leader() == &event) {
        dissolve(group);
    } else {
        group.members.erase(std::ranges::find(group.members, &event, &std::unique_ptr<Event>::get));
        sharing_.update(group);
    }
}

void EventLifecycle::dissolve(Group& group) {
    Context& context = group.context;
    sharing_.detach(group);
    const auto siblings = std::span(group.members.data(), group.members.size()).subspan(1);
    for (const auto& orphan : siblings) {
        if (orphan->shared) orphan->shared->event().leave_group();
    }
    for (auto& orphan : siblings) {
        Group& single = new_group(context);
        single.target_ended = group.target_ended;
        orphan->group = &single;
        single.members.push_back(std::move(orphan));
        sharing_.update(single);
    }
    context.groups.erase(group.in_context);
    contexts_.release(context);
}

void EventLifecycle::switching(Cpu cpu, std::optional<TaskId> next) {
    const OperationQueue::Operation operation(operations_);
    Context& context = contexts_.of({.cpu = cpu});
    context.switch_to(next, next ? contexts_.find(*next) : nullptr);
    context.switch_cgroup(machine_.cgroup_of(next));
}

void EventLifecycle::forked(TaskId parent, TaskId child) {
    const OperationQueue::Operation operation(operations_);
    const Context* context = contexts_.find(parent);
    if (context == nullptr) return;
    for (const Group& group : context->groups) {
        if (group.leader().attr.inherit) inherit(group, child);
    }
}

void EventLifecycle::inherit(const Group& group, TaskId child) {
    Event* leader = nullptr;
    for (const auto& member : group.members) {
        // As in Linux, the state is that of the task that forks, and all else is the client's event's.
        Event& original = member->parent != nullptr ? *member->parent : *member;
        auto copy = std::make_unique<Event>(Event{
            .pmu = member->pmu,
            .attr = original.attr,
            .state = member->state == Event::Switch::on ? Event::Switch::on : Event::Switch::off,
            .opener = member->opener,
            .parent = &original,
        });
        copy->attr.target.task = child;
        copy->shared = GroupSharing::make_shared_event(*copy, leader);
        original.children.add(child, *copy);
        Event& added = add(std::move(copy), leader != nullptr ? leader->group : nullptr,
                           member->sampler ? &member->sampler->sink() : nullptr);
        if (leader == nullptr) leader = &added;
    }
}

void EventLifecycle::execed(TaskId task) {
    const OperationQueue::Operation operation(operations_);
    Context* context = contexts_.find(task);
    if (context == nullptr) return;
    for (Group& group : context->groups) {
        for (const auto& member : group.members) {
            if (std::exchange(member->attr.enable_on_exec, false)) member->state = Event::Switch::on;
        }
        sharing_.update(group);
    }
}

void EventLifecycle::exited_unseen(TaskId task) {
    const OperationQueue::Operation operation(operations_);
    Context* context = contexts_.find(task);
    if (context == nullptr) return;
    for (Group& group : context->groups) {
        if (group.leader().attr.inherit) continue;
        group.target_ended = true;
        sharing_.update(group);
    }
}

void EventLifecycle::removed(const Cgroup& cgroup) {
    const OperationQueue::Operation operation(operations_);
    contexts_.for_each_with(cgroup, [&](Context& context) {
        for (Group& group : context.groups) {
            if (group.leader().attr.target.cgroup != &cgroup) continue;
            group.target_ended = true;
            sharing_.update(group);
            GroupSharing::drop_shared_events(group);  // or the kernel could not free the cgroup
        }
    });
}

void EventLifecycle::dropped(TaskId task) {
    const OperationQueue::Operation operation(operations_);
    Context* context = contexts_.find(task);
    if (context == nullptr) return;
    for (Group& group : context->groups) {
        sharing_.abandon(group);
        for (const auto& member : group.members) member->attr.enable_on_exec = false;
        if (!group.is_live(group.leader())) continue;
        group.put_in_error(
            "The kernel stopped counting its task when that ran a set-user-ID, set-group-ID or otherwise "
            "privileged program; count that program as the user that it runs as.");
    }
    for (Group& group : context->groups) sharing_.update(group);
}

void EventLifecycle::exited(TaskId task) {
    const OperationQueue::Operation operation(operations_);
    Context* context = contexts_.find(task);
    if (context == nullptr) return;

    std::vector<Event*> copies;
    for (Group& group : context->groups) {
        group.target_ended = true;
        sharing_.update(group);
        for (const auto& member : group.members) {
            if (member->parent != nullptr) copies.push_back(member.get());
        }
    }
    for (Event* copy : copies) {
        if (copy->sampler) copy->sampler->flush();
        copy->parent->baselines.absorb(copy->baselines);
        remove(*copy);
    }
}

}  // namespace perfcore

// This part of HandleTable and Session saves what a client has open, and restores it in another daemon.

#include "daemon/session/session.hpp"

namespace perfcore::daemon {

HandleTable::Saved HandleTable::save(const EventNumbers& numbers) const {
    Saved saved{last_handle_};
    for (const auto& [handle, open] : open_) {
        SavedHandle& added = saved.handles.emplace_back(SavedHandle{handle});
        if (const auto losses = losses_.find(handle); losses != losses_.end()) added.losses = losses->second;
        if (open.remains) {
            added.last = open.remains->last;
            added.group = *open.remains->group;
        } else {
            added.event = numbers.at(open.event);
        }
    }
    return saved;
}

void HandleTable::restore(const Saved& saved, Heirs& heirs) {
    last_handle_ = saved.last_handle;
    for (const SavedHandle& each : saved.handles) {
        OpenEvent& open = open_.try_emplace(each.handle, *this, each.handle).first->second;
        if (each.losses != Losses{}) losses_.emplace(each.handle, each.losses);
        if (each.event) {
            heirs.add(*each.event, open);
        } else {
            open.remains = std::make_unique<OpenEvent::Remains>(OpenEvent::Remains{
                each.last.value(), std::make_shared<std::vector<std::int64_t>>(each.group)});
        }
    }
}

SampleSink* Heirs::sink_of(EventNumber event) {
    const auto found = entries_.find(event);
    return found != entries_.end() ? found->second : nullptr;
}

void Heirs::restored(EventNumber number, Event& event) {
    OpenEvent& open = *entries_.at(number);
    open.event = &event;
    if (event.group->members.size() > 1) open.table_.grouped_.emplace(&event, &open);
}

void Heirs::lost(const SavedGroup& group, std::vector<Count> counts) {
    const auto handles = std::make_shared<std::vector<std::int64_t>>();
    for (auto last = counts.begin(); const SavedEvent& member : group.members) {
        OpenEvent& open = *entries_.at(member.number);
        handles->push_back(open.number());
        open.remains = std::make_unique<OpenEvent::Remains>(OpenEvent::Remains{std::move(*last++), handles});
    }
}

// A page is sealed against any writer but the one that made it, so it cannot go on.
Session::Saved Session::save(const EventNumbers& numbers, LentDescriptors& lent) const {
    Saved saved{handles_.save(numbers), last_subscription_, passed_leader_.save(lent)};
    if (ptrace_check_) saved.process = ptrace_check_->save(lent);
    for (const auto& [number, subscription] : subscriptions_) {
        if (const auto* const notifier = dynamic_cast<const Notifier*>(subscription.get()))
            saved.subscriptions.push_back(notifier->save());
    }
    return saved;
}

void Session::resume(const Saved& saved, int socket, ReceivedDescriptors& received) {
    if (ptrace_check_) ptrace_check_->restore(saved.process, socket, received);
    as_events_.set(handles_.all().size());
    for (auto& [handle, open] : handles_.all()) {
        if (open.event != nullptr) charge(open, open.event->pmu, open.event->attr.target);
    }
    last_subscription_ = saved.last_subscription;
    for (const Notifier::Saved& each : saved.subscriptions) {
        OpenEvents events;
        for (const auto& place : each.places) events.push_back(&handles_.find(place.handle));
        auto notifier = std::make_unique<Notifier>(subscriber_, each.number, events, each.interval);
        notifier->resume(each);
        subscriptions_.emplace(each.number, std::move(notifier));
    }
    if (saved.passed_leader) passed_leader_.receive(received.take(*saved.passed_leader));
    review_rights();
    if (ptrace_check_) claim_tasks_again();
}

void Session::claim_tasks_again() {
    for (auto& [handle, open] : handles_.all()) {
        if (open.event == nullptr || !open.event->attr.target.task || open.event->group->target_ended)
            continue;
        const TaskId task = *open.event->attr.target.task;
        try {
            open.claim = claim(task, open.event->attr.inherit);
        } catch (const Refusal& refusal) {
            if (refusal.code() == ESRCH) {
                service_.core().task_exited(task);
            } else if (open.event != nullptr) {
                handles_.withdraw_group(open, refusal);
            }
        }
    }
}

}  // namespace perfcore::daemon

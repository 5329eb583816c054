#include "daemon/session/handle_table.hpp"

#include "daemon/session/session.hpp"
#include "proto/counts_text.hpp"

namespace perfcore::daemon {
namespace {

proto::State state_of(Count::State state) {
    switch (state) {
        case Count::State::off: return proto::State::off;
        case Count::State::inactive: return proto::State::inactive;
        case Count::State::active: return proto::State::active;
        case Count::State::error: break;
    }
    return proto::State::error;
}

}  // namespace

proto::PageCount describe_for_page(const OpenEvent& event, const Count& count) {
    const Estimate estimate = count.since_reset();
    return {.timestamp = count.read_at.time_since_epoch(),
            .handle = event.handle(),
            .state = state_of(count.state),
            .value = estimate.value,
            .time_enabled = count.enabled_so_far,
            .time_running = count.total.running,
            .scaled = estimate.scaled,
            .margin = estimate.margin,
            .stale = count.stale,
            .late_poll = count.late_poll(),
            .gap = count.gap()};
}

[[gnu::flatten]] proto::Count describe(const OpenEvent& event, Count&& count) {
    const proto::PageCount plain = describe_for_page(event, count);
    proto::Count described{plain.handle,       plain.state,  plain.value,  plain.time_enabled,
                           plain.time_running, plain.scaled, plain.margin, std::move(count.reason)};
    if (plain.stale) described.flags.emplace_back("stale");
    if (plain.late_poll) described.flags.emplace_back("late_poll");
    if (plain.gap) described.flags.emplace_back("gap");
    return described;
}

void OpenEvent::sample(const Sample& sample) {
    // The sample that ends a refresh is the client's cue to give another, so it is never dropped.
    if (!sample.last && session_.sink_.congested()) {
        ++session_.losses_[number_].unread;
        return;
    }
    session_.report_losses_of(number_);
    const OpenEvents group = session_.group_of(*this);
    proto::CountsText text(group.size());
    session_.count(group,
                   [&](std::size_t i, Count&& count) { text.add(describe(*group[i], std::move(count))); });
    const proto::Sample rest{.handle = handle(),
                             .timestamp = sample.where.time.time_since_epoch(),
                             .cpu = format_as(sample.where.cpu),
                             .pid = format_as(sample.where.pid),
                             .period = sample.period,
                             .last = sample.last};
    session_.sink_.notify("sample", std::move(text).finish(rest));
}

void OpenEvent::throttled(std::uint64_t periods) {
    session_.losses_[number_].throttled += periods;
    if (!session_.sink_.congested()) session_.report_losses_of(number_);
}

}  // namespace perfcore::daemon

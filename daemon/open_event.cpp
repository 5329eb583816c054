#include "daemon/open_event.hpp"

#include <nlohmann/json.hpp>

#include "daemon/session.hpp"
#include "proto/counts_text.hpp"
#include "proto/json.hpp"

namespace perfcore::daemon {

void OpenEvent::sample(const Sample& sample) {
    // The sample that ends a refresh is the client's cue to give another, so it is never dropped.
    if (!sample.last && session_.outlet_.congested()) {
        ++unread_;
        session_.with_losses_.insert(number_);
        return;
    }
    report_losses();
    const OpenEvents group = session_.group_of(*this);
    proto::CountsText text(group.size());
    session_.count(group, [&](std::size_t i, Count&& count) { text.add(describe(*group[i], std::move(count))); });
    const proto::Sample rest{.handle = handle(),
                             .timestamp = sample.where.time.time_since_epoch(),
                             .cpu = format_as(sample.where.cpu),
                             .pid = format_as(sample.where.pid),
                             .period = sample.period,
                             .last = sample.last};
    session_.outlet_.notify("sample", std::move(text).finish(rest));
}

void OpenEvent::throttled(std::uint64_t periods) {
    throttled_ += periods;
    session_.with_losses_.insert(number_);
    if (!session_.outlet_.congested()) report_losses();
}

void OpenEvent::report_losses() {
    session_.with_losses_.erase(number_);
    const auto report = [&](std::uint64_t& samples, const char* cause) {
        if (samples == 0) return;
        const proto::Lost lost{handle(), std::exchange(samples, 0), cause};
        session_.outlet_.notify("lost", proto::text_of(lost));
    };
    report(unread_, "slow_reader");
    report(throttled_, "throttled");
}

}  // namespace perfcore::daemon

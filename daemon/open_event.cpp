#include "daemon/open_event.hpp"

#include "daemon/json_text.hpp"
#include "daemon/session.hpp"

namespace perfcore::daemon {

void OpenEvent::sample(const Sample& sample) {
    // The sample that ends a refresh is the client's cue to give another, so it is never dropped.
    if (!sample.last && session_.outlet_.congested()) {
        ++unread_;
        session_.with_losses_.insert(number_);
        return;
    }
    report_losses();
    session_.outlet_.notify("sample",
                            text_of(proto::Sample{.handle = handle(),
                                                  .timestamp = sample.where.time.time_since_epoch(),
                                                  .cpu = format_as(sample.where.cpu),
                                                  .pid = format_as(sample.where.pid),
                                                  .period = sample.period,
                                                  .last = sample.last,
                                                  .counts = session_.read(session_.group_of(*this)).counts}));
}

void OpenEvent::throttled(std::uint64_t periods) {
    throttled_ += periods;
    session_.with_losses_.insert(number_);
    if (!session_.outlet_.congested()) report_losses();
}

void OpenEvent::report_losses() {
    session_.with_losses_.erase(number_);
    if (unread_ > 0)
        session_.outlet_.notify("lost",
                                text_of(proto::Lost{handle(), std::exchange(unread_, 0), "slow_reader"}));
    if (throttled_ > 0)
        session_.outlet_.notify("lost",
                                text_of(proto::Lost{handle(), std::exchange(throttled_, 0), "throttled"}));
}

}  // namespace perfcore::daemon

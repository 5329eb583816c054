#pragma once

#include <vector>

#include "daemon/session/sealed_memory.hpp"
#include "daemon/session/subscription.hpp"
#include "proto/page.hpp"

namespace perfcore::daemon {

/// A subscription that writes its readings into a page, which goes to the client with the answer.
class Publisher final : public Subscription {
public:
    Publisher(Subscriber& subscriber, std::int64_t number, const OpenEvents& events, Duration interval);
    ~Publisher() override { page_.end(); }

    /// The event keeps its entry, so that those of the others stay where the client knows them to be.
    bool drop(const Subscribed& place) override;

private:
    Steps<> begin() override;
    Steps<> deliver(Time /*now*/, Duration::rep /*beat*/) override { return publish(); }
    Steps<> publish();

    Charge as_page_;
    SealedMemory memory_;
    proto::PageView page_;
    std::vector<proto::PageCount> counts_;
};

}  // namespace perfcore::daemon

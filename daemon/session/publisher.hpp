#pragma once

#include <vector>

#include "daemon/session/sealed_memory.hpp"
#include "daemon/session/subscription.hpp"
#include "proto/page.hpp"

namespace perfcore::daemon {

/// A subscription that writes its readings into a page, which goes to the client with the answer.
class Publisher final : public Subscription {
public:
    /// Publishes at once, so that no reader ever finds the page empty.
    Publisher(Subscriber& subscriber, std::int64_t number, OpenEvents events, Duration interval);
    ~Publisher() override { page_.end(); }

    /// The event keeps its entry, so that those of the others stay where the client knows them to be.
    bool drop(const OpenEvent& event) override;

private:
    void deliver(Time /*now*/, Duration::rep /*beat*/) override { publish(); }
    void publish();

    Charge as_page_;
    SealedMemory memory_;
    proto::PageView page_;
    std::vector<proto::PageCount> counts_;
};

}  // namespace perfcore::daemon

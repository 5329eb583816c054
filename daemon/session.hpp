#pragma once

#include <map>
#include <memory>
#include <set>
#include <span>
#include <unordered_map>
#include <vector>

#include "daemon/outlet.hpp"
#include "daemon/service.hpp"

namespace perfcore::daemon {

class Subscription;

/// What one connection owns: its handles and subscriptions, which end with it.
class Session {
public:
    Session(Service& service, Outlet& outlet, proto::Peer peer);
    Session(const Session&) = delete;
    Session& operator=(const Session&) = delete;
    ~Session();

    Service& service() const { return service_; }

    proto::Handle open(ManagedPmu& pmu, const EventAttr& attr, Event* leader, std::string name);
    void close(std::int64_t handle);
    /// Refuses with EBADF.
    Event& event(std::int64_t handle) const;
    std::vector<Event*> events(std::span<const std::int64_t> handles, Reach reach) const;

    proto::Counts read(std::span<Event* const> events) const;
    proto::Count describe(const Event& event, const Count& count) const;

    proto::SubscriptionId subscribe(std::vector<Event*> events, Duration interval);
    void unsubscribe(std::int64_t subscription);

    /// Tells the client of samples that it lost while it was not reading.
    void report_losses();

private:
    class OpenEvent;

    Service& service_;
    Outlet& outlet_;
    proto::Peer peer_;

    std::int64_t last_handle_ = 0;
    std::map<std::int64_t, std::unique_ptr<OpenEvent>> open_;
    std::unordered_map<const Event*, proto::Handle> handles_;
    std::set<std::int64_t> with_losses_;

    std::int64_t last_subscription_ = 0;
    std::map<std::int64_t, std::unique_ptr<Subscription>> subscriptions_;
};

}  // namespace perfcore::daemon

#pragma once

#include <memory>
#include <vector>

#include "core/count.hpp"
#include "core/scheduling/event.hpp"
#include "daemon/access/accounts.hpp"
#include "daemon/access/task_watch.hpp"
#include "perfcore/messages.hpp"

namespace perfcore::daemon {

class Session;

/// What is behind a handle: an event, what it costs its user, and the way for its samples to its client.
class OpenEvent final : public SampleSink {
public:
    /// What is left of an event that its client may no longer have.
    struct Remains {
        Count last;
        std::shared_ptr<const std::vector<std::int64_t>> group;
    };

    OpenEvent(Session& session, std::int64_t number) : session_(session), number_(number) {}

    std::int64_t number() const { return number_; }
    proto::Handle handle() const { return static_cast<proto::Handle>(number_); }

    void sample(const Sample& sample) override;
    void throttled(std::uint64_t periods) override;

    Event* event = nullptr;  ///< null once there are remains
    std::unique_ptr<Remains> remains;
    std::shared_ptr<TaskWatch::Claim> claim;  ///< on a real task
    Charge as_event_of_pmu;
    Charge as_descriptors;

private:
    Session& session_;
    std::int64_t number_;
};

using OpenEvents = std::vector<OpenEvent*>;

/// One count as the protocol has it.
proto::Count describe(const OpenEvent& event, Count&& count);
proto::PageCount describe_for_page(const OpenEvent& event, const Count& count);

}  // namespace perfcore::daemon

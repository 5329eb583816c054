#pragma once

#include <deque>
#include <map>
#include <memory>

#include "core/count.hpp"
#include "core/event_lifecycle.hpp"
#include "core/takeover/saved_core.hpp"

namespace perfcore {

/// Whoever had opened the saved events.
class EventOwners {
public:
    virtual ~EventOwners() = default;

    /// Null if its client has gone, so that it is not to be restored.
    virtual SampleSink* sink_of(EventNumber event) = 0;
    /// The event's group is whole by now, and has not yet made a sample.
    virtual void restored(EventNumber number, Event& event) = 0;
    /// This daemon cannot count the group. Its members' counts are final, and say why.
    virtual void lost(const SavedGroup& group, std::vector<Count> counts) = 0;
};

/// What the numbers of a saved core stand for in this daemon.
struct Inheritance {
    std::vector<std::unique_ptr<PmuEvent>> kernel_events;
    std::map<std::uint64_t, Ref<const Cgroup>> cgroups;
    EventOwners& owners;
};

/// Opens the saved events in a core that has none, within an operation. Each PMU must have its saved policy.
void restore_events(const SavedCore& saved, Inheritance inheritance, std::deque<ManagedPmu>& pmus,
                    EventLifecycle& events);

}  // namespace perfcore

#pragma once

// Counting through a kernel driver whose register writes must be known in advance.
//
// Left to itself the kernel writes when nobody asked. To enable one event it stops and restarts the PMU's
// others, and it restarts every flexible event of a CPU whenever a task with a pinned one is switched in. A
// driver can add accidents of its own: ThunderX2's stops all CCPI2 counters when it stops one.
//
// So all events of the PMU, whoever opened them, are one pinned group in the kernel, and that group is never
// changed. To start an event we stop the group and open another, at a cost that follows from the two sizes.
// To stop one we do nothing: it counts on, unread, until the group is next replaced or nobody wants any of
// it.

#include <functional>
#include <optional>
#include <vector>

#include "backends/host/kernel_event.hpp"
#include "backends/host/known_driver.hpp"
#include "base/error.hpp"
#include "core/driver/pmu.hpp"

namespace perfcore::host {

/// An event that is a member of one kernel group after another.
class OneGroupEvent final : public PmuEvent {
public:
    /// Has the kernel check the event, which writes no register.
    OneGroupEvent(System system, EventSpec spec, const KnownDriver& driver);

    struct Saved {
        EventSpec spec;
        unsigned counters = 0;
        Reading latest;
        Reading at_joining;
        std::string lost;
    };
    explicit OneGroupEvent(const Saved& saved);
    Saved save() const;

private:
    friend class OneGroupInstance;

    EventSpec spec_;
    Reading latest_{.times = Reading::Times{}};
    Reading at_joining_;           // what earlier groups had counted
    std::optional<Refusal> lost_;  // why its group's count cannot be carried on
};

class OneGroupInstance final : public InstanceWithoutRegisters {
public:
    /// `cpu` gives the one that stands for the block now.
    OneGroupInstance(System system, const Clock& clock, const KnownDriver& driver, std::function<Cpu()> cpu);

    Writes cost(const Change& change) const override;
    void apply(const Change& change) override;

    Writes read_cost() const override { return driver_.read; }
    Reading read(Binding binding, OperationId operation) override;

private:
    friend class HostSaver;
    friend class HostRestorer;

    void stop_group();
    void start_group(const std::vector<OneGroupEvent*>& events, Time stopped_at);
    void fetch(std::size_t member);

    System system_;
    const Clock& clock_;
    const KnownDriver& driver_;
    std::function<Cpu()> cpu_;
    KernelEvents group_;
    std::vector<OneGroupEvent*> owners_;  // for each member of the group; null once it has been stopped
};

}  // namespace perfcore::host

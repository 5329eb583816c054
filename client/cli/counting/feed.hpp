#pragma once

#include <chrono>
#include <optional>
#include <vector>

#include "client/cli/counting/counters.hpp"

namespace perfcore::cli {

/// Events on all CPUs, on one connection, and their readings at a steady interval.
class Feed {
public:
    /// A daemon that is silent for this long during a call is taken to be gone.
    static constexpr std::chrono::seconds patience{10};
    static constexpr std::chrono::seconds reconnect_pause{1};

    /// One open event: a selected one on one CPU or uncore PMU.
    struct Source {
        std::size_t selected = 0;
        const proto::Match* match = nullptr;
        int cpu = 0;
        const client::Event* event = nullptr;
    };

    /// Opens the events, disabled.
    Feed(client::Client client, std::vector<Selected> selection, Duration interval);
    Feed(const Feed&) = delete;
    Feed& operator=(const Feed&) = delete;

    client::Client& client() { return counters_.client(); }
    const Counters& counters() const { return counters_; }
    const std::vector<Source>& sources() const { return sources_; }

    /// On the daemon's clock: a moment before the first interval began.
    Duration started_at() const { return started_at_; }
    void enable_all() { client().enable(counters_.leaders()); }

    /// Whether a CPU has come or gone since the events were opened, so that they no longer cover the machine.
    bool cpus_have_changed();

    /// The oldest reading that has arrived: for each source in order, a count with its `interval` and the
    /// flags raised since the last one. Take them all after any call to the daemon, before waiting on its
    /// descriptor.
    std::optional<proto::Reading> next_reading();

    /// An error, such as a pinned group's lack of a counter, lasts until an enable. This tries one every 10
    /// s.
    void revive(const proto::Reading& reading);

private:
    void clear_flags(const proto::Reading& reading);

    Counters counters_;
    std::vector<Source> sources_;
    Duration started_at_{};
    std::optional<Duration> revived_at_;
    client::Subscription subscription_;
};

/// Whether the daemon is absent or has gone, and did not refuse.
bool is_outage(const client::Error& error);

}  // namespace perfcore::cli

#pragma once

// All that one daemon hands to the next, and its text. docs/takeover.md says what later releases promise.

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "daemon/rpc/channel.hpp"

namespace perfcore::daemon {

/// The version that this release writes. It reads that and every earlier one.
constexpr int state_version = 1;

/// What a successor must know before it opens its devices.
struct Origin {
    /// Refuses a predecessor whose events and times would mean something else to this daemon.
    void require_like(const Origin& predecessor) const;

    int version = state_version;
    bool emulated = false;
    bool manual_clock = false;
    std::string namespaces;  ///< those of pids and of time
    Time started;            ///< of the first daemon, and so of an emulated machine
};

/// Of this process.
std::string pid_and_time_namespaces();

struct SavedConnection {
    SavedDescriptor socket{};
    Channel::Saved channel;
};

struct State {
    Origin origin;
    Time saved_at;
    std::optional<SavedDescriptor> listener;
    std::optional<SavedDescriptor> socket_lock;
    std::vector<SavedDescriptor> failed_successors;
    std::size_t open_descriptors = 0;  ///< all of the daemon's, which a successor needs room for
    Service::Saved service;
    std::vector<SavedConnection> connections;
};

std::string text_of(const Origin& origin);
std::string text_of(const State& state);
/// These refuse a text that is damaged, or of a later version.
Origin origin_in(std::string text);
State state_in(std::string text);

}  // namespace perfcore::daemon

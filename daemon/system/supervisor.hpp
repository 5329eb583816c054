#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

#include "base/clock.hpp"
#include "base/file_descriptor.hpp"

namespace perfcore::daemon {

struct ActivatedSocket {
    FileDescriptor listener;
    std::filesystem::path path;
};

struct PassedBySystemd {
    std::optional<ActivatedSocket> socket;
    FileDescriptor stored;  ///< by the daemon before a restart
};

/// Refuses all sockets but one that is a listening Unix stream. systemd is told to forget what was stored, so
/// that it is closed if this daemon fails.
PassedBySystemd take_passed_descriptors();

/// Makes this process deaf and mute to a service manager whose variables it only inherited.
void disown_supervisor();

/// Keeps systemd informed. Where no service manager listens, it does nothing and arms no timer.
class Supervisor {
public:
    /// The watchdog is fed by a timer of this clock, so it goes hungry exactly when the event loop is stuck.
    explicit Supervisor(Clock& clock);

    /// After the start, and after each reload. `systemctl status` shows the text.
    void ready(std::string_view status);
    void reloading() const;
    /// From now on systemd waits for as long as the loop keeps turning.
    void stopping();

    static bool is_listening();
    /// Whether the unit says that systemd will keep a descriptor for the next daemon.
    static bool has_store();
    /// Refuses if systemd cannot be told.
    static void store(const FileDescriptor& descriptor);

private:
    void feed_watchdog();
    void ask_for_time();

    Clock& clock_;
    std::optional<Duration> watchdog_timeout_;
    Timer next_feed_;
    Timer next_request_;
};

}  // namespace perfcore::daemon

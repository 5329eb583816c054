#include "daemon/system/supervisor.hpp"

#include <algorithm>
#include <cstdlib>

#include <sys/socket.h>
#include <sys/un.h>
#include <systemd/sd-daemon.h>

#include <fmt/format.h>

#include "base/error.hpp"

namespace perfcore::daemon {
namespace {

using std::chrono::microseconds;

constexpr std::string_view stored_name = "perfcored-state";

std::string_view environment(const char* name) {
    const char* const value = std::getenv(name);
    return value != nullptr ? value : "";
}

/// Whether anyone listens.
bool notify_systemd(const std::string& state) { return ::sd_notify(0, state.c_str()) != 0; }

}  // namespace

PassedBySystemd take_passed_descriptors() {
    const std::string_view names = environment("LISTEN_FDNAMES");
    int count = ::sd_listen_fds(0);
    PassedBySystemd passed;
    if (count > 0 && names.ends_with(stored_name)) {  // systemd puts stored descriptors after sockets
        passed.stored = FileDescriptor(SD_LISTEN_FDS_START + --count);
        notify_systemd(fmt::format("FDSTOREREMOVE=1\nFDNAME={}", stored_name));
    }
    if (count == 0) return passed;
    if (count != 1 || ::sd_is_socket_unix(SD_LISTEN_FDS_START, SOCK_STREAM, 1, nullptr, 0) <= 0) {
        throw Refusal(EINVAL,
                      "The service manager must pass exactly one listening Unix stream socket; give the "
                      "socket unit one ListenStream= with a path, and Accept=no.");
    }
    sockaddr_un address{};
    socklen_t size = sizeof address - 1;
    ::getsockname(SD_LISTEN_FDS_START, reinterpret_cast<sockaddr*>(&address), &size);
    passed.socket = {FileDescriptor(SD_LISTEN_FDS_START), address.sun_path};
    return passed;
}

void disown_supervisor() {
    for (const char* name : {"NOTIFY_SOCKET", "WATCHDOG_USEC", "LISTEN_FDS"}) ::unsetenv(name);
}

Supervisor::Supervisor(Clock& clock)
    : clock_(clock),
      next_feed_(clock, [this] { feed_watchdog(); }),
      next_request_(clock, [this] { ask_for_time(); }) {
    if (std::uint64_t timeout = 0; ::sd_watchdog_enabled(0, &timeout) > 0)
        watchdog_timeout_ = microseconds(timeout);
}

void Supervisor::ready(std::string_view status) {
    std::string line(status);
    std::ranges::replace(line, '\n', ' ');
    notify_systemd("READY=1\nSTATUS=" + line);
    if (watchdog_timeout_) feed_watchdog();
}

void Supervisor::reloading() const {
    // Type=notify-reload, from systemd 253 on, needs the time.
    const auto now = std::chrono::duration_cast<microseconds>(clock_.now().time_since_epoch());
    notify_systemd(fmt::format("RELOADING=1\nMONOTONIC_USEC={}", now.count()));
}

void Supervisor::stopping() {
    if (notify_systemd("STOPPING=1\nSTATUS=Stopping the counters.")) ask_for_time();
}

bool Supervisor::is_listening() { return !environment("NOTIFY_SOCKET").empty(); }

bool Supervisor::has_store() { return is_listening() && !environment("FDSTORE").empty(); }

// systemd would otherwise poll it, and drop it as hung up.
void Supervisor::store(const FileDescriptor& descriptor) {
    const std::string state = fmt::format("FDSTORE=1\nFDNAME={}\nFDPOLL=0", stored_name);
    const int fd = descriptor.get();
    if (const int result = ::sd_pid_notify_with_fds(0, 0, state.c_str(), &fd, 1); result < 0)
        throw Refusal(-result, "Cannot leave the clients with systemd: {}.", errno_text(-result));
}

void Supervisor::feed_watchdog() {
    notify_systemd("WATCHDOG=1");
    next_feed_.arm(clock_.now() + *watchdog_timeout_ / 3);
}

// A write limit's window can be an hour, and a kill would leave the device counting.
void Supervisor::ask_for_time() {
    constexpr microseconds more = std::chrono::seconds{30};
    notify_systemd(fmt::format("EXTEND_TIMEOUT_USEC={}", more.count()));
    next_request_.arm(clock_.now() + more / 3);
}

}  // namespace perfcore::daemon

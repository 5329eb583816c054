#include "daemon/start.hpp"

#include <spdlog/spdlog.h>

#include "base/text.hpp"
#include "daemon/system/supervisor.hpp"
#include "perfcore/messages.hpp"

namespace perfcore::daemon {
namespace {

// systemd would only start this daemon again, so it is better off without a state that it cannot use.
std::optional<Handover> usable_handover(FileDescriptor stored, const Origin& origin) try {
    Handover handover = Handover::unpack(std::move(stored));
    origin.require_like(handover.state.origin);
    return handover;
} catch (const Refusal& refusal) {
    spdlog::error("Starting without the earlier daemon's clients. {}", refusal.what());
    return std::nullopt;
}

}  // namespace

Start Start::gather(const Options& options) {
    PassedBySystemd passed = take_passed_descriptors();
    Start start{.configuration = load_configuration(options.sources)};
    start.origin = {.emulated = start.configuration.emulator.has_value(),
                    .manual_clock = options.manual_clock,
                    .namespaces = pid_and_time_namespaces(),
                    .started = options.manual_clock ? Time{} : std::chrono::steady_clock::now()};

    const auto chosen = options.socket ? options.socket : start.configuration.daemon.socket;
    start.socket = passed.socket ? passed.socket->path : chosen.value_or(proto::default_socket_path);
    if (chosen && *chosen != start.socket)
        spdlog::warn("Ignoring the socket {}, as systemd passed another.", quote(chosen->native()));

    if (passed.socket) {
        start.activated = std::move(passed.socket->listener);
        if (passed.stored) start.handover = usable_handover(std::move(passed.stored), start.origin);
        if (start.handover) start.origin.started = start.handover->state.origin.started;
    } else if (options.takeover) {
        start.predecessor = Predecessor::call(start.socket);
        if (!start.predecessor) {
            spdlog::warn("No daemon serves {}, so there is nothing to take over.",
                         quote(start.socket.native()));
            return start;
        }
        start.origin.require_like(start.predecessor->origin());
        start.origin.started = start.predecessor->origin().started;
    }
    return start;
}

std::optional<Pid> Start::predecessors_pid() const {
    if (predecessor) return predecessor->pid();
    return handover ? std::optional(Pid{0}) : std::nullopt;
}

}  // namespace perfcore::daemon

#include "daemon/succession.hpp"

#include <spdlog/spdlog.h>

#include "base/text_file.hpp"
#include "daemon/system/fatal_errors.hpp"
#include "daemon/system/supervisor.hpp"
#include "daemon/takeover/bundle.hpp"

namespace perfcore::daemon {

void Succession::restore(const State& state, ReceivedDescriptors& received) {
    for (const SavedDescriptor socket : state.failed_successors) failed_.add(received.take(socket));
}

Service::Greeting Succession::greet() {
    if (socket_file_ == nullptr && Supervisor::is_listening())
        throw Refusal(EPERM, "systemd runs this daemon; use 'systemctl restart', which keeps its clients.");
    if (server_.is_standing_still()) throw Refusal(EBUSY, "Another daemon is taking it over.");
    auto [ours, theirs] = make_packet_pair();
    successor_.emplace(std::move(ours), poller_);
    return {text_of(origin_), std::move(theirs)};
}

bool Succession::hand_over_if_asked() {
    if (!successor_ || !successor_->has_spoken()) return false;
    LentDescriptors lent;
    try {
        successor_->hand_over([&] { return pack(lent); }, [this] { service_.core().let_go_of_logs(); });
    } catch (const Refusal& refusal) {
        spdlog::warn("A takeover has failed, so this daemon serves on. {}", refusal.what());
        if (!lent.all.empty()) failed_.add(successor_->release());
        successor_.reset();
        server_.go_on();
        return false;
    }
    let_go();
    for (const int fd : lent.all) ::close(fd);  // Their owners never run again.
    successor_.reset();
    if (const real::Ownership* const ownership = service_.hardware().ownership()) {
        const auto not_taken = ownership->instances_held_alone();
        stop_devices_at_once(service_.core(), &not_taken);
        service_.core().let_go_of_logs();
        ownership->clear_marks();
    }
    spdlog::info("Handed the clients over to the new daemon.");
    return true;
}

bool Succession::leave_with_systemd() {
    try {
        LentDescriptors lent;
        Supervisor::store(pack(lent));
    } catch (const Refusal& refusal) {
        spdlog::error("This restart closes the clients' events. {}", refusal.what());
        return false;
    }
    let_go();
    spdlog::info("Left the clients with systemd, for the next daemon.");
    return true;
}

FileDescriptor Succession::pack(LentDescriptors& lent) {
    spdlog::info("Standing still, to hand the clients over.");
    server_.stand_still();
    State state = server_.save(lent);
    state.origin = origin_;
    state.failed_successors = failed_.save(lent);
    state.open_descriptors = list_folder("/proc/self/fd").size();
    if (socket_file_ != nullptr) state.socket_lock = lent.add(socket_file_->lock_fd());
    return pack_bundle(text_of(state), lent.all);
}

void Succession::let_go() {
    has_handed_over_ = true;
    service_.core().let_go_of_logs();
    server_.end_pages();
}

}  // namespace perfcore::daemon

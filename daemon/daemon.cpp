#include "daemon/daemon.hpp"

#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <thread>

#include <fcntl.h>
#include <malloc.h>
#include <sys/resource.h>

#include <spdlog/spdlog.h>

#include "base/descriptor_limit.hpp"
#include "base/error.hpp"
#include "base/text.hpp"
#include "daemon/emulation/qemu_guest.hpp"
#include "daemon/real_clock.hpp"
#include "daemon/real_poller.hpp"
#include "daemon/rpc/methods.hpp"
#include "daemon/server.hpp"
#include "daemon/service/check.hpp"
#include "daemon/service/findings.hpp"
#include "daemon/socket_file.hpp"
#include "daemon/start.hpp"
#include "daemon/system/fatal_errors.hpp"
#include "daemon/system/log.hpp"
#include "daemon/system/needs.hpp"
#include "daemon/system/supervisor.hpp"
#include "daemon/takeover/bundle.hpp"

namespace perfcore::daemon {
namespace {

// glibc would raise this threshold by itself, and the holes that growing lines leave in its heap would then
// make the daemon over twice as large as max_buffered_bytes.
void return_large_buffers_to_the_kernel() { ::mallopt(M_MMAP_THRESHOLD, 128 << 10); }

// To grow the table of descriptors takes milliseconds once there is a second thread, as the kernel then
// waits for a grace period.
void make_room_for_descriptors() {
    constexpr rlim_t most = 65'536;
    rlimit limit{};
    ::getrlimit(RLIMIT_NOFILE, &limit);
    const FileDescriptor highest(::fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, std::min(limit.rlim_cur, most) - 1));
}

// To unwind any further would run destructors on a core that is half changed.
void abort_on_exception(const std::function<void()>& work) try {
    work();
} catch (const std::exception& error) {
    spdlog::critical("Stopping after a fatal error: {}", error.what());
    std::abort();
}

class Daemon {
public:
    Daemon(const Options& options, Start start)
        : options_(options),
          start_(std::move(start)),
          kernel_(host::real_kernel()),
          service_(options.sources, std::move(start_.configuration), set_clock(start_.origin.started),
                   {.kernel = *kernel_,
                    .poller = &poller_,
                    .check_only = options.check_only,
                    .predecessor = start_.predecessors_pid()}) {
        real_clock_.stop_at(std::nullopt);
    }

    const Service& service() const { return service_; }

    int serve() {
        const std::filesystem::path& path = start_.socket;
        set_log_level();
        log_policy_findings(service_);
        log_when_rotation_slows(service_);
        if (!start_.activated && !start_.predecessor) socket_file_.emplace(path);
        std::optional<QemuGuest> guest;
        if (!options_.qemu.empty()) {
            guest.emplace(options_.qemu, service_.hardware().lend_to_guest(), poller_,
                          [this] { stopping_ = true; });
        } else if (!options_.sources.is_private) {
            service_.greet_successor = [this] { return greet_successor(); };
        }
        if (!options_.sources.is_private) confine(start_.activated ? std::nullopt : std::optional(path));
        log_in_background();

        // Nothing is left that could keep this daemon from starting.
        if (start_.predecessor) start_.handover = start_.predecessor->take_over();
        const OnFatalError on_fatal_error([this] { stop_devices_at_once(); });
        server_.emplace(loop_, real_clock_, service_, take_listener());
        int status = EXIT_SUCCESS;
        abort_on_exception([&] {
            if (start_.handover) restore(*std::exchange(start_.handover, std::nullopt));
            start_.predecessor.reset();
            announce(path);
            await_signal();
            log_limit_.emplace(real_clock_);
            run_loop();
            supervisor_.stopping();
            server_->stop();
            successor_.reset();
            log_limit_.reset();
            if (guest) status = guest->finish();
            stop_devices();
        });
        socket_file_.reset();
        std::error_code ignored;
        // The folder goes only if it is empty.
        if (options_.sources.is_private) std::filesystem::remove(path.parent_path(), ignored);
        spdlog::info("Stopped.");
        return status;
    }

private:
    // A takeover runs the loop itself, so it cannot begin in one of its handlers.
    void run_loop() {
        while (!stopping_) {
            loop_.run_one();
            if (std::exchange(successor_has_spoken_, false)) hand_over_to_successor();
        }
        if (restarting_) hand_over_through_systemd();
    }

    /// An emulated machine is built, and repeats its past, at the times that it first did.
    Clock& set_clock(Time time) {
        if (options_.manual_clock) {
            manual_clock_.stall(time - manual_clock_.now());
            return manual_clock_;
        }
        if (start_.origin.emulated) real_clock_.stop_at(time);
        return real_clock_;
    }

    FileDescriptor take_listener() {
        if (start_.activated) return std::move(start_.activated);
        if (start_.predecessor) {
            auto& [state, received] = *start_.handover;
            FileDescriptor listener = received.take(state.listener.value());
            if (!state.socket_lock) return listener;
            socket_file_.emplace(start_.socket, received.take(*state.socket_lock), std::move(listener));
        }
        return socket_file_->take_listener();
    }

    void restore(Handover handover) {
        const State& state = handover.state;
        for (const EmulationRecord::Request& request : state.service.emulation.requests) {
            set_clock(request.time);
            repeat_on_emulator(service_, request);
        }
        set_clock(state.saved_at);
        real_clock_.stop_at(std::nullopt);
        server_->restore(state, handover.descriptors);
        spdlog::info("Took over {} connections.", state.connections.size());
    }

    std::pair<std::string, FileDescriptor> greet_successor() {
        if (start_.is_activated && Supervisor::is_listening())
            throw Refusal(EPERM,
                          "systemd runs this daemon; use 'systemctl restart', which keeps its clients.");
        if (server_->is_standing_still()) throw Refusal(EBUSY, "Another daemon is taking it over.");
        auto [ours, theirs] = make_packet_pair();
        successor_has_spoken_ = false;
        successor_.emplace(std::move(ours), poller_, [this] { successor_has_spoken_ = true; });
        return {text_of(start_.origin), std::move(theirs)};
    }

    FileDescriptor pack() {
        spdlog::info("Standing still, to hand the clients over.");
        server_->stand_still();
        LentDescriptors lent;
        State state = server_->save(lent);
        state.origin = start_.origin;
        if (socket_file_) state.socket_lock = lent.add(socket_file_->lock_fd());
        return pack_bundle(text_of(state), lent.all);
    }

    void hand_over_to_successor() {
        try {
            successor_->hand_over([this] { return pack(); }, [this] { service_.core().let_go_of_logs(); });
        } catch (const Refusal& refusal) {
            spdlog::warn("A takeover has failed, so this daemon serves on. {}", refusal.what());
            successor_.reset();
            successor_has_spoken_ = false;
            return server_->go_on();
        }
        has_handed_over_ = true;
        server_->end_pages();
        if (const real::Ownership* const ownership = service_.hardware().ownership()) {
            const auto left_over = ownership->instances_held_alone();
            stop_at_once(&left_over);
            ownership->clear_marks();
        }
        exit_after("Handed the clients over to the new daemon.");
    }

    void hand_over_through_systemd() {
        try {
            Supervisor::store(pack());
        } catch (const Refusal& refusal) {
            return spdlog::error("This restart closes the clients' events. {}", refusal.what());
        }
        has_handed_over_ = true;
        server_->end_pages();
        exit_after("Left the clients with systemd, for the next daemon.");
    }

    // Destructors would stop the events and remove the socket, which are the successor's now.
    [[noreturn]] void exit_after(std::string_view message) {
        service_.core().let_go_of_logs();
        log_limit_.reset();
        spdlog::info("{}", message);
        drain_log();
        std::_Exit(EXIT_SUCCESS);
    }

    void set_log_level() const {
        const auto level = spdlog::level::from_str(service_.settings().log_level);
        if (!options_.quiet)
            spdlog::set_level(options_.sources.is_private ? std::max(level, spdlog::level::warn) : level);
    }

    void confine(const std::optional<std::filesystem::path>& own_socket) {
        make_room_for_descriptors();
        drop_privileges(privileges_to_serve(service_, options_.sources, *kernel_, own_socket));
        spdlog::info("Running as {}.", describe_privileges());
        if (service_.hardware().emulated() == nullptr) warn_if_kernel_refuses(*kernel_);
    }

    void announce(const std::filesystem::path& path) {
        status_ = fmt::format("Serving {} PMUs of {} machine on {}.", service_.core().pmus().size(),
                              service_.hardware().emulated() != nullptr ? "an emulated" : "this",
                              quote(path.native()));
        spdlog::info("{}", status_);
        supervisor_.ready(status_);
        if (!options_.sources.is_private) return;
        std::puts("ready");
        std::fflush(stdout);
    }

    void await_signal() {
        signals_.async_wait([this](AsioError /*error*/, int signal) {
            stopping_ = signal != SIGHUP;
            restarting_ = signal == SIGINT && start_.is_activated && Supervisor::has_store();
            if (stopping_) return;
            reload();
            await_signal();
        });
    }

    void reload() {
        supervisor_.reloading();
        log_limit_.reset();  // The operator is waiting for these lines.
        try {
            service_.reload();
            set_log_level();
            log_policy_findings(service_);
            spdlog::info("Reloaded the configuration.");
            supervisor_.ready(status_);
        } catch (const Refusal& refusal) {
            spdlog::error("Reload refused, so nothing has changed: {}", refusal.what());
            supervisor_.ready(fmt::format("{} The last reload was refused: {}", status_, refusal.what()));
        }
        log_limit_.emplace(real_clock_);
    }

    // The writes that stop a device are under its limit like any others, so this can take a few windows.
    void stop_devices() {
        if (!service_.core().quiesce()) spdlog::info("Waiting for the write limit, to stop the counters.");
        while (!service_.core().quiesce()) {
            if (options_.manual_clock) {
                manual_clock_.advance(pause);
            } else {
                const auto busy = asio::make_work_guard(loop_);
                loop_.restart();
                loop_.run_for(pause);
            }
        }
    }

    // An emulated machine ends with the process, as do the kernel's events.
    void stop_devices_at_once() {
        if (service_.hardware().emulated() == nullptr && !has_handed_over_) stop_at_once(nullptr);
    }

    void stop_at_once(const std::set<const PmuInstance*>* only) {
        service_.core().abandon_events(only);
        while (!service_.core().stop_leftovers(only)) {
            OnFatalError::still_working();
            std::this_thread::sleep_for(pause);
        }
    }

    static constexpr Duration pause = std::chrono::milliseconds{10};  // between tries to stop the devices

    const Options& options_;
    Start start_;
    asio::io_context loop_{1};
    asio::signal_set signals_{loop_, SIGTERM, SIGINT, SIGHUP};
    RealClock real_clock_{loop_};
    ManualClock manual_clock_;
    RealPoller poller_{loop_};
    std::unique_ptr<host::Kernel> kernel_;
    Service service_;
    Supervisor supervisor_{real_clock_};
    std::optional<LogLimit> log_limit_;
    std::optional<SocketFile> socket_file_;
    std::optional<Server> server_;
    std::optional<Successor> successor_;
    std::string status_;
    bool stopping_ = false;
    bool restarting_ = false;
    bool successor_has_spoken_ = false;
    bool has_handed_over_ = false;
};

}  // namespace

int run(const Options& options) {
    std::signal(SIGPIPE, SIG_IGN);
    raise_descriptor_limit();  // each client and each of the host's events takes one
    return_large_buffers_to_the_kernel();
    catch_fatal_errors();
    if (options.sources.is_private) disown_supervisor();
    Daemon daemon(options, Start::gather(options));
    if (!options.check_only) return daemon.serve();
    if (const auto& user = daemon.service().settings().user) user_to_run_as(*user);
    log_policy_findings(daemon.service());
    fmt::print("{}", describe_policies(daemon.service()));
    return EXIT_SUCCESS;
}

}  // namespace perfcore::daemon

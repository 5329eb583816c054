#include "daemon/daemon.hpp"

#include <csignal>
#include <cstdio>
#include <cstdlib>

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
#include "daemon/succession.hpp"
#include "daemon/system/fatal_errors.hpp"
#include "daemon/system/log.hpp"
#include "daemon/system/needs.hpp"
#include "daemon/system/supervisor.hpp"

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
    explicit Daemon(const Options& options)
        : options_(options),
          start_(gather()),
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
        }
        if (!options_.sources.is_private) confine(start_.activated ? std::nullopt : std::optional(path));
        log_in_background();
        if (start_.predecessor) take_over(*start_.predecessor);

        Server server(loop_, real_clock_, service_, take_listener());
        Succession succession(start_.origin, service_, server, socket_file_ ? &*socket_file_ : nullptr,
                              poller_);
        if (!guest && !options_.sources.is_private)
            service_.greet_successor = [&] { return succession.greet(); };
        const OnFatalError on_fatal_error([&] {
            // An emulated machine ends with the process, as do the kernel's events.
            if (service_.hardware().emulated() == nullptr && !succession.has_handed_over())
                stop_devices_at_once(service_.core());
        });
        int status = EXIT_SUCCESS;
        abort_on_exception([&] {
            if (start_.handover) restore(server, succession, *std::exchange(start_.handover, std::nullopt));
            start_.predecessor.reset();
            announce(path);
            await_signal();
            log_limit_.emplace(real_clock_);
            while (!stopping_ && !succession.hand_over_if_asked()) loop_.run_one();
            log_limit_.reset();
            if (succession.has_handed_over() || (restarting_ && succession.leave_with_systemd())) {
                drain_log();
                std::_Exit(EXIT_SUCCESS);
            }
            succession.drop_successor();
            supervisor_.stopping();
            server.stop();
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
    void catch_signals() {
        for (const int signal : {SIGTERM, SIGINT, SIGHUP}) signals_.add(signal);
    }

    // Until a successor is ready a signal just ends it, as it would otherwise take the clients and then stop.
    Start gather() {
        if (!options_.takeover) catch_signals();
        Start start = Start::gather(options_);
        if (!start.predecessor) catch_signals();
        return start;
    }

    void take_over(const Predecessor& predecessor) {
        start_.handover = predecessor.ask_for_state();
        catch_signals();
        predecessor.take_over();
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

    void restore(Server& server, Succession& succession, Handover handover) {
        const State& state = handover.state;
        for (const EmulationRecord::Request& request : state.service.emulation.requests) {
            set_clock(request.time);
            repeat_on_emulator(service_, request);
        }
        set_clock(state.saved_at);
        real_clock_.stop_at(std::nullopt);
        succession.restore(state, handover.descriptors);
        server.restore(state, handover.descriptors);
        spdlog::info("Took over the clients. Connections: {}.", state.connections.size());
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
            restarting_ = signal == SIGINT && !socket_file_ && Supervisor::has_store();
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
        constexpr Duration pause = std::chrono::milliseconds{10};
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

    const Options& options_;
    asio::io_context loop_{1};
    asio::signal_set signals_{loop_};
    Start start_;
    RealClock real_clock_{loop_};
    ManualClock manual_clock_;
    RealPoller poller_{loop_};
    std::unique_ptr<host::Kernel> kernel_;
    Service service_;
    Supervisor supervisor_{real_clock_};
    std::optional<LogLimit> log_limit_;
    std::optional<SocketFile> socket_file_;
    std::string status_;
    bool stopping_ = false;
    bool restarting_ = false;
};

}  // namespace

int run(const Options& options) {
    std::signal(SIGPIPE, SIG_IGN);
    raise_descriptor_limit();  // each client and each of the host's events takes one
    return_large_buffers_to_the_kernel();
    catch_fatal_errors();
    if (options.sources.is_private) disown_supervisor();
    Daemon daemon(options);
    if (!options.check_only) return daemon.serve();
    if (const auto& user = daemon.service().settings().user) user_to_run_as(*user);
    log_policy_findings(daemon.service());
    fmt::print("{}", describe_policies(daemon.service()));
    return EXIT_SUCCESS;
}

}  // namespace perfcore::daemon

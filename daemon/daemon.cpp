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
#include "daemon/server.hpp"
#include "daemon/service/check.hpp"
#include "daemon/service/findings.hpp"
#include "daemon/socket_file.hpp"
#include "daemon/system/fatal_errors.hpp"
#include "daemon/system/log.hpp"
#include "daemon/system/needs.hpp"
#include "daemon/system/supervisor.hpp"
#include "perfcore/messages.hpp"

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
          kernel_(host::real_kernel()),
          service_(options.sources, options.manual_clock ? static_cast<Clock&>(manual_clock_) : real_clock_,
                   {.kernel = *kernel_, .poller = &poller_, .check_only = options.check_only}) {}

    const Service& service() const { return service_; }

    int serve(std::optional<ActivatedSocket> activated) {
        const auto chosen = options_.socket ? options_.socket : service_.settings().socket;
        const auto path = activated ? activated->path : chosen.value_or(proto::default_socket_path);
        set_log_level();
        log_policy_findings(service_);
        log_when_rotation_slows(service_);
        if (chosen && *chosen != path)
            spdlog::warn("Ignoring the socket {}, as systemd passed another.", quote(chosen->native()));
        int status = EXIT_SUCCESS;
        {
            std::optional<SocketFile> socket;
            if (!activated) socket.emplace(path);
            std::optional<QemuGuest> guest;
            if (!options_.qemu.empty()) {
                guest.emplace(options_.qemu, service_.hardware().lend_to_guest(), poller_,
                              [this] { stopping_ = true; });
            }
            if (!options_.sources.is_private) confine(socket ? std::optional(path) : std::nullopt);
            log_in_background();
            const OnFatalError on_fatal_error([this] { stop_devices_at_once(); });
            Server server(loop_, real_clock_, service_,
                          socket ? socket->take_listener() : std::move(activated->listener));
            announce(path);
            await_signal();
            log_limit_.emplace(real_clock_);
            abort_on_exception([&] {
                while (!stopping_) loop_.run_one();
                supervisor_.stopping();
                server.stop();
                log_limit_.reset();
                if (guest) status = guest->finish();
                stop_devices();
            });
        }
        std::error_code ignored;
        // The folder goes only if it is empty.
        if (options_.sources.is_private) std::filesystem::remove(path.parent_path(), ignored);
        spdlog::info("Stopped.");
        return status;
    }

private:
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
        if (service_.hardware().emulated() != nullptr) return;
        service_.core().abandon_events();
        while (!service_.core().stop_leftovers()) {
            OnFatalError::still_working();
            std::this_thread::sleep_for(pause);
        }
    }

    static constexpr Duration pause = std::chrono::milliseconds{10};  // between tries to stop the devices

    const Options& options_;
    asio::io_context loop_{1};
    asio::signal_set signals_{loop_, SIGTERM, SIGINT, SIGHUP};
    RealClock real_clock_{loop_};
    ManualClock manual_clock_;
    RealPoller poller_{loop_};
    std::unique_ptr<host::Kernel> kernel_;
    Service service_;
    Supervisor supervisor_{real_clock_};
    std::optional<LogLimit> log_limit_;
    std::string status_;
    bool stopping_ = false;
};

}  // namespace

int run(const Options& options) {
    std::signal(SIGPIPE, SIG_IGN);
    raise_descriptor_limit();  // each client and each of the host's events takes one
    return_large_buffers_to_the_kernel();
    catch_fatal_errors();
    if (options.sources.is_private) disown_supervisor();
    auto activated = take_activated_socket();
    Daemon daemon(options);
    if (!options.check_only) return daemon.serve(std::move(activated));
    if (const auto& user = daemon.service().settings().user) user_to_run_as(*user);
    log_policy_findings(daemon.service());
    fmt::print("{}", describe_policies(daemon.service()));
    return EXIT_SUCCESS;
}

}  // namespace perfcore::daemon

#include "daemon/daemon.hpp"

#include <csignal>
#include <cstdio>

#include <sys/resource.h>

#include <spdlog/spdlog.h>

#include "core/base/error.hpp"
#include "core/base/text.hpp"
#include "daemon/check.hpp"
#include "daemon/real_clock.hpp"
#include "daemon/real_poller.hpp"
#include "daemon/server.hpp"
#include "daemon/socket_file.hpp"
#include "perfcore/messages.hpp"

namespace perfcore::daemon {
namespace {

// Each client and each of the host's events takes a descriptor.
void raise_descriptor_limit() {
    rlimit limit{};
    if (::getrlimit(RLIMIT_NOFILE, &limit) != 0) return;
    limit.rlim_cur = limit.rlim_max;
    ::setrlimit(RLIMIT_NOFILE, &limit);
}

class Daemon {
public:
    explicit Daemon(const Options& options)
        : options_(options),
          kernel_(host::real_kernel()),
          service_(options.sources, options.manual_clock ? static_cast<Clock&>(manual_clock_) : real_clock_,
                   {.kernel = *kernel_, .poller = &poller_}) {}

    const Service& service() const { return service_; }

    void serve() {
        const auto path =
            options_.socket.value_or(service_.settings().socket.value_or(proto::default_socket_path));
        set_log_level();
        {
            SocketFile socket(path);
            Server server(loop_, real_clock_, service_, socket.take_listener());
            announce(path);
            await_signal();
            while (!stopping_) loop_.run_one();

            server.stop();
            stop_devices();
        }
        std::error_code ignored;
        if (options_.sources.is_private)
            std::filesystem::remove(path.parent_path(), ignored);  // only if empty
        spdlog::info("Stopped.");
    }

private:
    void set_log_level() const {
        const auto level = spdlog::level::from_str(service_.settings().log_level);
        spdlog::set_level(options_.sources.is_private ? std::max(level, spdlog::level::warn) : level);
    }

    void announce(const std::filesystem::path& path) {
        spdlog::info("Serving {} PMUs of {} machine on {}.", service_.core().pmus().size(),
                     service_.hardware().emulated() != nullptr ? "an emulated" : "this",
                     quote(path.native()));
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
        try {
            service_.reload();
            set_log_level();
            spdlog::info("Reloaded the configuration.");
        } catch (const Refusal& refusal) {
            spdlog::error("Reload refused, so nothing has changed: {}", refusal.what());
        }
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
    asio::signal_set signals_{loop_, SIGTERM, SIGINT, SIGHUP};
    RealClock real_clock_{loop_};
    ManualClock manual_clock_;
    RealPoller poller_{loop_};
    std::unique_ptr<host::Kernel> kernel_;
    Service service_;
    bool stopping_ = false;
};

}  // namespace

void run(const Options& options) {
    std::signal(SIGPIPE, SIG_IGN);
    raise_descriptor_limit();
    Daemon daemon(options);
    if (options.check_only) {
        fmt::print("{}", describe_policies(daemon.service()));
    } else {
        daemon.serve();
    }
}

}  // namespace perfcore::daemon

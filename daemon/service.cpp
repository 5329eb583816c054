#include "daemon/service.hpp"

#include <random>

#include "core/base/error.hpp"
#include "daemon/session.hpp"

namespace perfcore::daemon {

Service::Service(ConfigSources sources, Clock& clock, const HostAccess& host)
    : sources_(std::move(sources)),
      clock_(clock),
      configuration_(load_configuration(sources_)),
      hardware_(configuration_, clock, host),
      policies_(hardware_.policies(configuration_.policies)),
      core_(clock, hardware_.machine()),
      kernel_(host.kernel) {
    std::random_device random;
    instance_ = fmt::format("{:08x}{:08x}", random(), random());
    for (std::size_t i = 0; i < policies_.size(); ++i) {
        core_.add_pmu(*hardware_.entries()[i].pmu, policies_[i].policy(), hardware_.emulated() == nullptr);
    }
    core_.set_max_samples_per_second(settings().max_samples_per_second);

    if (hardware_.emulated() != nullptr || host.poller == nullptr) return;
    tasks_.emplace(hardware_.machine(), host.proc, *host.poller,
                   [this](TaskId task) { core_.task_exited(task); });
    kernel_.may_open_task = [this](int pid) { return tasks_->may_open(Pid{pid}); };
    kernel_.keep_time = [this] { keep_time(); };
}

Service::~Service() {
    kernel_.may_open_task = [](int /*pid*/) { return true; };
    kernel_.keep_time = [] {};
}

void Service::reload() {
    Configuration next = load_configuration(sources_);
    if (next.devices != configuration_.devices || next.emulator != configuration_.emulator ||
        next.daemon.socket != settings().socket || next.daemon.user != settings().user) {
        throw Refusal(EBUSY, "[[device]], [emulator], the user and the socket can change only at a restart.");
    }
    policies_ = hardware_.policies(next.policies);
    configuration_ = std::move(next);
    for (Session* session : sessions_) session->review_rights();
    if (tasks_) tasks_->review_all();  // a new policy can give groups other places

    std::vector<Policy> policies;
    for (const EffectivePolicy& effective : policies_) policies.push_back(effective.policy());
    core_.set_policies(policies);
    core_.set_max_samples_per_second(settings().max_samples_per_second);
}

}  // namespace perfcore::daemon

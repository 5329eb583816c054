#pragma once

#include "daemon/service/service.hpp"
#include "tests/support/fake_kernel.hpp"
#include "tests/support/policy_subjects.hpp"

namespace perfcore::testing {

/// A fake ThunderX2 with one task.
struct FakeMachine {
    static constexpr int task_pid = 42;

    FakeMachine() {
        sysfs.add_thunderx2();
        sysfs.add_task(task_pid);
    }

    ManualClock clock;
    FakeKernel kernel{clock};
    FakeSysfs sysfs;
};

/// The daemon without its socket and event loop, on an emulated machine or on a FakeMachine.
class LocalService : private SampleSink {
    std::shared_ptr<FakeMachine> machine_ = std::make_shared<FakeMachine>();

public:
    static constexpr int task_pid = FakeMachine::task_pid;

    LocalService() = default;
    /// A second daemon of a machine.
    explicit LocalService(std::shared_ptr<FakeMachine> machine) : machine_(std::move(machine)) {}
    LocalService(const Subject& subject, const std::string& config) {
        start({.machine = subject.machine}, config);
        for (int event = 1; event <= Subject::last_event; ++event) {
            const emulator::Signal signal{subject.pmu, hardware().resolve(subject.event(event)).at(0).code};
            model(subject).set_rate(signal, subject.per_second(event));
        }
    }
    LocalService(const LocalService&) = delete;
    LocalService& operator=(const LocalService&) = delete;
    ~LocalService() override {
        if (service_) close_all();
    }

    void start(daemon::ConfigSources sources, const std::string& config) {
        sources.files.push_back(folder_.write("perfcored.toml", config));
        service_.emplace(std::move(sources), clock,
                         daemon::HostAccess{.kernel = kernel,
                                            .sysfs = sysfs().sys(),
                                            .proc = sysfs().proc(),
                                            .locks = sysfs().sys().parent_path() / "locks"});
    }
    void reload(const std::string& config) {
        folder_.write("perfcored.toml", config);
        service_->reload();
    }
    /// As the daemon exits. False if the devices have not stopped after a minute.
    bool shut_down() {
        close_all();
        const Time give_up = clock.now() + 1min;
        while (!core().quiesce() && clock.now() < give_up) clock.advance(10ms);
        return core().quiesce();
    }

    const std::shared_ptr<FakeMachine>& machine() const { return machine_; }
    const FakeSysfs& sysfs() const { return machine_->sysfs; }
    daemon::Service& service() { return *service_; }
    Core& core() { return service_->core(); }
    const daemon::Hardware& hardware() const { return service_->hardware(); }
    ManagedPmu& pmu(const std::string& name) {
        return *std::ranges::find(core().pmus(), name, &ManagedPmu::name);
    }
    emulator::Model& model(const Subject& subject) const { return *hardware().find(subject.pmu).model; }
    emulator::Inspection inspect(const Subject& subject) const {
        return model(subject).inspect(subject.pmu, Cpu{0});
    }
    std::vector<Time> writes(const Subject& subject) const { return inspect(subject).write_times; }
    Target task(int pid) const { return {.task = hardware().machine().find_task(Pid{pid})}; }

    /// With no target, on CPU 0.
    Event& open(const std::string& event, EventAttr attr = {}, Event* leader = nullptr) {
        const events::ResolvedEvent resolved = hardware().resolve(event).at(0);
        attr.code = resolved.code;
        if (attr.target == Target{}) attr.target.cpu = Cpu{0};
        return *open_.emplace_back(&core().open(core().pmus()[resolved.pmu], attr, leader, {event}, this));
    }
    void close(Event& event) {
        std::erase(open_, &event);
        core().close(event);
    }
    const std::vector<Event*>& open_events() const { return open_; }
    Count read(Event& event) { return core().read(std::array{&event}).front(); }

    ManualClock& clock = machine_->clock;
    FakeKernel& kernel = machine_->kernel;
    std::uint64_t samples = 0;

private:
    void close_all() { core().close_all(std::exchange(open_, {})); }
    void sample(const Sample& /*sample*/) override { ++samples; }
    void throttled(std::uint64_t /*periods*/) override {}

    Scratch folder_;
    std::optional<daemon::Service> service_;
    std::vector<Event*> open_;
};

inline double share_of(const Estimate& estimate) {
    return static_cast<double>(estimate.running.count()) / static_cast<double>(estimate.enabled.count());
}

}  // namespace perfcore::testing

#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/clock.hpp"
#include "base/machine.hpp"
#include "base/settings.hpp"
#include "emulator/activity.hpp"
#include "emulator/model.hpp"

namespace perfcore::emulator {

/// CPUs, tasks that do what they are told, and device models. Bad requests are Refusals.
class EmulatedMachine final : public Machine {
public:
    using ModelMaker =
        std::function<std::unique_ptr<Model>(const Setting& description, EmulatedMachine& machine)>;

    /// From the `[emulator]` table. Models need their machine, so it is told how to make them.
    EmulatedMachine(const Setting& description, Clock& clock, const ModelMaker& make_model);

    std::span<const Cpu> cpus() const override { return cpus_; }
    int socket_of(Cpu cpu) const override { return processors_.at(cpu).socket; }
    std::string cpu_id(Cpu /*cpu*/) const override { return cpu_id_; }
    std::map<std::string, double> constants() const override { return constants_; }
    std::optional<TaskId> find_task(Pid pid) const override;
    CgroupPath cgroup_of(std::optional<TaskId> task) const override;
    std::uint64_t suspends() override { return suspends_; }
    std::uint64_t hotplugs() override { return hotplugs_; }
    bool observe_tasks(TaskObserver* observer) override;

    Clock& clock() const { return clock_; }
    Duration uptime() const { return clock_.now() - started_; }
    const Activity& activity(Cpu cpu) const { return processors_.at(cpu).activity; }

    bool is_idle(Cpu cpu) const { return !processors_.at(cpu).task; }
    /// Whether models start as a crashed owner might have left them: counting, with stale values and flags.
    bool starts_with_junk() const { return junk_; }

    /// The model that a setting names.
    Model& model(const Setting& name) const;
    Model& model(const std::string& name) const;
    bool has_model(const std::string& name) const { return models_.contains(name); }
    /// Refuses a CPU that does not exist or is offline.
    void require_cpu(Cpu cpu) const;

    /// Resets every device. As on Linux, the machine's time does not pass meanwhile.
    void suspend();
    /// A task that was running on the CPU sleeps. The last CPU cannot go.
    void take_offline(Cpu cpu);
    void bring_online(Cpu cpu);

    /// Puts a task, which need not exist yet, on a CPU or to sleep. What ran there sleeps. Pid 0 idles the
    /// CPU.
    void run_task(Pid pid, std::optional<Cpu> cpu, std::optional<Mode> mode);
    /// The child starts asleep, in its parent's cgroup.
    void fork(Pid parent, Pid child);
    void exec(Pid pid);
    void exit(Pid pid);

    const std::map<CgroupPath, Ref<Cgroup>>& cgroups() const { return cgroups_; }
    /// Makes its ancestors too, where they are missing.
    void make_cgroup(const CgroupPath& path);
    /// The task need not exist yet, and then starts asleep.
    void move_task(Pid pid, const CgroupPath& path);
    /// Refuses one that has tasks or children, as Linux does.
    Ref<Cgroup> remove_cgroup(const CgroupPath& path);

private:
    struct Processor {
        int socket = 0;
        Activity activity;
        std::optional<TaskId> task;
    };

    void require_known(Cpu cpu) const;
    TaskId require_task(Pid pid) const;
    TaskId create_task(Pid pid);
    void put_to_sleep(TaskId task);
    void switch_cpu(Cpu cpu, std::optional<TaskId> task, const ModeMix& mix);

    Clock& clock_;
    Time started_;
    std::string cpu_id_;
    std::map<std::string, double> constants_{
        {"smt_on", 0}, {"has_pmem", 0}, {"nmi_watchdog", 0}, {"num_chips", 1}, {"cores_per_chip", 1}};
    bool junk_ = false;
    std::vector<Cpu> cpus_;  // those online
    std::uint64_t hotplugs_ = 0;
    std::uint64_t suspends_ = 0;
    std::map<Cpu, Processor> processors_;
    std::map<Pid, TaskId> tasks_;
    std::map<CgroupPath, Ref<Cgroup>> cgroups_{{{}, new Cgroup({}, 0)}};
    std::map<Pid, CgroupPath> task_cgroups_;  // A task that is not here is in the root.
    std::uint64_t cgroups_made_ = 0;
    std::uint64_t births_ = 0;
    TaskObserver* observer_ = nullptr;
    std::map<std::string, std::unique_ptr<Model>> models_;
};

/// What the `type` of an entry of `[emulator.models]` can name.
struct ModelType {
    std::string name;
    EmulatedMachine::ModelMaker make;
};

}  // namespace perfcore::emulator

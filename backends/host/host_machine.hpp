#pragma once

#include <filesystem>
#include <map>
#include <vector>

#include "backends/host/cpu_facts.hpp"
#include "base/machine.hpp"

namespace perfcore::host {

/// The machine that we run on.
class HostMachine final : public Machine {
public:
    /// Refuses if sysfs does not list the online CPUs.
    explicit HostMachine(const std::filesystem::path& sysfs = "/sys", std::filesystem::path proc = "/proc");

    std::span<const Cpu> cpus() const override { return cpus_; }
    /// 0 where the firmware describes no packages.
    int socket_of(Cpu cpu) const override;
    int node_of(Cpu cpu) const override;
    int die_of(Cpu cpu) const override { return std::max(0, topology(cpu, "die_id").value_or(0)); }
    int core_of(Cpu cpu) const override { return topology(cpu, "core_id").value_or(format_as(cpu)); }
    std::string cpu_id(Cpu cpu) const override { return read_cpu_id(sysfs_, proc_, cpu); }
    std::map<std::string, double> constants() const override { return read_constants(sysfs_, proc_); }
    /// Finds a process or a thread that has not exited. Its birth is its start time, in clock ticks.
    std::optional<TaskId> find_task(Pid pid) const override;
    std::uint64_t suspends() override;
    /// Looks at sysfs at most every 10 ms.
    std::uint64_t hotplugs() override;
    bool observe_tasks(TaskObserver* /*observer*/) override { return false; }

private:
    std::optional<int> topology(Cpu cpu, std::string_view file) const;
    void set_cpus(std::vector<Cpu> online);

    std::filesystem::path sysfs_;
    std::filesystem::path cpu_folder_;
    std::filesystem::path proc_;
    bool proc_is_ours_;
    std::vector<Cpu> cpus_;
    std::map<Cpu, int> sockets_;
    std::uint64_t hotplugs_ = 0;
    Time next_look_{};
    std::uint64_t suspends_ = 0;
    Duration slept_at_most_;
};

}  // namespace perfcore::host

#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include "tests/support/scratch.hpp"

namespace perfcore::testing {

/// The parts of /sys and /proc that the host backend reads. It starts with CPUs 0 and 1 on socket 0, 2 and 3
/// on socket 1, and the PMUs that every kernel has.
class FakeSysfs {
public:
    using Files = std::map<std::string, std::string>;

    /// The types of ThunderX2's PMUs on socket 0. Socket 1's are one higher.
    static constexpr std::uint32_t l3c_type = 10;
    static constexpr std::uint32_t dmc_type = 12;
    static constexpr std::uint32_t ccpi2_type = 14;
    static constexpr std::uint32_t imc_type = 16;

    FakeSysfs() {
        set_cpus("0-3", {{0, 0}, {1, 0}, {2, 1}, {3, 1}});
        add_pmu("software", 1);
        add_pmu("tracepoint", 2);
        add_pmu("breakpoint", 5);
        add_pmu("kprobe", 6, {{"format/retprobe", "config:0"}});
        add_pmu("uprobe", 7, {{"format/retprobe", "config:0"}});
    }

    std::filesystem::path sys() const { return scratch_.root() / "sys"; }
    std::filesystem::path proc() const { return scratch_.root() / "proc"; }

    /// A command that runs its arguments with these PMUs in place of the machine's. It takes root.
    std::vector<std::string> launcher() const {
        return {"unshare",
                "--mount",
                "sh",
                "-c",
                R"(mount --bind "$0/bus/event_source/devices" /sys/bus/event_source/devices && exec "$@")",
                sys()};
    }

    /// `name` starts with sys/ or proc/.
    void write(const std::string& name, const std::string& line) const { scratch_.write(name, line + "\n"); }

    void set_cpus(const std::string& online, const std::map<int, int>& sockets) const {
        write("sys/devices/system/cpu/online", online);
        for (const auto& [cpu, socket] : sockets) {
            write(fmt::format("sys/devices/system/cpu/cpu{}/topology/physical_package_id", cpu),
                  std::to_string(socket));
        }
    }

    void add_pmu(const std::string& name, std::uint32_t type, Files files = {}) const {
        files.emplace("type", std::to_string(type));
        for (const auto& [file, line] : files) {
            write(fmt::format("sys/bus/event_source/devices/{}/{}", name, file), line);
        }
    }

    /// What Linux's thunderx2_pmu driver shows on two sockets.
    void add_thunderx2() const {
        using Events = std::map<std::string, unsigned>;
        const auto add_block = [&](const char* block, std::uint32_t type, const char* layout,
                                   const Events& events) {
            for (const std::uint32_t socket : {0U, 1U}) {
                Files files{{"cpumask", std::to_string(2 * socket)}, {"format/event", layout}};
                for (const auto& [name, id] : events)
                    files["events/" + name] = fmt::format("event={:#x}", id);
                add_pmu(fmt::format("uncore_{}_{}", block, socket), type + socket, files);
            }
        };
        add_block("l3c", l3c_type, "config:0-4",
                  {{"read_request", 0x0D},
                   {"writeback_request", 0x0E},
                   {"inv_nwrite_request", 0x0F},
                   {"inv_request", 0x10},
                   {"evict_request", 0x13},
                   {"inv_nwrite_hit", 0x14},
                   {"inv_hit", 0x15},
                   {"read_hit", 0x17}});
        add_block(
            "dmc", dmc_type, "config:0-4",
            {{"cnt_cycles", 0x01}, {"write_txns", 0x0B}, {"data_transfers", 0x0D}, {"read_txns", 0x0F}});
        add_block("ccpi2", ccpi2_type, "config:0-9",
                  {{"req_pktsent", 0x3D},
                   {"snoop_pktsent", 0x65},
                   {"data_pktsent", 0x105},
                   {"gic_pktsent", 0x12D}});
    }

    /// An uncore PMU with no erratum, of whose driver nothing is known.
    void add_imc() const {
        add_pmu("uncore_imc_0", imc_type, {{"cpumask", "0"}, {"format/event", "config:0-7"}});
    }

    void add_tracepoint(const std::string& subsystem, const std::string& event, int id,
                        const std::string& tracefs = "sys/kernel/tracing") const {
        write(fmt::format("{}/events/{}/{}/id", tracefs, subsystem, event), std::to_string(id));
    }

    void add_task(int pid, std::uint64_t birth = 1, const std::string& name = "task",
                  char state = 'R') const {
        write(fmt::format("proc/{0}/task/{0}/stat", pid),
              fmt::format("{} ({}) {} 1 1 1 0 -1 4194304 90 0 0 0 0 0 0 0 20 0 1 0 {} 5750784 218", pid, name,
                          state, birth));
    }
    void remove_task(int pid) const { std::filesystem::remove_all(proc() / std::to_string(pid)); }

private:
    Scratch scratch_;
};

}  // namespace perfcore::testing

#include "client/metrics/facts.hpp"

#include <algorithm>
#include <array>
#include <set>

namespace perfcore::metrics {
namespace {

std::array<int, 3> core_of(const proto::CpuPlace& cpu) { return {cpu.socket, cpu.die, cpu.core}; }

bool covers_whole_cores(const std::vector<int>& counted, std::span<const proto::CpuPlace> cpus) {
    std::map<std::array<int, 3>, bool> cores;
    return std::ranges::all_of(cpus, [&](const proto::CpuPlace& cpu) {
        const bool is_counted = std::ranges::count(counted, cpu.cpu) > 0;
        return cores.emplace(core_of(cpu), is_counted).first->second == is_counted;
    });
}

}  // namespace

Facts facts_of(client::Client& client, const std::optional<std::vector<int>>& counted) {
    Facts facts{.cpuid = "", .has_event = [&client](const std::string& event) {
                    try {
                        return !client.resolve(event).empty();
                    } catch (const client::Error& error) {
                        if (error.code() != ENOENT && error.code() != EINVAL && error.code() != EACCES) throw;
                        return false;
                    }
                }};
    try {
        const proto::Machine machine = client.machine();
        facts.cpuid = machine.cpuid;
        for (const auto& [name, value] : machine.constants) facts.constants['#' + name] = value;
        facts.cpus = client.cpus();
    } catch (const client::Error& error) {
        if (error.code() != ENOSYS) throw;
        return facts;  // An older daemon cannot say.
    }
    facts.constants["#core_wide"] =
        counted && (!facts.has("#smt_on") || covers_whole_cores(*counted, facts.cpus)) ? 1 : 0;
    return facts;
}

Variables extent_of(std::span<const proto::CpuPlace> cpus) {
    if (cpus.empty()) return {};
    std::set<std::array<int, 3>> cores;
    std::set<std::pair<int, int>> dies;
    std::set<int> sockets;
    for (const proto::CpuPlace& cpu : cpus) {
        cores.insert(core_of(cpu));
        dies.emplace(cpu.socket, cpu.die);
        sockets.insert(cpu.socket);
    }
    const auto size = [](const auto& items) { return static_cast<double>(items.size()); };
    return {{"#num_cpus", size(cpus)},
            {"#num_cpus_online", size(cpus)},
            {"#num_cores", size(cores)},
            {"#num_dies", size(dies)},
            {"#num_packages", size(sockets)}};
}

}  // namespace perfcore::metrics

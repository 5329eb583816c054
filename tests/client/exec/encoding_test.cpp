// Our event strings against perf's: the attributes that `perf stat -vv` prints are those that we resolve.

#include <array>
#include <deque>
#include <map>

#include <linux/perf_event.h>

#include "proto/events/generic_names.hpp"
#include "proto/events/resolver.hpp"
#include "tests/support/perf_runs.hpp"

namespace perfcore::testing {
namespace {

/// Under perf's names, and without the zeros, as perf prints them.
using Attributes = std::map<std::string, std::uint64_t>;
/// By type and config words. perf retries a failed open with other flags, so the first try stands.
using Opens = std::map<Attributes, Attributes>;

void add_open(Opens& opens, const Attributes& all) {
    const auto only = [&](const Words& names) {
        Attributes chosen = all;
        std::erase_if(chosen, [&](const auto& each) {
            return each.second == 0 || std::ranges::count(names, each.first) == 0;
        });
        return chosen;
    };
    opens.emplace(only({"type", "config", "config1", "config2"}),
                  only({"pinned", "exclusive", "exclude_user", "exclude_kernel", "exclude_hv", "exclude_idle",
                        "exclude_host"}));
}

Opens opens_printed_by_perf(const std::string& text) {
    Opens opens;
    std::optional<Attributes> block;
    for (const std::string& line : lines_of(text)) {
        if (line == "perf_event_attr:") {
            block.emplace();
        } else if (block && line.starts_with("---")) {
            add_open(opens, *std::exchange(block, std::nullopt));
        } else if (block) {
            // "  config   0x1a5", or for a union "  { bp_addr, config1 }   0x3"
            std::istringstream fields(line.substr(line.find(',') + 1));
            std::string name;
            std::string value;
            fields >> name >> value;
            if (value == "}") fields >> value;
            (*block)[name] = std::strtoull(value.c_str(), nullptr, 0);
        }
    }
    return opens;
}

const std::string add_split_pmu =
    "cd $SYSFS_PATH/bus/event_source/devices; mkdir -p split/format; echo 99999 >split/type; "
    "echo config:32-33,36-37 >split/format/field; ";

/// Grace with a CPU PMU, and beside it the PMUs that perf opens in the kernel.
class Encodings {
public:
    Encodings() {
        const Json pmus = rig_.call("list")["pmus"];
        for (const Json& pmu : pmus) {
            if (pmu["driver"] == "software") continue;
            std::vector<events::Format> formats;
            for (const auto& [name, layout] : pmu["formats"].items())
                formats.push_back(events::Format::parse(name, layout.get<std::string>()));
            std::vector<events::Alias> aliases;
            for (const Json& event : pmu["events"]) aliases.push_back({event["name"], event["encoding"]});
            daemons_.push_back({pmu["name"], &catalogs_.emplace_back(formats, aliases)});
        }
        const std::vector<events::Format> none;
        kernels_ = {{"cpu", &catalogs_.emplace_back(none, events::generic_cpu_aliases()), true},
                    {"software", &catalogs_.emplace_back(none, events::software_aliases())},
                    {"split", &catalogs_.emplace_back(
                                  std::vector{events::Format::parse("field", "config:32-33,36-37")},
                                  std::vector<events::Alias>{})}};
        const std::string listing = "cd $SYSFS_PATH/bus/event_source/devices; grep . */type | tr /: '  '";
        std::istringstream lines(exec_on(rig_, listing).out);
        for (std::string pmu, file; lines >> pmu >> file;) lines >> types_[pmu];
        types_["cpu"] = PERF_TYPE_RAW;
        types_["split"] = 99999;
    }

    Finished perf(const std::string& list) const {
        return run(rig_.perfcore(
            {"exec", "sh", "-c", add_split_pmu + R"(exec perf stat -vv -a -e "$0" true)", list}));
    }

    /// The daemon says which events a string stands for, each in a spelling that has one encoding.
    Opens daemons(const std::string& list) {
        Opens opens;
        for (const events::GroupSyntax& group : events::parse_event_list(list)) {
            for (const events::EventSyntax& event : group.events) {
                const Json matches = rig_.call("resolve", {{"event", event.spelling()}})["matches"];
                for (const Json& match : matches) add_resolved(opens, match["event"], daemons_);
            }
        }
        return opens;
    }

    Opens kernels(const std::string& event) const {
        Opens opens;
        add_resolved(opens, event, kernels_);
        return opens;
    }

private:
    void add_resolved(Opens& opens, const std::string& spelling,
                      const std::vector<events::NamedCatalog>& pmus) const {
        for (const events::ResolvedEvent& event : events::resolve(spelling, pmus)) {
            const std::array<std::uint64_t, 3> type_by_numbering{types_.at(pmus[event.pmu].pmu),
                                                                 PERF_TYPE_HARDWARE, PERF_TYPE_HW_CACHE};
            const Exclude exclude = event.modifiers.exclude();
            add_open(opens, {{"type", type_by_numbering.at(static_cast<std::size_t>(event.code.numbering))},
                             {"config", event.code.config[0]},
                             {"config1", event.code.config[1]},
                             {"config2", event.code.config[2]},
                             {"pinned", event.modifiers.pinned},
                             {"exclusive", event.modifiers.exclusive},
                             {"exclude_user", exclude.user},
                             {"exclude_kernel", exclude.kernel},
                             {"exclude_hv", exclude.hv},
                             {"exclude_idle", exclude.idle},
                             {"exclude_host", exclude.host}});
        }
    }

    Connected rig_{{"grace", cpu_pmu_config}};
    std::deque<events::Catalog> catalogs_;
    std::vector<events::NamedCatalog> daemons_;
    std::vector<events::NamedCatalog> kernels_;
    std::map<std::string, std::uint64_t> types_;
};

}  // namespace

TEST_CASE_METHOD(Encodings, "perf and the daemon encode an event string alike") {
    for (const char* list : {
             "nvidia_scf_pmu_0/cmem_rd_data/",
             "nvidia_scf_pmu_0/CMEM_RD_DATA/",
             "nvidia_scf_pmu_0/event=cmem_rd_data/",
             "nvidia_scf_pmu_0/cmem_rd_data,event=2/",
             "nvidia_scf_pmu_0/cycles/",
             "nvidia_scf_pmu/cmem_rd_data/",
             "cmem_rd_data",
             "cmem_rd_data/name=reads/",
             "nvidia_scf_pmu_0//",
             "nvidia_scf_pmu_0/event/",
             "nvidia_scf_pmu_0/event=010/",
             "nvidia_scf_pmu_0/event=0x1a5/,nvidia_scf_pmu_1/event=0x1A5/",
             "nvidia_scf_pmu_0/event=1,event=2/",
             "nvidia_scf_pmu_0/r1a5/,nvidia_scf_pmu_1/r0x1a5/",
             "nvidia_scf_pmu_0/config=0x1a5,config1=3,config2=0xffffffffffffffff/",
             "nvidia_scf_pmu_0/event=1,period=1000/",
             "nvidia_scf_pmu_0/event=1,name=a.b-c:d/,nvidia_scf_pmu_0/event=2,name='a,b=c'/",
             "nvidia_pcie_pmu_0/event = 1 , root_port = 3/, nvidia_pcie_pmu_1/rd_bytes_loc,root_port/",
             "{nvidia_scf_pmu/cmem_rd_data/,nvidia_scf_pmu/scf_cache/}",
             "pair{emu_cpu/event=1/,emu_cpu/event=2/},emu_cpu/event=3/",
             "{emu_cpu/event=1/,emu_cpu/event=2/}:u",
             "{emu_cpu/event=1/k,emu_cpu/event=2/}:u",
             "{emu_cpu/event=1/,emu_cpu/event=2/}:D",
             "{emu_cpu/event=1/,emu_cpu/event=2/}:e",
             "{emu_cpu/event=1/,emu_cpu/event=2/}:W",
             "emu_cpu/event=1/u,emu_cpu/event=2/k,emu_cpu/event=3/h,emu_cpu/event=4/uk,emu_cpu/event=5/I",
             "emu_cpu/event=1/G,emu_cpu/event=2/H,emu_cpu/event=3/GH,emu_cpu/event=4/D,emu_cpu/event=5/e",
         }) {
        const Finished printed = perf(list);
        INFO(list << '\n' << printed.err);
        CHECK(opens_printed_by_perf(printed.err) == daemons(list));
    }
}

TEST_CASE_METHOD(Encodings, "perf and the resolver encode generic names, raw codes and split fields alike") {
    for (const char* event : {"cycles", "instructions:u", "L1-dcache-load-misses", "task-clock", "cs:k",
                              "faults", "cs/name=switches/", "r1A5", "r1a5:uk", "split/field=0xd/"}) {
        const Finished printed = perf(event);
        INFO(event << '\n' << printed.err);
        CHECK(opens_printed_by_perf(printed.err) == kernels(event));
    }
}

TEST_CASE_METHOD(Encodings, "perf and the daemon refuse the same event strings") {
    for (const char* list :
         {"emu_cpu/event=0X1a5/", "emu_cpu/event=1a5/", "emu_cpu/event=0x10000/", "emu_cpu/event=-1/",
          "emu_cpu/filter=1/", "emu_cpu/EVENT=1/", "EMU_CPU/event=1/", "nvidia_scf/event=1/",
          "emu_cpu/event=1", "emu_cpu/event=1,/", "emu_cpu/event=1/,", "emu_cpu/event=1/uu",
          "emu_cpu/event=1/U", "R1234", "r0x1234", "TASK-CLOCK", "nvidia_scf_pmu_0/cmem_rd_data,scf_cache/",
          "{{emu_cpu/event=1/}}", "emu_cpu/event=1/ emu_cpu/event=2/"}) {
        CAPTURE(list);
        CHECK(perf(list).status == 129);
        CHECK_THROWS(daemons(list));
    }
}

}  // namespace perfcore::testing

// The codes behind vendors' names, beside perf's and libpfm4's.

#include <map>
#include <span>

#include <fmt/ranges.h>

#include "base/text.hpp"
#include "tests/support/local_service.hpp"
#include "tests/support/perf_tables.hpp"
#include "tests/support/test_daemon.hpp"

namespace perfcore::testing {
namespace {

/// config and config1, by the event's name.
using Codes = std::map<std::string, std::array<std::uint64_t, 2>>;

struct X86Model {
    std::string name;
    std::string cpuid;
    std::string libpfm;  ///< its name there
};

const std::vector<X86Model> x86_models{
    {"sapphirerapids", "GenuineIntel-6-8F-4", "spr"},
    {"icelakex", "GenuineIntel-6-6A-6", "icx"},
    {"icelake", "GenuineIntel-6-7E-5", "icl"},
    {"tigerlake", "GenuineIntel-6-8C-1"},
    {"cascadelakex", "GenuineIntel-6-55-7", "clx"},
    {"skylakex", "GenuineIntel-6-55-4", "skx"},
    {"skylake", "GenuineIntel-6-5E-3", "skl"},
    {"broadwellx", "GenuineIntel-6-4F-1", "bdw_ep"},
    {"broadwellde", "GenuineIntel-6-56-1"},
    {"broadwell", "GenuineIntel-6-3D-4", "bdw"},
    {"haswellx", "GenuineIntel-6-3F-2", "hsw_ep"},
    {"haswell", "GenuineIntel-6-3C-3", "hsw"},
    {"ivytown", "GenuineIntel-6-3E-4", "ivb_ep"},
    {"ivybridge", "GenuineIntel-6-3A-9", "ivb"},
    {"jaketown", "GenuineIntel-6-2D-7", "snb_ep"},
    {"sandybridge", "GenuineIntel-6-2A-7", "snb"},
    {"westmereep-dp", "GenuineIntel-6-2C-2"},
    {"westmereep-sp", "GenuineIntel-6-25-2", "wsm"},
    {"westmereex", "GenuineIntel-6-2F-2"},
    {"nehalemep", "GenuineIntel-6-1A-5", "nhm"},
    {"nehalemex", "GenuineIntel-6-2E-6"},
    {"snowridgex", "GenuineIntel-6-86-4", "tmt"},
    {"elkhartlake", "GenuineIntel-6-96-1"},
    {"goldmontplus", "GenuineIntel-6-7A-1"},
    {"goldmont", "GenuineIntel-6-5C-9", "glm"},
    {"silvermont", "GenuineIntel-6-37-8", "slm"},
    {"bonnell", "GenuineIntel-6-1C-2"},
    {"knightslanding", "GenuineIntel-6-57-1", "knl"},
    {"amdzen1", "AuthenticAMD-23-1-1", "amd64_fam17h_zen1"},
    {"amdzen2", "AuthenticAMD-23-31-0", "amd64_fam17h_zen2"},
    {"amdzen3", "AuthenticAMD-25-1-1", "amd64_fam19h_zen3"},
};

/// The sanitizers are after the code and not the tables, and one model takes them through all of it.
const std::span tried_models = std::span(x86_models).first(is_sanitized ? 1 : x86_models.size());

/// The daemon's parts on a made-up machine with that CPU, whose PMU has a type that no kernel opens.
class X86Machine {
public:
    explicit X86Machine(const std::string& cpuid) : cpuid_(cpuid) {
        const Words id = split(cpuid, '-');
        sysfs().write(
            "proc/cpuinfo",
            fmt::format("processor\t: 0\nvendor_id\t: {}\ncpu family\t: {}\nmodel\t\t: {}\nstepping\t: {}",
                        id[0], id[1], std::stoi(id[2], nullptr, 16), id[3]));
        for (const char* file : {"possible", "present"})
            sysfs().write(fmt::format("sys/devices/system/cpu/{}", file), "0-3");
        sysfs().add_pmu("cpu", 999,
                        {{"format/event", id[0] == "AuthenticAMD" ? "config:0-7,32-35" : "config:0-7"},
                         {"format/umask", "config:8-15"},
                         {"format/edge", "config:18"},
                         {"format/any", "config:21"},
                         {"format/inv", "config:23"},
                         {"format/cmask", "config:24-31"},
                         {"format/offcore_rsp", "config1:0-63"},
                         {"format/ldlat", "config1:0-15"},
                         {"format/frontend", "config1:0-23"}});
    }

    const FakeSysfs& sysfs() const { return machine_->sysfs; }

    /// Of the CPU's imported events.
    Codes ours(const std::string& version) const {
        const Scratch folder;
        import_into(folder.root(), cpuid_, perf_tables(version));
        LocalService service(machine_);
        service.start({.system_folder = folder.root()}, "");
        Codes codes;
        for (const daemon::EventTable& table : daemon::read_event_tables(
                 std::filesystem::directory_iterator(folder.root() / "events.d")->path())) {
            for (const auto& [name, alias] : table.pmu.empty() ? table.aliases : decltype(table.aliases){}) {
                const EventCode code = service.hardware().resolve(name).at(0).code;
                codes[name] = {code.config[0], code.config[1]};
            }
        }
        return codes;
    }

    /// As `perf stat -vv` prints them.
    Codes perfs(const Codes& wanted) const {
        Words command{"env", "SYSFS_PATH=" + sysfs().sys().string(), "PERF_CPUID=" + cpuid_, "perf", "stat",
                      "-vv"};
        for (const auto& [name, code] : wanted) command.push_back("-e" + name);
        Codes codes;
        Codes::mapped_type code{};
        for (const std::string& line : lines_of(run(command + Words{"true"}).err)) {
            const auto number = [&] { return std::stoull(line.substr(line.rfind(' ') + 1), nullptr, 16); };
            if (line == "perf_event_attr:") code = {};
            if (line.starts_with("  config ")) code[0] = number();
            if (line.starts_with("  { bp_addr, config1 }")) code[1] = number();
            if (line.ends_with(" event is not supported by the kernel."))
                codes[line.substr(0, line.find(' '))] = code;
        }
        return codes;
    }

private:
    std::string cpuid_;
    std::shared_ptr<FakeMachine> machine_ = std::make_shared<FakeMachine>();
};

/// The fields of each event that could change its code, straight from the JSON.
std::map<std::string, Json> coding_fields(const std::string& version, const std::string& model) {
    std::map<std::string, Json> events;
    for (const auto& file : std::filesystem::directory_iterator(perf_tables(version) / "arch/x86" / model)) {
        for (const Json& entry : Json::parse(contents(file))) {
            if (!entry.contains("EventName")) continue;
            Json& fields = events[lower_case(entry["EventName"].get<std::string>())];
            for (const char* key :
                 {"EventCode", "UMask", "CounterMask", "EdgeDetect", "Invert", "AnyThread", "MSRValue"})
                fields[key] = std::stoull(entry.value(key, "0"), nullptr, 0);
        }
    }
    return events;
}

std::string without_dots(std::string name) {
    std::ranges::replace(name, '.', '_');
    return name;
}

Codes libpfms(const std::string& pmu) {
    Connected rig({.machine = "generic", .launcher = {"env", "LIBPFM_FORCE_PMU=" + pmu}});
    Codes codes;
    const Json events = rig.call("list")["pmus"][0]["events"];
    for (const Json& event : events) {
        const Words terms = split(event["encoding"], ',');
        if (!terms[0].starts_with("config=")) continue;
        codes[without_dots(event["name"])] = {
            std::stoull(terms[0].substr(7), nullptr, 16),
            terms.size() > 1 ? std::stoull(terms[1].substr(8), nullptr, 16) : 0};
    }
    return codes;
}

/// Why libpfm4 4.13 and Linux 6.12's perf may have different codes for these, by globs of "PMU name".
const std::vector<std::pair<std::string, std::string>> explained{
    {"* inst_retired.any*",
     "Both count instructions: one is the code of the fixed counter, or of its precise form."},
    {"* br_*_retired.all_branches", "Both count all branches, and one of them can be sampled precisely."},
    {"* cpu_clk_unhalted.ref", "Both count reference cycles, on a fixed counter or on another."},
    {"* uops_retired.*_cycles",
     "Both count cycles, by thresholds on two events of retired micro-operations."},
    {"knl page_walks.*walks", "An edge with a threshold of 1 is the same edge."},
    {"[hb][sd]w* l2_rqsts.*", "Their unit masks differ, and nothing shows which are right."},
    {"spr exe.amx_busy", "libpfm4 also sets config1, which this event does not use."},
};

}  // namespace

TEST_CASE("Imported x86 events have the codes that perf gives them") {
    NEEDS_PERF_TABLES()
    std::size_t compared = 0;
    std::size_t revised = 0;
    for (const auto& [model, cpuid, libpfm] : tried_models) {
        CAPTURE(model);
        const X86Machine machine(cpuid);
        const Codes from_its_own_tables = machine.ours("6.1");
        const Codes perfs = machine.perfs(from_its_own_tables);
        REQUIRE(perfs.size() == from_its_own_tables.size());
        for (const auto& [name, code] : from_its_own_tables) {
            if (perfs.at(name) != code) FAIL_CHECK(name << " differs from perf's.");
        }

        const auto before = coding_fields("6.1", model);
        const auto after = coding_fields("6.12", model);
        for (const auto& [name, code] : machine.ours("6.12")) {
            if (!perfs.contains(name)) continue;
            ++compared;
            if (perfs.at(name) == code) continue;
            ++revised;
            if (before.at(name) == after.at(name))
                FAIL_CHECK(name << " differs from perf's, and its JSON does not.");
        }
    }
    fmt::print("Of {} events of Linux 6.12 that perf knows, {} differ because their JSON has been revised.\n",
               compared, revised);
    CHECK(compared > 300 * tried_models.size());
}

TEST_CASE("libpfm4's names have perf's codes, or a reason not to") {
    NEEDS_PERF_TABLES()
    std::size_t compared = 0;
    std::size_t different = 0;
    for (const auto& [model, cpuid, libpfm] : tried_models) {
        if (libpfm.empty()) continue;
        const Codes theirs = libpfms(libpfm);
        for (const auto& [name, code] : X86Machine(cpuid).ours("6.12")) {
            const auto same = theirs.find(without_dots(name));
            if (same == theirs.end()) continue;
            ++compared;
            if (same->second == code) continue;
            ++different;
            const std::string subject = fmt::format("{} {}", libpfm, name);
            if (std::ranges::none_of(explained,
                                     [&](const auto& each) { return glob_matches(each.first, subject); }))
                FAIL_CHECK(fmt::format("{} is {:#x} in libpfm4 and {:#x} in perf.", subject,
                                       fmt::join(same->second, "/"), fmt::join(code, "/")));
        }
    }
    fmt::print("Of {} names that both know, {} have different codes for a known reason.\n", compared,
               different);
    CHECK(compared > 130 * tried_models.size());
}

TEST_CASE("A PMU's own names come first, and tables reach only their PMUs and CPUs") {
    const auto machine = std::make_shared<FakeMachine>();
    const FakeSysfs& sysfs = machine->sysfs;
    sysfs.add_pmu("armv8_cortex_a55", 8,
                  {{"cpus", "0-1"}, {"format/event", "config:0-15"}, {"events/stall", "event=1"}});
    sysfs.add_pmu("armv8_cortex_a76", 9, {{"cpus", "2-3"}, {"format/event", "config:0-15"}});
    sysfs.write("sys/devices/system/cpu/cpu0/regs/identification/midr_el1", "0x00000000412fd050");
    sysfs.write("sys/devices/system/cpu/cpu2/regs/identification/midr_el1", "0x00000000414fd0b0");
    const Scratch etc;
    etc.write(
        "events.d/a76.toml",
        "cpuid = ['0x00000000410fd0b0']\n[[table]]\nevents.stall.terms = 'event=2'\nevents.Big.terms = "
        "'event=3'\n"
        "[[table]]\npmu = 'uncore_dmc'\nevents.refresh = { terms = 'event=4', unit = 'B', scale = 64 }\n");
    LocalService service(machine);
    service.start({.system_folder = etc.root()}, "");
    const auto described = [&](const std::string& event) {
        Words all;
        for (const auto& match : service.hardware().resolve(event))
            all.push_back(fmt::format("{} {}", match.spelling, match.code.config[0]));
        return all;
    };
    CHECK(described("stall") == Words{"armv8_cortex_a55/stall/ 1"});
    CHECK(described("armv8_cortex_a76/stall/") == Words{"armv8_cortex_a76/stall/ 2"});
    CHECK(described("big:u") == Words{"armv8_cortex_a76/Big/u 3"});
    CHECK(described("refresh") == Words{"uncore_dmc_1/refresh/ 4"});
    CHECK(service.hardware().resolve("refresh").at(0).scale == 64);
    CHECK(service.hardware().resolve("big", nullptr, events::Effort::quick).empty());
}

TEST_CASE("Our drivers' names work on the kernel's PMUs") {
    const auto code_on = [](const std::string& cpu_model, const std::string& event) {
        const auto machine = std::make_shared<FakeMachine>();
        machine->sysfs.write("proc/cpuinfo", "vendor_id: GenuineIntel\ncpu family: 6\nmodel: " + cpu_model);
        const FakeSysfs::Files box{
            {"cpumask", "0"}, {"format/event", "config:0-7"}, {"format/umask", "config:8-15"}};
        for (const std::uint32_t n : {0U, 1U})
            machine->sysfs.add_pmu(fmt::format("uncore_cbox_{}", n), 20 + n, box);
        machine->sysfs.add_pmu("nvidia_scf_pmu_0", 30, {{"cpumask", "0"}, {"format/event", "config:0-32"}});
        LocalService service(machine);
        service.start({.system_folder = "/nonexistent"}, "");
        try {
            const auto matches = service.hardware().resolve(event);
            return fmt::format("{:#x} on {}", matches.at(0).code.config[0], matches.size());
        } catch (const Refusal&) {
            return std::string("unknown");
        }
    };
    CHECK(code_on("94", "unc_cbo_cache_lookup.any_mesi") == "0x8f34 on 2");
    CHECK(code_on("94", "UNC_CLOCK.SOCKET") == "0xff on 1");
    CHECK(code_on("79", "unc_cbo_cache_lookup.any_mesi") ==
          "unknown");  // A server's box counts something else for it.
    CHECK(code_on("0", "cmem_rd_data") == "0x1a5 on 1");
}

}  // namespace perfcore::testing

// `perfcore import`, on perf's real tables and on small ones.

#include <regex>

#include "tests/support/perf_tables.hpp"
#include "tests/support/perfcore_runs.hpp"

namespace perfcore::testing {
namespace {

/// Tables for two made-up x86 CPUs, of which the first row's pattern takes some of the second's.
class SmallTables {
public:
    SmallTables() {
        write("mapfile.csv",
              "\xEF\xBB\xBF"
              "Family-model,Version,Filename,EventType\r\nAcme-1-[0-9],v1,old,core\r\nAcme-1-[[:xdigit:]]+,"
              "v1,new,core\r\n");
        write("old/a.json", "[]");
    }
    void write(const std::string& name, const std::string& text) const {
        folder_.write("pmu-events/arch/x86/" + name, text);
    }
    std::filesystem::path root() const { return folder_.root() / "pmu-events"; }

private:
    Scratch folder_;
};

std::string machine_of(const std::string& cpuid) {
    return std::regex_replace(generic_with_cpus(2), std::regex("sockets"),
                              fmt::format("cpuid = '{}'\nsockets", cpuid));
}

}  // namespace

TEST_CASE("All of the events and metrics of four servers import, and can be read back") {
    NEEDS_PERF_TABLES()
    const auto [model, cpuid] =
        GENERATE(table<std::string, std::string>({{"sapphirerapids", "GenuineIntel-6-8F-8"},
                                                  {"amdzen4", "AuthenticAMD-25-11-1"},
                                                  {"neoverse-n2-v2", "0x00000000410fd4f1"},
                                                  {"power10", "0x00800200"}}));
    const Scratch folder;
    const std::string report = import_into(folder.root(), cpuid);
    fmt::print("{}", report);
    std::smatch counts;
    REQUIRE(std::regex_search(
        report, counts,
        std::regex(R"((\d+) of (\d+) events.*/)" + model + R"(.toml[^]*?(\d+) of (\d+) metrics)")));
    CHECK(std::stoi(counts[2]) > 150);
    CHECK(std::stod(counts[1]) >= 0.99 * std::stod(counts[2]));
    CHECK(std::stoi(counts[4]) > 40);
    CHECK(std::stod(counts[3]) >= 0.95 * std::stod(counts[4]));

    const Words on_that_cpu{"env",      "PERF_CPUID=" + cpuid, built("perfcore"), "--emulate", "grace-cpu",
                            "--config", folder.root()};
    const Finished listed = run(on_that_cpu + Words{"list", "metrics"});
    CHECK(listed.status == 0);
    CHECK(std::ranges::count_if(lines_of(listed.out), [](const std::string& line) {
              return !line.empty() && line[0] != ' ';
          }) >= std::stoi(counts[3]));
    CHECK(run_perfcored({"--emulate", "grace-cpu", "--config", folder.root(), "--check"}).status == 0);
}

TEST_CASE("What cannot be imported is named with its reason, and the rest counts") {
    const SmallTables tables;
    tables.write("standard.json",
                 R"([{"EventName": "STD", "EventCode": "0x21", "BriefDescription": "From \"above\"\n"}])");
    tables.write("new/events.json",
                 "\xEF\xBB\xBF"
                 R"([
        {"EventName": "A.B", "EventCode": "0x10,0x11", "UMask": "0X02", "SampleAfterValue": "100", "Counter": "0,1"},
        {"EventName": "BYTES", "EventCode": 5, "ScaleUnit": "3e-5MiB"},
        {"ArchStdEvent": "std"}, {"ArchStdEvent": "absent"},
        {"EventName": "a.b", "EventCode": "1"},
        {"EventName": "ODD", "EventCode": "1", "NewMask": "0x3"},
        {"EventName": "BAD", "EventCode": "x"},
        {"EventName": "MSR", "EventCode": "1", "MSRIndex": "0x999"}])");
    tables.write("new/metrics.json", R"json([
        {"MetricName": "share", "MetricExpr": "d_ratio(A.B, STD)", "ScaleUnit": "100%", "MetricGroup": "Mine;"},
        {"MetricName": "twice", "MetricExpr": "2 * share if #SMT_on ^ 1 & 3 > 2 else no\\-such", "MetricGroup": "Mine"},
        {"MetricName": "plain", "MetricExpr": "BYTES / duration_time % 7 + -1", "MetricGroup": "Mine"},
        {"MetricName": "termed", "MetricExpr": "emu_cpu@BYTES\\,umask\\=1@ / #num_cpus_online if has_event(BYTES) else 0", "MetricGroup": "Mine"},
        {"MetricName": "ipc", "MetricExpr": "A.B / STD"},
        {"MetricName": "loop", "MetricExpr": "loop + STD"},
        {"MetricName": "unread", "MetricExpr": "STD +"},
        {"MetricName": "after", "MetricExpr": "unread"},
        {"MetricName": "unknown", "MetricExpr": "STD * #moon"}])json");
    Connected rig({machine_of("Acme-1-1F-0")});
    CHECK(rig.open_outcome("a.b") == "ENOENT");

    const Finished imported = run(rig.perfcore({"import", tables.root(), "-o", rig.folder().root()}));
    for (const char* line :
         {"3 of 8 events", "'absent' is left out. Its architecture has no such",
          "'a.b' is left out. An earlier", "'odd' is left out. It has the key 'NewMask'",
          "'bad' is left out. Its EventCode, 'x',", "'msr' is left out. It needs the register 0x999",
          "5 of 9 metrics", "'ipc' is called 'perf_ipc'", "'loop' is left out. It uses itself",
          "'unread' is left out. Its formula cannot be read at its end",
          "'after' is left out. It uses 'unread'", "'#moon' is neither"})
        CHECK_THAT(imported.out, has_text(line));

    REQUIRE(rig.reload());
    for (const auto& [code, rate] : {std::pair("r210", 250), {"r21", 1000}, {"r5", 50}, {"r105", 9}})
        rig.set_rate(code, rate);
    const Finished stat = ManualStat(rig, {"-x;", "--metric-only", "-M", "mine"},
                                     {"--metrics", rig.folder().root() / "metrics.d"})
                              .interrupt_after(24ms * 1000);
    const auto rows = rows_in(stat.err);
    std::map<std::string, std::string> values;
    for (std::size_t i = 0; i + 1 < rows.at(0).size(); ++i) values[rows[0][i]] = rows.at(1).at(i);
    CHECK(values ==
          std::map<std::string, std::string>{
              {"plain", "1.000"}, {"%  share", "25.000"}, {"twice", "0.500"}, {"termed", "216.000"}});
}

TEST_CASE("Imported names apply only on their CPUs") {
    const SmallTables tables;
    tables.write("new/a.json",
                 R"([{"EventName": "E", "EventCode": "1"}, {"MetricName": "M", "MetricExpr": "E"}])");
    const Scratch etc;
    import_into(etc.root(), "new", tables.root());
    const auto stat = [&](const std::string& cpuid, const char* option, const char* name) {
        return run({built("perfcore"), "--emulate", etc.write("machine/m.toml", machine_of(cpuid)),
                    "--config", etc.root(), "stat", option, name, "true"});
    };
    CHECK(stat("Acme-1-10-3", "-e", "e").status == 0);
    CHECK(stat("Acme-1-10-3", "-M", "m").status == 0);
    for (const char* other : {"Acme-1-9-3", "Acme-2-10-3", ""}) {
        CHECK_THAT(stat(other, "-e", "e").err, has_text("no event 'e'") && has_text("for another CPU"));
        CHECK_THAT(stat(other, "-M", "m").err, has_text("for another CPU"));
    }
}

TEST_CASE("import finds its tables from any folder near them, and names what is wrong") {
    const SmallTables tables;
    tables.write("new/a.json", "[]");
    const Scratch output;
    const auto import = [&](const Words& arguments) {
        return run(Words{"env", "PERF_CPUID=Acme-1-2", built("perfcore"), "import", "-o", output.root()} +
                   arguments)
            .output();
    };
    for (const char* folder : {"..", ".", "arch/", "arch/x86"})
        CHECK_THAT(import({tables.root() / folder}), has_text("old.toml"));
    CHECK_THAT(import({tables.root() / "arch/x86/new"}), has_text("new.toml"));
    CHECK_THAT(import({tables.root(), "-m", "neww"}), has_text("Did you mean 'new'"));
    CHECK_THAT(import({output.root()}), has_text("no mapfile.csv"));
    CHECK_THAT(import({output.root() / "absent"}), has_text("Cannot read"));
    CHECK_THAT(import({}), has_text("Give perf's folder"));

    const std::string before = contents(output.root() / "events.d/new.toml");
    for (const char* text : {"[{]", "{}", "[1]"}) {
        tables.write("new/a.json", text);
        CHECK_THAT(import({tables.root(), "-m", "new"}), has_text("a.json' is not"));
    }
    CHECK(contents(output.root() / "events.d/new.toml") == before);
}

TEST_CASE("A mistake in a table of events stops --check, and not the daemon") {
    Connected rig({"generic"});
    rig.folder().write("events.d/1.toml", "[[table]]\nevents.good.terms = 'event=1'\n");
    const auto [text, why] = GENERATE(table<std::string, std::string>({
        {"[[table]]\nevents.'a b'.terms = 'event=1'\n", "2.toml:2: key 'a b'"},
        {"[[table]]\nevents.a.terms = 'event='\n", "needs a value"},
        {"cpuid = ['(']\n", "not a regular expression"},
        {"[[tables]]\n", "'table'"},
    }));
    rig.folder().write("events.d/2.toml", text);
    CHECK(rig.open_outcome("good") == "ok");
    CHECK_THAT(try_open(rig, "a"), has_text("--check"));
    const Finished checked =
        run_perfcored({"--emulate", "generic", "--config", rig.folder().root(), "--check"});
    CHECK(checked.status != 0);
    CHECK_THAT(checked.err, has_text(why));
}

TEST_CASE("A daemon that has listed a Xeon's names is small again once it is idle") {
    NEEDS_PERF_TABLES()
    Connected rig({"grace-cpu", "", true, {"env", "PERF_CPUID=GenuineIntel-6-8F-8", "LIBPFM_FORCE_PMU=spr"}});
    import_into(rig.folder().root(), "sapphirerapids");
    const auto resident_kib = [&] {
        const std::string status = contents(fmt::format("/proc/{}/status", rig.pid()));
        return std::stoul(status.substr(status.find("VmRSS:") + 6));
    };
    const std::size_t fresh = resident_kib();
    CHECK(rig.call("list")["pmus"][0]["events"].size() > 400);
    const std::size_t loaded = resident_kib();
    rig.advance(2s);
    const std::size_t idle = resident_kib();
    fmt::print("The daemon takes {} KiB, {} KiB with the names, and then {} KiB.\n", fresh, loaded, idle);
    if (!is_sanitized) CHECK(std::max(fresh, idle) < 12UL * 1024);
    CHECK(rig.open_outcome("INST_RETIRED:ANY_P") == "ok");
}

}  // namespace perfcore::testing

// Imported metrics on emulated rates, beside values that were worked out from perf's formulas.

#include "tests/support/fake_sysfs.hpp"
#include "tests/support/perf_tables.hpp"
#include "tests/support/scraper.hpp"

namespace perfcore::testing {
namespace {

class MetricRig : public Connected {
public:
    using Connected::Connected;

    void set_rates(const std::map<std::string, double>& rates) {
        for (const auto& [event, rate] : rates) set_rate(event, rate);
    }
    void define(const std::string& metrics) const { folder().write("metrics.d/mine.toml", metrics); }
    Words with_metrics() const { return {"--metrics", folder().root() / "metrics.d"}; }

    /// The rows that have a metric, by its name and any socket or CPU.
    std::map<std::string, Json> stat(const Words& options, Duration time = 1200ms) const {
        std::map<std::string, Json> rows;
        for (const std::string& line :
             lines_of(ManualStat(*this, Words{"-j"} + options, with_metrics()).interrupt_after(time).err)) {
            if (!line.starts_with('{')) continue;
            const Json row = Json::parse(line);
            const std::string unit = row["metric-unit"];
            if (!unit.empty() && unit != "(null)")
                rows[unit.substr(unit.rfind(' ') + 1) + row.value("socket", "") + row.value("cpu", "")] = row;
        }
        return rows;
    }
};

double value_in(const Json& row) { return row.at("metric-value").get<double>(); }

/// The sum of the events 1 to `count`, each in thousands a second.
std::string sum_metric(int count, const std::string& combine) {
    std::string text = "[[metric]]\nname = 'many'\ncombine = '" + combine + "'\n";
    std::string formula = "0";
    for (int n = 1; n <= count; ++n) {
        text += fmt::format("events.e{0} = 'emu_cpu/event={0}/'\n", 100 + n);
        formula += fmt::format(" + e{}", 100 + n);
    }
    return text + "formula = '(" + formula + ") / seconds / 1000'\n";
}

}  // namespace

TEST_CASE("TopdownL1 of a Neoverse V2 is what Arm's formulas give") {
    NEEDS_PERF_TABLES()
    // The first revisions of the N2 count a cycle's worth of slots too many.
    const auto [cpuid, extra] = GENERATE(
        table<std::string, double>({{"", 0}, {"0x00000000410fd490", 1e9}, {"0x00000000410fd493", 0}}));
    MetricRig rig({"grace-cpu", "", true, {"env", "PERF_CPUID=" + cpuid}});
    import_into(rig.folder().root(), "neoverse-n2-v2");
    rig.set_rates({{"cpu_cycles", 1e9},
                   {"stall_slot", 4e9 + extra},
                   {"stall_slot_frontend", 1e9 + extra},
                   {"stall_slot_backend", 3e9},
                   {"op_retired", 3e9},
                   {"op_spec", 4e9},
                   {"br_mis_pred", 1e7}});
    const auto rows = rig.stat({"-M", "TopdownL1"});
    REQUIRE(rows.size() == 4);
    CHECK(value_in(rows.at("frontend_bound")) == Approx(100 * ((1.0 / 8) - 0.01)));      // 11.5
    CHECK(value_in(rows.at("backend_bound")) == Approx(100 * ((3.0 / 8) - 0.03)));       // 34.5
    CHECK(value_in(rows.at("retiring")) == Approx(100 * 0.75 * 0.5));                    // 37.5
    CHECK(value_in(rows.at("bad_speculation")) == Approx(100 * ((0.25 * 0.5) + 0.04)));  // 16.5
}

TEST_CASE("TopdownL1 of a Sapphire Rapids is what Intel's formulas give, from one group") {
    NEEDS_PERF_TABLES()
    MetricRig rig(
        {"generic", "emulator.models.cpu.counters = 12\n", true, {"env", "PERF_CPUID=GenuineIntel-6-8F-8"}});
    import_into(rig.folder().root(), "sapphirerapids");
    rig.folder().write("events.d/as-in-sysfs.toml", R"([[table]]
        events.slots.terms = "umask=0x04"
        events.topdown-retiring.terms = "umask=0x80"
        events.topdown-bad-spec.terms = "umask=0x81"
        events.topdown-fe-bound.terms = "umask=0x82"
        events.topdown-be-bound.terms = "umask=0x83"
        events.topdown-heavy-ops.terms = "umask=0x84"
        events.topdown-br-mispredict.terms = "umask=0x85"
        events.topdown-fetch-lat.terms = "umask=0x86"
        events.topdown-mem-bound.terms = "umask=0x87")");
    rig.set_rates({{"slots", 4e9},
                   {"topdown-retiring", 1.2e9},
                   {"topdown-bad-spec", 0.4e9},
                   {"topdown-fe-bound", 0.8e9},
                   {"topdown-be-bound", 1.6e9},
                   {"int_misc.uop_dropping", 0.1e9}});
    const auto rows = rig.stat({"-M", "TopdownL1"});
    for (const auto& [name, percent] : {std::pair("tma_retiring", 30.0),
                                        {"tma_backend_bound", 40},
                                        {"tma_frontend_bound", 17.5},
                                        {"tma_bad_speculation", 12.5}}) {
        CHECK(value_in(rows.at(name)) == Approx(percent));
        CHECK(rows.at(name).at("pcnt-running") == 100);
    }
    CHECK(rig.stats("emu_cpu")["adds"] == 2 * 6);

    const auto level_2 = rig.stat({"-M", "TopdownL2"});
    CHECK(level_2.size() == 8);
    CHECK(rig.stats("emu_cpu")["adds"] == 2 * (6 + 10));
    CHECK_THAT(contents(rig.folder().root() / "metrics.d/sapphirerapids.toml"),
               has_text("unconfirmed = \"As in perf, the umask of cpu/RS.EMPTY,umask=1/"));
}

TEST_CASE("A metric that does not fit takes turns in several groups, and has a margin") {
    MetricRig rig({"generic", "[[policy]]\npmu = 'emu_cpu'\nmux = 'spread'\n"});
    rig.define(sum_metric(14, GENERATE("total", "sum")));
    for (int n = 1; n <= 14; ++n) rig.set_rate(fmt::format("emu_cpu/event={}/", 100 + n), 1000 * n);
    const Json steady = rig.stat({"-M", "many"}, 12s).at("many");
    CHECK(value_in(steady) == Approx(2 * 105).epsilon(0.01));
    CHECK(steady.at("pcnt-running") < 100);

    // The first event is idle in every other 10 ms.
    ManualStat running(rig, {"-j", "-M", "many"}, rig.with_metrics());
    for (int step = 0; step < 200; ++step) {
        rig.set_rate("emu_cpu/event=101/", step % 2 == 0 ? 0 : 202'000);
        rig.advance(10ms);
    }
    const Json varying = Json::parse(rows_in(running.interrupt_after(0s).err).at(0).at(0));
    CHECK(varying.at("metric-margin") > 1);
    CHECK(varying.at("metric-margin") < 100);
    CHECK(value_in(varying) == Approx(2 * 205).margin(varying.at("metric-margin").get<double>()));
    CHECK_THAT(ManualStat(rig, {"-M", "many"}, rig.with_metrics()).interrupt_after(2s).err,
               has_text("many (+- ") && has_text("take turns in several groups"));
}

TEST_CASE("A metric's groups leave a counter to the NMI watchdog") {
    const bool is_known = GENERATE(true, false);
    MetricRig rig({"generic", is_known ? "[emulator]\nconstants.nmi_watchdog = 1\n" : ""});
    rig.define(sum_metric(6, "total"));
    for (const int cpu : {0, 1}) rig.open("cycles:D", {{"cpu", cpu}});
    CHECK(rig.stat({"-M", "many"}).at("many").contains("metric-reason") == !is_known);
}

TEST_CASE("A total adds up several PMUs, and counts the sockets and PMUs of its row") {
    MetricRig rig({"grace-cpu"});
    rig.define(R"toml(
        [[metric]]
        name = "per.socket"
        events.beats = "cmem_rd_data"
        formula = "beats / source_count(beats) * #num_packages / seconds"
        combine = "total"
        [[metric]]
        name = "mixed"
        metrics.beats = "per.socket"
        events.instructions = "instructions"
        events.absent = "no_such_event"
        formula = "#has_pmem || has_event(absent) ? absent : beats / (instructions / seconds / #num_cpus_online)"
        scale = 100
        combine = "total")toml");
    rig.set_rates({{"nvidia_scf_pmu_0/cmem_rd_data/", 1000},
                   {"nvidia_scf_pmu_1/cmem_rd_data/", 3000},
                   {"instructions", 500}});
    const auto whole = rig.stat({"-M", "per.socket,mixed"}, 2s);
    CHECK(value_in(whole.at("per.socket")) == 4000);
    CHECK(value_in(whole.at("mixed")) == 800);
    const auto sockets = rig.stat({"--per-socket", "-M", "mixed"}, 2s);
    CHECK(value_in(sockets.at("mixedS0")) == 200);
    CHECK(value_in(sockets.at("mixedS1")) == 600);
    CHECK_THAT(rig.stat({"-A", "-M", "mixed"}).at("mixed0").at("metric-reason"), has_text("--per-socket"));

    CHECK(value_in(rig.stat({"--per-node", "-M", "per.socket"}, 2s).at("per.socket")) == 3000);

    const RunningExporter exporter(
        rig.perfcore(rig.with_metrics() + Words{"export", "-M", "mixed,per.socket"}));
    exporter.await("perfcore_up", 1);
    rig.advance(2s);
    exporter.await("perfcore_metric_mixed", 800);
    exporter.await("perfcore_metric_per_socket", 4000);
}

TEST_CASE(
    "An event that cannot be opened spoils only the metrics that need it, and -C narrows a count of CPUs") {
    MetricRig rig({"generic"});
    rig.define(
        "[[metric]]\nname = 'big'\nevents = { a = 'cycles', b = 'r10000' }\nformula = 'a + b'\ncombine = "
        "'total'\n"
        "[[metric]]\nname = 'small'\nevents.a = 'cycles'\nformula = 'a / #num_cpus_online'\ncombine = "
        "'total'\n");
    rig.set_rate("cycles", 1000);
    for (const char* target : {"-a", "-C0"}) {
        const auto rows = rig.stat({target, "-M", "big,small"}, 1s);
        CHECK(rows.at("big").contains("metric-reason"));
        CHECK(value_in(rows.at("small")) == 1000);
    }
}

TEST_CASE("--metric-only names the PMUs of columns that would have one name") {
    MetricRig rig({"thunderx2"});
    const auto definition = [](const char* pmu) {
        return fmt::format(
            "[[metric]]\nname = 'm'\npmu = '{0}'\nevents.a = '{0}/event=13/'\nformula = 'a'\ncombine = "
            "'total'\n",
            pmu);
    };
    rig.define(definition("uncore_l3c") + definition("uncore_dmc"));
    const auto rows = rows_in(
        ManualStat(rig, {"-x;", "--metric-only", "-M", "m"}, rig.with_metrics()).interrupt_after(1s).err);
    CHECK(rows.at(0) == Words{"m [uncore_l3c]", "m [uncore_dmc]", ""});
}

TEST_CASE("A metric with a question mark is one for each chip") {
    MetricRig rig({"generic", "[emulator]\nconstants.num_chips = 2\n"});
    rig.define(
        "[[metric]]\nname = 'link'\nevents.a = 'emu_cpu/event=1,umask=?/'\nformula = 'a'\ninstances = "
        "'#num_chips'\ncombine = 'total'\n");
    rig.set_rates({{"r1", 10}, {"r101", 20}});
    const auto rows = rig.stat({"-M", "link"}, 1s);
    CHECK(value_in(rows.at("link_0")) == 20);
    CHECK(value_in(rows.at("link_1")) == 40);
}

TEST_CASE("The SCF of grace-cpu runs seven events as one group") {
    const TestDaemon daemon({"grace-cpu"});
    const auto rows = rows_in(stat_for(daemon,
                                       {"-x;", "-e",
                                        "{cmem_rd_data,cmem_wr_total_bytes,cmem_rd_outstanding,cmem_rd_"
                                        "access,scf_cache,scf_cache_refill,cmem_wr_access}"},
                                       1s));
    REQUIRE(rows.size() == 7);
    for (const Words& row : rows) CHECK(row.at(4) == "100.00");
}

TEST_CASE("Intel's topdown events get the leader that Linux insists on") {
    NEEDS_ROOT()
    const FakeSysfs sysfs;
    sysfs.add_pmu("cpu", 902,
                  {{"format/event", "config:0-7"},
                   {"format/umask", "config:8-15"},
                   {"events/slots", "event=0x00,umask=0x4"},
                   {"events/topdown-retiring", "event=0x00,umask=0x80"},
                   {"events/topdown-be-bound", "event=0x00,umask=0x83"}});
    Connected rig(
        {.launcher = sysfs.launcher() + Words{"env", "LD_PRELOAD=" + built("libtest-hybrid-kernel.so")}});
    NEEDS_KERNEL(rig)
    CHECK(rig.open_outcome("topdown-retiring") == "EINVAL");
    const auto [events, rows] =
        GENERATE(table<std::string, std::size_t>({{"topdown-retiring", 1},
                                                  {"topdown-retiring,r1,topdown-be-bound,slots", 4},
                                                  {"{r1,topdown-retiring},{topdown-be-bound,slots}", 4},
                                                  {"topdown-retiring:u,topdown-be-bound", 2}}));
    for (const Words& target : {Words{}, Words{"-a"}}) {
        const auto counted = stat_rows(rig, target + Words{"-e", events, "true"});
        REQUIRE(counted.size() == rows);
        for (const Words& row : counted) CHECK(std::stod(row.at(0)) > 10);
    }
}

}  // namespace perfcore::testing

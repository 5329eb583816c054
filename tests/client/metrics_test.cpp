// The metrics library, on the PMUs that the host backend finds in a sysfs like Linux's.

#include <chrono>

#include "client/metrics/evaluation.hpp"
#include "tests/support/host_rig.hpp"

namespace perfcore::testing {
namespace {

using Files = FakeSysfs::Files;

metrics::Catalog catalog_with(const std::string& text) {
    const Scratch scratch;
    return metrics::Catalog({scratch.write("mine.toml", text)}, scratch.root() / "absent");
}

std::string metric_text(const std::string& formula, const std::string& more = "") {
    return fmt::format(
        "[[metric]]\nname = \"m\"\nevents = {{ a = \"cs\", b = \"faults\" }}\nformula = \"{}\"\ncombine = "
        "\"sum\"\n{}\n",
        formula, more);
}

/// Resolves as the daemon does, with the catalogs of the host backend.
class KernelPmus {
public:
    FakeSysfs sysfs;

    std::vector<metrics::Instance> bind(const std::string& name, const std::string& file = "") {
        const Discovered host(kernel_, clock_, sysfs.sys(), sysfs.proc());
        return metrics::bind_metric(catalog_with(file).select({name}).at(0),
                                    [&](const std::string& event) { return matches_of(event, host); });
    }

private:
    static std::vector<proto::Match> matches_of(const std::string& event, const Discovered& host) {
        std::vector<events::NamedCatalog> catalogs;
        catalogs.reserve(host.found.pmus.size());
        for (const auto& pmu : host.found.pmus)
            catalogs.push_back({pmu->info().name, &pmu->catalog(), pmu->is_cpu_pmu()});
        std::vector<proto::Match> matches;
        try {
            for (const auto& found : events::resolve(event, catalogs)) {
                const PmuInfo& info = host.found.pmus[found.pmu]->info();
                auto& match = matches.emplace_back(proto::Match{.pmu = info.name,
                                                                .event = found.spelling,
                                                                .unit = found.unit,
                                                                .scale = found.scale,
                                                                .uncore = info.uncore});
                for (const Cpu cpu : info.cpus) {
                    match.cpus.push_back(static_cast<int>(cpu));
                    match.sockets.push_back(host.machine.socket_of(cpu));
                }
            }
        } catch (const Refusal& refusal) {
            throw client::Error(refusal.code(), refusal.what());
        }
        return matches;
    }

    ManualClock clock_;
    FakeKernel kernel_{clock_};
};

Files memory_controller(const std::string& read, const std::string& write, const std::string& unit = "MiB") {
    Files files{{"cpumask", "0,2"}, {"format/event", "config:0-7"}};
    for (const std::string& name : {read, write}) {
        files["events/" + name] = name == read ? "event=1" : "event=2";
        files["events/" + name + ".unit"] = unit;
        files["events/" + name + ".scale"] = "6.103515625e-5";
    }
    return files;
}

Files with_events(const std::vector<std::string>& names) {
    Files files{{"cpumask", "0"}, {"format/event", "config:0-32"}};
    for (const std::string& name : names) files["events/" + name] = fmt::format("event={}", files.size());
    return files;
}

/// Each instance counted this much in each of two seconds.
metrics::Result result_of(const std::vector<metrics::Instance>& instances,
                          const std::vector<std::vector<std::uint64_t>>& raw) {
    REQUIRE(instances.size() == raw.size());
    std::vector<metrics::Sample> samples;
    for (std::size_t i = 0; i < raw.size(); ++i) {
        metrics::Sample& sample =
            samples.emplace_back(metrics::Sample{.duration = 2s, .missing = instances[i].unavailable});
        for (std::size_t term = 0; term < instances[i].events.size(); ++term)
            sample.terms.push_back(2 * static_cast<double>(raw[i].at(term)) *
                                   instances[i].events[term].front().scale);
    }
    return metrics::evaluate(*instances.front().definition, samples);
}

double value_of(const std::vector<metrics::Instance>& instances,
                const std::vector<std::vector<std::uint64_t>>& raw) {
    const auto result = result_of(instances, raw);
    CAPTURE(result.reason);
    CHECK(result.value);
    return result.value.value_or(-1);
}

constexpr std::uint64_t giga = 1'000'000'000;

TEST_CASE("on Linux's ThunderX2 PMUs, bandwidths add up and hit rates are weighted") {
    KernelPmus kernel;
    kernel.sysfs.add_thunderx2();
    const auto bandwidth = kernel.bind("memory_bandwidth");
    CHECK(value_of(bandwidth, {{giga}, {giga / 2}}) == Approx(96));
    CHECK(bandwidth.at(1).pmu == "uncore_dmc_1");
    CHECK(bandwidth.at(1).socket == 1);
    CHECK(bandwidth.at(1).cpus == std::vector{2});
    CHECK(value_of(kernel.bind("L3_Hit_Rate"), {{90, 100}, {30, 300}}) == Approx(30));
}

TEST_CASE("Linux's Intel memory controllers count in MiB, on each socket") {
    const auto [pmu, read, write] = GENERATE(table<std::string, std::string, std::string>(
        {{"uncore_imc", "data_reads", "data_writes"},
         {"uncore_imc_0", "cas_count_read", "cas_count_write"},
         {"uncore_imc_free_running_0", "data_read", "data_write"}}));
    KernelPmus kernel;
    kernel.sysfs.add_pmu(pmu, 20, memory_controller(read, write));
    CHECK(value_of(kernel.bind("memory_bandwidth"), {{giga, giga}, {giga, 0}}) == Approx(192));

    kernel.sysfs.add_pmu(pmu, 20, memory_controller(read, write, "KiB"));
    for (const auto& instance : kernel.bind("memory_bandwidth")) CHECK(instance.events.empty());
}

TEST_CASE("Granite Rapids' half channels and AMD's memory controllers give a bandwidth") {
    KernelPmus intel;
    intel.sysfs.add_pmu("uncore_imc_0", 20, memory_controller("cas_count_read_sch0", "cas_count_write_sch0"));
    intel.sysfs.add_pmu("uncore_imc_0", 20, memory_controller("cas_count_read_sch1", "cas_count_write_sch1"));
    CHECK(value_of(intel.bind("memory_bandwidth"), {{giga, giga, giga, 0}, {0, 0, 0, giga}}) == Approx(256));
    CHECK(value_of(intel.bind("memory_write_bandwidth"), {{giga, giga}, {0, 0}}) == Approx(128));

    KernelPmus amd;
    for (const std::uint32_t n : {0U, 1U})
        amd.sysfs.add_pmu(
            fmt::format("amd_umc_{}", n), 20 + n,
            {{"cpumask", "0"}, {"format/event", "config:0-7"}, {"format/rdwrmask", "config:8-9"}});
    CHECK(value_of(amd.bind("memory_bandwidth"), {{giga}, {giga / 2}}) == Approx(96));
    CHECK(amd.bind("memory_write_bandwidth").at(1).events.at(0).at(0).event ==
          "amd_umc_1/event=0xa,rdwrmask=2/");
}

TEST_CASE("an Intel server's other PMUs are not taken for a client's") {
    KernelPmus kernel;
    kernel.sysfs.add_pmu("uncore_imc_0", 20, memory_controller("cas_count_read", "cas_count_write"));
    kernel.sysfs.add_pmu("uncore_imc_free_running_0", 21, memory_controller("read", "write"));
    CHECK(kernel.bind("memory_bandwidth").size() == 2);

    Files box{{"cpumask", "0"},
              {"format/event", "config:0-7"},
              {"format/umask", "config:8-15"},
              {"format/thresh", "config:24-31"}};
    kernel.sysfs.add_pmu("uncore_cbox_0", 22, box);
    CHECK_THAT(kernel.bind("l3_hit_rate").at(0).unavailable, has_text("cmask"));
    kernel.sysfs.add_pmu("uncore_cbox_0", 22, {{"format/cmask", "config:24-28"}});
    CHECK(value_of(kernel.bind("l3_hit_rate"), {{100, 25}}) == Approx(75));
}

TEST_CASE("Grace's latency over two sockets is neither doubled nor halved") {
    KernelPmus kernel;
    const Files scf = with_events(
        {"cmem_rd_data", "cmem_wr_total_bytes", "cmem_rd_outstanding", "cmem_rd_access", "cycles"});
    kernel.sysfs.add_pmu("nvidia_scf_pmu_0", 20, scf);
    kernel.sysfs.add_pmu("nvidia_scf_pmu_1", 21, scf);
    CHECK(value_of(kernel.bind("memory_read_latency"), {{200, 1, 2 * giga}, {1200, 3, 2 * giga}}) ==
          Approx(175));
    CHECK(value_of(kernel.bind("memory_bandwidth"), {{giga, giga}, {0, giga}}) == Approx(34));
    CHECK_THAT(kernel.bind("l3_hit_rate").at(0).unavailable, has_text("scf_cache"));
}

TEST_CASE("each CXL device gets the formula that it can count, and one that has none spoils the total") {
    KernelPmus kernel;
    kernel.sysfs.add_pmu("cxl_pmu_mem0.0", 20, with_events({"ddr_casrd", "s2m_drs_memdata"}));
    kernel.sysfs.add_pmu("cxl_pmu_mem1.0", 21, with_events({"ddr_casrd"}));
    kernel.sysfs.add_pmu("cxl_pmu_mem2.0", 22, with_events({"clock_ticks"}));
    auto instances = kernel.bind("memory_read_bandwidth");
    std::ranges::sort(instances, {}, &metrics::Instance::pmu);
    REQUIRE(instances.size() == 3);
    CHECK(instances[0].events.at(0).at(0).event == "cxl_pmu_mem0.0/s2m_drs_memdata/");
    CHECK(instances[1].events.at(0).at(0).event == "cxl_pmu_mem1.0/ddr_casrd/");
    CHECK(value_of({instances[1]}, {{giga}}) == Approx(64));
    CHECK_FALSE(instances[0].definition->unconfirmed.empty());
    const auto total = result_of({instances[0], instances[2]}, {{giga}, {}});
    CHECK_FALSE(total.value);
    CHECK_THAT(total.reason, has_text("cxl_pmu_mem2.0"));
}

TEST_CASE("IPC needs a CPU's PMU, which software events can join") {
    KernelPmus kernel;
    CHECK_THAT(kernel.bind("ipc").at(0).unavailable, has_text("instructions"));
    CHECK_THAT(kernel.bind("memory_read_latency").at(0).unavailable, has_text("no PMU nvidia_scf_pmu"));

    kernel.sysfs.add_pmu("cpu", 4);
    kernel.sysfs.add_thunderx2();
    const auto ipc = kernel.bind("ipc");
    CHECK(ipc.at(1).cpus == std::vector{2, 3});
    CHECK(value_of(ipc, {{30, 10}, {30, 30}}) == Approx(1.5));

    const auto beside = [&](const std::string& event) {
        std::string text = metric_text("a / b");
        return kernel.bind("m", text.replace(text.find("faults"), 6, event)).at(0);
    };
    CHECK(beside("cycles").events.size() == 2);
    CHECK(beside("cycles").pmu == "cpu");
    CHECK_THAT(beside("read_hit").unavailable, has_text("one group"));
}

TEST_CASE("a sample that is missing makes a metric unavailable") {
    const auto instance = KernelPmus().bind("m", metric_text("(a + b) / seconds")).at(0);
    const auto result = [&](const std::vector<metrics::Sample>& samples) {
        return metrics::evaluate(*instance.definition, samples);
    };
    const metrics::Sample good{{7, 7}, 1s};
    CHECK(result({good}).value == 14);
    CHECK(result({{{1, 1}, 500ms}}).value == 4);
    CHECK_FALSE(result({good, {.missing = "Mux is off."}}).value);
    CHECK(result({good, {.missing = "Mux is off."}}).reason == "Mux is off.");
    CHECK_FALSE(result({}).value);
}

TEST_CASE("a division by zero gives no value, wherever it hides") {
    const auto result = [](const std::string& formula) {
        const auto metric = catalog_with(metric_text(formula)).select({"m"}).at(0);
        return metrics::evaluate(*metric.definitions.at(0), std::vector<metrics::Sample>{{{5, 0}, 1s}});
    };
    for (const char* formula : {"a / b", "b / b * a", "1 / (a / b)", "min(a / b, 100)", "a / b > 1"}) {
        CHECK_FALSE(result(formula).value);
        CHECK_THAT(result(formula).reason, has_text("divides by zero") && has_text("faults counted 0"));
    }
    CHECK(result("b / a").value == 0);
    CHECK(result("b == 0 ? 3 : a / b").value == 3);
}

TEST_CASE("a branch that the machine rules out needs no events, and one that is not taken may fail") {
    const auto prepared = [](const std::string& formula) {
        const std::string others =
            "metrics.ratio = 'r'\n[[metric]]\nname = 'r'\nevents = { x = 'cs', y = 'faults' }\nformula = 'x "
            "/ y'\ncombine = 'sum'";
        const metrics::Facts facts{.constants = {{"#smt_on", 1}, {"#has_pmem", 0}}};
        return catalog_with(metric_text(formula, others)).select({"m"}, facts).at(0).definitions.at(0);
    };
    const auto events_of = [&](const std::string& formula) {
        std::string events;
        for (const auto definition = prepared(formula); const metrics::Term& term : definition->terms)
            events += term.event + ' ';
        return events;
    };
    CHECK(events_of("#smt_on ? a : b + ratio") == "cs ");
    CHECK(events_of("#has_pmem ? a > 0 ? ratio : 1 : b") == "faults ");
    CHECK(events_of("min(#has_pmem > 0 ? ratio : #smt_on < 1 ? a : 2, b)") == "faults ");
    CHECK(events_of("(a > 0 ? (#smt_on ? 1 : b) : (#smt_on ? 2 : ratio))") == "cs ");
    CHECK_THAT(prepared("#smt_on ? 0 : a + b + ratio")->unavailable, has_text("no event to count"));
    CHECK_THAT(prepared("#slots * a + b + ratio")->unavailable, has_text("#slots"));

    const std::vector<metrics::Sample> no_faults{{{5, 0}, 1s}};
    CHECK(metrics::evaluate(*prepared("b > 0 ? ratio : a"), no_faults).value == 5);
    for (const char* formula : {"max(ratio, a) + b", "(ratio > 1) + a + b", "d_ratio(ratio, a) + b"})
        CHECK_FALSE(metrics::evaluate(*prepared(formula), no_faults).value);
    CHECK_THAT(refusal_of([] { catalog_with(metric_text("a + b + c", "metrics.c = 'm'")).select({"m"}); }),
               has_text("uses itself"));
}

TEST_CASE("a metric's margin is what its terms' margins can do to it") {
    const auto metric = catalog_with(metric_text("a / b")).select({"m"}).at(0);
    const auto margin = [&](std::vector<std::optional<double>> margins) {
        return metrics::evaluate(
                   *metric.definitions.at(0),
                   std::vector<metrics::Sample>{{.terms = {100, 10}, .margins = std::move(margins)}})
            .margin;
    };
    CHECK(margin({0, 0}) == 0);
    CHECK(margin({10, 2}) == 1 + 2.5);
    CHECK_FALSE(margin({std::nullopt, 0}));
    CHECK_FALSE(margin({0, 10}));  // The divisor could be zero.
}

TEST_CASE("a mistake in a metrics file is refused with its line") {
    const auto changed = [](const std::string& from, const std::string& to) {
        std::string text = metric_text("a / b");
        return text.replace(text.find(from), from.size(), to);
    };
    const auto [text, line, words] = GENERATE_COPY(table<std::string, int, std::string>({
        {metric_text("a / (b"), 4, "not a formula"},
        {metric_text(""), 4, "not a formula"},
        {metric_text("a / b / second"), 4, "Did you mean 'seconds'"},
        {metric_text("a = b"), 4, "cannot assign"},
        {metric_text("0,5 * a / b"), 4, "comma"},
        {metric_text("a + b" + std::string(5000, ' ')), 4, "4096"},
        {metric_text("a"), 3, "does not use"},
        {metric_text("a / b / #smt"), 4, "'#smt' is neither"},
        {metric_text("a / b * has_event(c)"), 4, "a key of 'events'"},
        {metric_text("a / b", "metrics.a = 'ipc'"), 6, "choose another"},
        {metric_text("a / b", "units = \"%\""), 6, "'unit'"},
        {metric_text("a / b", "unit = \"a,b\""), 6, "commas"},
        {metric_text("a / b", "about = \"a\\nb\""), 6, "one line"},
        {metric_text("a / b", "pmu = \"a b\""), 6, "a b"},
        {metric_text("a / b", "about ="), 6, "TOML"},
        {changed("\"m\"", "\"a b\""), 2, "not a name"},
        {changed("sum", "add"), 5, "average"},
        {changed("combine = \"sum\"", ""), 1, "'combine' is missing"},
        {changed("\"cs\"", "\"cs,cs\""), 3, "one event"},
        {changed("\"cs\"", "\"duration_time\""), 3, "'seconds'"},
        {changed("a = ", "max = "), 3, "choose another"},
        {changed("[[metric]]", "[metric]"), 1, "double brackets"},
    }));
    CHECK_THAT(refusal_of([&text = text] { catalog_with(text); }),
               has_text(fmt::format("mine.toml:{}:", line)) && has_text(words));
}

TEST_CASE("later files replace a metric on the same PMUs, however they were saved") {
    const auto file = [](const std::string& unit) {
        return "\xEF\xBB\xBF[[metric]]\r\nname = \"IPC\"\r\nevents.a = \"cs\"\r\nformula = \"\"\"\r\n2 "
               "*\r\na\"\"\"\r\n"
               "combine = \"sum\"\r\nunit = \"" +
               unit + "\"\r\n";
    };
    const Scratch scratch;
    scratch.write("d/1.toml", file("first"));
    scratch.write("d/2.toml", file("second"));
    scratch.write("d/.hidden.toml", "junk");
    scratch.write("d/3.toml.dpkg-old", "junk");
    const auto unit_with = [&](const std::vector<std::string>& files) {
        const auto ipc = metrics::Catalog(files, scratch.root() / "d").select({"ipc"}).at(0);
        CHECK(ipc.definitions.size() == 1);
        return ipc.definitions.back()->unit;
    };
    CHECK(unit_with({}) == "second");
    CHECK(unit_with({scratch.write("own.toml", file("own"))}) == "own");
    CHECK_THAT(refusal_of([&] { unit_with({"/no/such.toml"}); }), has_text("Cannot read '/no/such.toml'"));
}

TEST_CASE("metrics are selected by names and globs, each once") {
    const auto catalog = catalog_with("");
    CHECK(catalog.select({"ipc, memory_*_bandwidth", "IPC"}).size() == 3);
    CHECK_THAT(refusal_of([&] { catalog.select({"memory_bandwith"}); }), has_text("'memory_bandwidth'"));
    CHECK_THAT(refusal_of([&] { catalog.select({"ipc,"}); }), has_text("no metric ''"));
}

}  // namespace
}  // namespace perfcore::testing

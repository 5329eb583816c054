// perfcore export against the real daemon, on the manual clock.

#include <regex>

#include <fmt/ranges.h>

#include "tests/support/manual.hpp"
#include "tests/support/needs.hpp"
#include "tests/support/other_users.hpp"
#include "tests/support/scraper.hpp"

namespace perfcore::testing {
namespace {

std::string on_l3c(const std::string& event, const std::string& more = "") {
    return fmt::format(R"({{event="{}",pmu="uncore_l3c_0",socket="0"{}}})", event, more);
}

/// Moves the clock on by the default interval, and waits until the exporter has taken that reading.
Samples tick(Wire& wire, const RunningExporter& exporter, const std::string& labels) {
    const std::string clock = "perfcore_event_enabled_seconds_total" + labels;
    const double before = exporter.scrape().at(clock);
    wire.advance(1s);
    return exporter.await(clock, before + 1);
}

TEST_CASE("export labels by PMU and socket, in base units, and serves a repeated event once") {
    Connected rig({"sandybridge-ep"});
    rig.set_rate("uncore_imc_0/cas_count_read/", 1e6);
    const RunningExporter exporter(
        rig.perfcore({"export", "-e", "uncore_imc/cas_count_read/,cpu-clock,cpu-clock,cycles", "-e",
                      R"(uncore_imc_1/event=1,name='a"b\ä'/)"}));
    const std::string clock = R"({event="cpu-clock",pmu="software",socket="1"})";
    CHECK_FALSE(exporter.await("perfcore_up", 1).contains("perfcore_event_seconds_total" + clock));

    const Samples samples = tick(rig, exporter, clock);
    CHECK(samples.at("perfcore_event_seconds_total" + clock) == Approx(4));
    for (const int socket : {0, 1}) {
        const auto labels =
            fmt::format(R"({{event="cas_count_read",pmu="uncore_imc_0",socket="{}"}})", socket);
        CHECK(samples.at("perfcore_event_bytes_total" + labels) == Approx(64e6));
    }
    CHECK(samples.contains(R"(perfcore_events_total{event="a\"b\\ä",pmu="uncore_imc_1",socket="0"})"));
    CHECK(samples.at(R"(perfcore_event_state{event="cycles",state="unavailable"})") == 1);
    CHECK_THAT(exporter.process.err(), has_text("'cycles' is unavailable. No PMU"));
}

TEST_CASE("export serves the daemon's findings for as long as they hold") {
    TestDaemon daemon({"thunderx2", "[[policy]]\npmu = 'uncore_dmc_1'\nwrite_limit = false\n", false});
    const RunningExporter exporter(daemon.perfcore({"export", "-e", "cpu-clock", "-I", "100"}));
    const std::string removed =
        R"(perfcore_finding{kind="erratum_protection",level="problem",subject="uncore_dmc_1"})";
    exporter.await(removed, 1);
    REQUIRE(daemon.reload(""));
    REQUIRE_FALSE(daemon.reload("nonsense"));
    CHECK_FALSE(
        exporter.await(R"(perfcore_finding{kind="refused_reload",level="problem"})", 1).contains(removed));
}

TEST_CASE("exported totals never fall under multiplexing, and have no bias") {
    // Turns that are far shorter than a reading's interval, and turns that are longer.
    const std::string turn = GENERATE("20ms", "1700ms");
    Connected rig(
        {"generic",
         fmt::format("[[policy]]\npmu = \"emu_cpu\"\ncounters = 1\nmux_interval = \"{}\"\n", turn)});
    const RunningExporter exporter(
        rig.perfcore({"export", "-e", "emu_cpu/event=1/,emu_cpu/event=2/,emu_cpu/event=3/"}));
    exporter.await("perfcore_up", 1);
    const std::string labels = R"({event="event=1",pmu="emu_cpu",socket="0"})";

    // After the drop the daemon's own estimate of the whole falls, whenever this event gets a turn.
    double total = 0;
    Samples samples;
    for (int second = 0; second < 40; ++second) {
        rig.set_rate("emu_cpu/event=1/", second < 21 ? 1e6 : 0);
        samples = tick(rig, exporter, labels);
        CHECK(samples.at("perfcore_events_total" + labels) >= total);
        total = samples.at("perfcore_events_total" + labels);
        if (second == 19) CHECK(total == Approx(2 * 20e6).epsilon(1e-4));
    }
    CHECK(total == Approx(2 * 21e6).epsilon(turn == "20ms" ? 1e-4 : 0.15));
    CHECK(samples.at("perfcore_event_covered_seconds_total" + labels) == Approx(40));
    CHECK(samples.at("perfcore_event_running_seconds_total" + labels) == Approx(40.0 / 3).epsilon(0.05));

    const Json before = rig.stats("emu_cpu");
    for (int scrape = 0; scrape < 20; ++scrape)
        CHECK(exporter.scrape().at("perfcore_events_total" + labels) == total);
    CHECK(rig.stats("emu_cpu") == before);
}

TEST_CASE("an exported event has no total while it waits or is in error, and comes back") {
    Connected rig({"thunderx2", "[[policy]]\npmu = \"uncore_l3c_0\"\ncounters = 1\n"});
    rig.set_rate("uncore_l3c_0/read_hit/", 16e3);
    const auto [event, label, state] = GENERATE(std::tuple("uncore_l3c_0/read_hit/", "read_hit", "waiting"),
                                                std::tuple("uncore_l3c_0/read_hit/D", "read_hit:D", "error"));
    const Handle rival = rig.open("uncore_l3c_0/inv_hit/D");
    RunningExporter exporter(rig.perfcore({"export", "-e", event}));
    exporter.await("perfcore_up", 1);

    rig.advance(1s);
    exporter.process.await("is not counted. ");
    const std::string total = "perfcore_events_total" + on_l3c(label);
    const Samples samples =
        exporter.await("perfcore_event_state" + on_l3c(label, fmt::format(R"(,state="{}")", state)), 1);
    CHECK_FALSE(samples.contains(total));
    CHECK(samples.at("perfcore_event_running_seconds_total" + on_l3c(label)) == 0);
    CHECK(samples.at(R"(perfcore_pmu_counters_used{pmu="uncore_l3c_0",socket="0"})") == 1);

    rig.close(rival);
    rig.advance(10s);
    wait_until([&] { return rig.call("status")["pmus"].dump().find("read_hit") != std::string::npos; },
               "the event to be enabled again");
    rig.advance(1s);
    exporter.process.await("is counted now");
    const double seconds = state == std::string("error") ? 1 : 11;
    CHECK(exporter.await("perfcore_event_covered_seconds_total" + on_l3c(label), seconds).at(total) ==
          16e3 * seconds);
}

TEST_CASE("export counts stale readings, and loses nothing to them") {
    Connected rig({"thunderx2"});
    rig.set_rate("uncore_ccpi2_0/data_pktsent/", 1000);
    const RunningExporter exporter(rig.perfcore({"export", "-e", "uncore_ccpi2_0/data_pktsent/"}));
    exporter.await("perfcore_up", 1);
    const std::string labels = R"({event="data_pktsent",pmu="uncore_ccpi2_0",socket="0"})";
    tick(rig, exporter, labels);

    rig.advance(900ms);
    const Handle greedy = rig.open("uncore_ccpi2_0/req_pktsent/");
    for (int i = 0; i < 20; ++i) {
        rig.advance(1ms);
        rig.read(greedy);
    }
    rig.advance(80ms);
    const Samples stale = exporter.await(
        R"(perfcore_event_flagged_readings_total{event="data_pktsent",flag="stale",pmu="uncore_ccpi2_0",socket="0"})",
        1);
    CHECK(stale.at(R"(perfcore_pmu_write_budget_used_ratio{pmu="uncore_ccpi2_0",socket="0"})") == 1);
    rig.advance(1s);
    CHECK(exporter.await("perfcore_event_covered_seconds_total" + labels, 3)
              .at("perfcore_events_total" + labels) == 3000);
}

TEST_CASE("export flags only the reading that a fault touched, and has no total for a lost device") {
    Connected rig({"thunderx2"});
    const RunningExporter exporter(rig.perfcore({"export", "-e", "uncore_l3c_0/read_hit/"}));
    exporter.await("perfcore_up", 1);

    rig.call("emulator.fault", {{"kind", "suspend"}});
    for (int second = 0; second < 3; ++second) {
        CHECK(
            tick(rig, exporter, on_l3c("read_hit"))
                .at(R"(perfcore_event_flagged_readings_total{event="read_hit",flag="gap",pmu="uncore_l3c_0",socket="0"})") ==
            1);
    }
    rig.call("emulator.fault", {{"kind", "remove"}, {"pmu", "uncore_l3c_0"}});
    rig.advance(1s);
    const Samples samples =
        exporter.await("perfcore_event_state" + on_l3c("read_hit", R"(,state="error")"), 1);
    CHECK_FALSE(samples.contains("perfcore_events_total" + on_l3c("read_hit")));
    CHECK(samples.at("perfcore_up") == 1);
}

TEST_CASE("export follows CPUs that go and come") {
    Connected rig({"generic"});
    rig.set_rate("instructions", 1000);
    const RunningExporter exporter(rig.perfcore({"export", "-e", "instructions"}));
    exporter.await("perfcore_up", 1);
    const std::string labels = R"({event="instructions",pmu="emu_cpu",socket="0"})";

    for (const auto& [kind, total] : {std::pair("offline", 1000), std::pair("online", 3000)}) {
        const std::size_t seen = exporter.process.err().size();
        rig.call("emulator.fault", {{"kind", kind}, {"cpu", 1}});
        wait_until([&] { return exporter.process.err().find("Connected", seen) != std::string::npos; },
                   "new events");
        CHECK(tick(rig, exporter, labels).at("perfcore_events_total" + labels) == total);
    }
}

TEST_CASE("export runs unprivileged with the manual's grant, and says when it has none") {
    NEEDS_ROOT();
    Connected rig({"thunderx2"});
    const Words command = unprivileged_perfcore(rig) + Words{"export", "-e", "uncore_l3c_0/read_hit/"};
    const std::string grant =
        std::regex_replace(fmt::format("{}\n", fmt::join(examples_in("prometheus.md", "toml"), "\n")),
                           std::regex(R"("perfcore-export")"), "60001");
    const std::string too_little = std::regex_replace(grant, std::regex("kernel = true"), "");
    for (const auto& config : {std::string(), too_little}) {
        REQUIRE(rig.reload(config));
        const Finished refused = run(command + Words{"--listen", "127.0.0.1:0"});
        CHECK(refused.status == 255);
        CHECK_THAT(refused.err, has_text("[[access]]"));
    }

    REQUIRE(rig.reload(grant));
    const RunningExporter exporter(command);
    exporter.await("perfcore_up", 1);
    const std::string total = "perfcore_events_total" + on_l3c("read_hit");
    const double first = tick(rig, exporter, on_l3c("read_hit")).at(total);
    CHECK(first > 0);

    REQUIRE(rig.reload(too_little));
    rig.advance(1s);
    exporter.await("perfcore_up", 0);
    REQUIRE(rig.reload(grant));
    exporter.await("perfcore_up", 1);
    CHECK(tick(rig, exporter, on_l3c("read_hit")).at(total) == Approx(2 * first));
}

TEST_CASE("export computes metrics over its window, and gives none that lacks an input") {
    Connected rig({"thunderx2"});
    const auto own = rig.folder().write("own.toml", R"([[metric]]
name = "Evictions"
about = "Lines evicted"
unit = "KiB/s"
pmu = "uncore_l3c_0"
events = { evicted = "evict_request" }
formula = "evicted / 16 / seconds"
combine = "sum"
)");
    rig.set_rate("uncore_dmc_1/data_transfers/", 1e8);
    rig.set_rate("uncore_l3c_0/evict_request/", 16e3);
    const RunningExporter exporter(rig.perfcore(
        {"--metrics", own, "export", "-M", "memory_bandwidth,evictions,ipc", "--window", "2000"}));
    const std::string evictions =
        R"(perfcore_metric_evictions_bytes_per_second{pmu="uncore_l3c_0",socket="0"})";
    CHECK_FALSE(exporter.await("perfcore_up", 1).contains(evictions));

    const Samples samples = tick(rig, exporter, on_l3c("evict_request"));
    CHECK(samples.at(R"(perfcore_metric_memory_bandwidth_bytes_per_second{pmu="uncore_dmc_1",socket="1"})") ==
          Approx(6.4e9));
    CHECK(samples.at(evictions) == Approx(1024e3));
    CHECK(samples.at(R"(perfcore_formula_available{metric="ipc"})") == 0);
    CHECK_THAT(exporter.page(), !has_text("perfcore_metric_ipc"));
    CHECK_THAT(exporter.process.err(), has_text("ipc is unavailable. "));

    rig.set_rate("uncore_l3c_0/evict_request/", 48e3);
    CHECK(tick(rig, exporter, on_l3c("evict_request")).at(evictions) == Approx(2 * 1024e3));
    CHECK(tick(rig, exporter, on_l3c("evict_request")).at(evictions) == Approx(3 * 1024e3));
}

TEST_CASE(
    "an exported metric is doubtful while a flagged reading is in its window, and its terms have their "
    "names") {
    Connected rig({"thunderx2"});
    rig.set_rate("uncore_l3c_0/read_hit/", 1600);
    const auto own = rig.folder().write("own.toml",
                                        "[[metric]]\nname = 'm'\npmu = 'uncore_l3c_0'\nevents.a = "
                                        "'read_hit,name=hits'\nformula = 'a'\ncombine = 'sum'\n");
    const RunningExporter exporter(rig.perfcore({"--metrics", own, "export", "-Mm", "--window", "2000"}));
    exporter.await("perfcore_up", 1);
    const std::string doubtful = R"(perfcore_formula_doubtful{metric="m",pmu="uncore_l3c_0",socket="0"})";
    const Samples good = tick(rig, exporter, on_l3c("hits"));
    CHECK(good.at("perfcore_events_total" + on_l3c("hits")) == 1600);
    CHECK(good.at(doubtful) == 0);

    rig.call("emulator.fault", {{"kind", "suspend"}});
    for (const int expected : {1, 1, 0}) {
        const Samples samples = tick(rig, exporter, on_l3c("hits"));
        CHECK(samples.at(doubtful) == expected);
        CHECK(samples.contains(R"(perfcore_metric_m{pmu="uncore_l3c_0",socket="0"})"));
    }
}

TEST_CASE("export starts before the daemon, and its totals go on through a restart") {
    TestDaemon daemon({"thunderx2"});
    daemon.stop(SIGTERM);
    RunningExporter exporter(daemon.perfcore({"export", "-e", "uncore_l3c_0/read_hit/"}));
    exporter.process.await("Cannot connect");

    const std::string total = "perfcore_events_total" + on_l3c("read_hit");
    for (int start = 1; start <= 2; ++start) {
        CHECK(exporter.await("perfcore_up", 0).size() == 2);
        daemon.start();
        Wire wire = daemon.connect();
        wire.set_rate("uncore_l3c_0/read_hit/", 1600);
        exporter.await("perfcore_up", 1);
        const Samples samples = tick(wire, exporter, on_l3c("read_hit"));
        CHECK(samples.at(total) == 1600 * start);
        CHECK(samples.at("perfcore_daemon_restarts_total") == start - 1);
        CHECK(samples.at(R"(perfcore_pmu_writes_total{pmu="uncore_l3c_0",socket="0"})") == start);
        daemon.stop(SIGKILL);
    }

    // A daemon that comes back without the PMU ends nothing.
    const Process other({built("perfcored"), "--emulate", "generic", "--socket", daemon.socket()});
    CHECK_FALSE(exporter.await("perfcore_event_state" + on_l3c("read_hit", R"(,state="unavailable")"), 1)
                    .contains(total));
    CHECK(exporter.process.stop(SIGTERM).status == 0);
}

TEST_CASE("export's mistakes are errors that name the remedy") {
    const TestDaemon daemon({"thunderx2"});
    const auto failure = [&](const Words& options) {
        const Finished finished = run(daemon.perfcore(Words{"export", "--listen", "127.0.0.1:0"} + options));
        return fmt::format("status {} {}", finished.status, finished.err);
    };
    const RunningExporter first(daemon.perfcore({"export"}));
    CHECK_THAT(failure({"--listen", fmt::format("127.0.0.1:{}", first.port)}),
               has_text("status 255") && has_text("Address already in use") && has_text("--listen"));
    for (const char* address :
         {"17373", "127.0.0.1", "127.0.0.1:", "127.0.0.1:65536", "127.0.0.1:0,0", "::1:0", "[127.0.0.1]:0"})
        CHECK_THAT(failure({"--listen", address}), has_text("status 129") && has_text("not an IP address"));
    CHECK_THAT(failure({"-e", "uncore_l3c_0/read_hitt/"}),
               has_text("status 129") && has_text("'uncore_l3c_0/read_hit/'"));
    CHECK_THAT(failure({"-e", "{a,"}), has_text("status 129") && !has_text("Serving"));
    CHECK_THAT(failure({"-M", "memory_bandwith"}), has_text("status 129") && has_text("'memory_bandwidth'"));
    CHECK_THAT(failure({"-e", "uncore_l3c_0/read_hit/u"}),
               has_text("status 255") && has_text("cannot be counted"));
    CHECK_THAT(failure({"-e", "read_hit/name=x/,inv_hit/name=x/"}), has_text("its own name="));
    CHECK_THAT(failure({"-e", "read_hit/name='\xff'/"}), has_text("not UTF-8"));
    CHECK_THAT(failure({"--window", "2000000"}), has_text("1000 readings"));
}

TEST_CASE("the commands of docs/prometheus.md run") {
    const Words examples = examples_in("prometheus.md", "sh");
    REQUIRE_FALSE(examples.empty());
    for (const auto& example : examples) {
        RunningExporter exporter(
            {"env", our_programs_first, "sh", "-c", "exec " + example + R"( "$@")", "sh"});
        wait_until([&] { return exporter.page().find("\nperfcore_events_total") != std::string::npos; },
                   "a total");
        const std::string page = exporter.page();
        for (const auto& line : examples_in("prometheus.md", "text"))
            CHECK_THAT(page, has_text(line.substr(0, line.rfind(' '))));
        CHECK(exporter.process.stop(SIGINT).status == 0);
    }
}

}  // namespace
}  // namespace perfcore::testing

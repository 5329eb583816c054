// The exporter and config/prometheus/ before Prometheus itself.

#include <regex>
#include <thread>

#include <fmt/format.h>

#include "tests/support/manual.hpp"
#include "tests/support/needs.hpp"
#include "tests/support/scraper.hpp"

namespace perfcore::testing {
namespace {

const std::string shipped = PERFCORE_SOURCE_DIR "/config/prometheus/";

void require_success(const Words& command) {
    const Finished finished = run(command);
    INFO("Needs Debian's package prometheus. " << command.at(2) << ": " << finished.output());
    REQUIRE(finished.status == 0);
}

Words matches_in(const std::string& text, const std::string& pattern) {
    const std::regex expression(pattern);
    return {std::sregex_token_iterator(text.begin(), text.end(), expression, 1),
            std::sregex_token_iterator()};
}

/// The values of an instant query, by instance.
std::map<std::string, double> query(int port, const std::string& expression) {
    std::string path = "/api/v1/query?query=";
    for (const char c : expression) path += fmt::format("%{:02x}", static_cast<unsigned char>(c));
    const Json answer = Json::parse(http_get(port, path));
    std::map<std::string, double> values;
    for (const Json& each : answer.at("data").at("result"))
        values[each["metric"].value("instance", "")] = std::stod(each["value"][1].get<std::string>());
    return values;
}

TEST_CASE("promtool accepts the scrape config and the rules, and each alert can fire") {
    require_success({"promtool", "check", "config", shipped + "prometheus.yml"});
    require_success({"promtool", "test", "rules", shipped + "alerts_test.yml"});
    const Words alerts = matches_in(contents(shipped + "alerts.yml"), R"(- alert: (\w+))");
    CHECK(alerts.size() == 12);
    CHECK_THAT(matches_in(contents(shipped + "alerts_test.yml"), R"(- alertname: (\w+))"),
               Catch::Matchers::Equals(alerts));
    for (const auto& alert : alerts)
        CHECK_THAT(contents(PERFCORE_SOURCE_DIR "/docs/prometheus.md"), has_text(alert));
}

TEST_CASE("Prometheus scrapes two daemons, and rate() gives their emulated rates") {
    struct Machine {
        Machine(const DaemonSetup& setup, double per_second, const std::string& more_events)
            : daemon(setup), rate(per_second) {
            daemon.connect().set_rate("uncore_l3c_0/read_request/", rate);
            exporter.emplace(daemon.perfcore({"export", "-I", "100", "-M", "memory_bandwidth", "-e",
                                              "uncore_l3c_0/read_request/,cpu-clock" + more_events}));
        }
        std::string target() const { return fmt::format("127.0.0.1:{}", exporter->port); }

        TestDaemon daemon;
        double rate;
        std::optional<RunningExporter> exporter;
    };
    const std::string with_a_finding = "[[policy]]\npmu = 'uncore_ccpi2_1'\nwrite_limit = false\n";
    const Machine exact(real_time_thunderx2(), 40e6, "");
    const Machine multiplexed(
        real_time_thunderx2(contents(PERFCORE_SOURCE_DIR "/config/policies/thunderx2-spread.toml") +
                            with_a_finding),
        96e6, ",read_hit,inv_hit,inv_request,evict_request,writeback_request");

    const Scratch folder;
    std::string config = contents(shipped + "prometheus.yml");
    config = std::regex_replace(config, std::regex("scrape_interval: 15s"), "scrape_interval: 200ms");
    config = std::regex_replace(config, std::regex(R"("127.0.0.1:17373")"),
                                fmt::format(R"("{}", "{}")", exact.target(), multiplexed.target()));
    folder.write("alerts.yml", contents(shipped + "alerts.yml"));
    Process prometheus({"prometheus", "--config.file", folder.write("prometheus.yml", config),
                        "--storage.tsdb.path", folder.root() / "data", "--web.listen-address",
                        "127.0.0.1:0"});
    const int port = port_after(prometheus, R"(msg="Listening on" address=127.0.0.1:)");
    prometheus.await("Server is ready");

    // On a busy machine a scrape can be late for its timestamp, so the window is not always a true one.
    const std::string series = R"({event="read_request", pmu="uncore_l3c_0"})";
    std::map<std::string, double> rates;
    wait_until(
        [&] {
            std::this_thread::sleep_for(200ms);
            rates = query(port, "rate(perfcore_events_total" + series + "[4s])");
            return rates[exact.target()] == Approx(exact.rate).epsilon(0.02) &&
                   rates[multiplexed.target()] == Approx(multiplexed.rate).epsilon(0.02);
        },
        "rate() to come within 2% of both emulated rates");

    rates = query(
        port,
        fmt::format("rate(perfcore_events_total{0}[4s]) / rate(perfcore_event_covered_seconds_total{0}[4s])",
                    series));
    CHECK(rates.at(exact.target()) == Approx(exact.rate).epsilon(0.005));
    CHECK(rates.at(multiplexed.target()) == Approx(multiplexed.rate).epsilon(0.005));
    const auto shares = query(port, fmt::format("rate(perfcore_event_running_seconds_total{0}[4s]) / "
                                                "rate(perfcore_event_enabled_seconds_total{0}[4s])",
                                                series));
    CHECK(shares.at(exact.target()) == Approx(1));
    CHECK(shares.at(multiplexed.target()) < 0.9);

    const Words examples = examples_in("prometheus.md", "promql");
    CHECK_FALSE(examples.empty());
    for (const auto& example : examples) {
        CAPTURE(example);
        CHECK(query(port, example).size() == 2);
    }

    const std::string page = multiplexed.exporter->page();
    require_success({"sh", "-c", R"(promtool check metrics <"$0")", folder.write("page", page)});
    for (const auto& name : matches_in(contents(shipped + "alerts.yml"), R"((perfcore_\w+))"))
        CHECK_THAT(page, has_text("# TYPE " + name + ' '));
    for (const auto& name : matches_in(page, R"(# TYPE (perfcore_\w+))"))
        CHECK_THAT(contents(PERFCORE_SOURCE_DIR "/docs/prometheus.md"), has_text(name));
}

TEST_CASE("Prometheus answers every query of the dashboard, while cgroups come and go") {
    const std::string machine =
        contents(PERFCORE_SOURCE_DIR "/config/machines/thunderx2.toml") +
        "[emulator.models.cpu]\ntype = 'emu_cpu'\ncounters = 6\n"
        "[[device]]\ndriver = 'emu_cpu'\nbus = { type = 'emulator', model = 'cpu' }\n";
    Connected rig({machine, "", false});
    const RunningExporter exporter(rig.perfcore({"export", "-I", "100", "--window", "1000", "-M",
                                                 "memory_bandwidth,ipc", "--for-each-cgroup", "^pods/"}));
    const Scratch folder;
    const std::string config = fmt::format(
        "scrape_configs: [{{job_name: perfcore, scrape_interval: 200ms, static_configs: [{{targets: "
        "['127.0.0.1:{}']}}]}}]",
        exporter.port);
    Process prometheus({"prometheus", "--config.file", folder.write("prometheus.yml", config),
                        "--storage.tsdb.path", folder.root() / "data", "--web.listen-address",
                        "127.0.0.1:0"});
    const int port = port_after(prometheus, R"(msg="Listening on" address=127.0.0.1:)");
    prometheus.await("Server is ready");

    std::map<std::string, std::optional<double>> answers;
    const Json dashboard = Json::parse(contents(shipped + "dashboard.json"));
    for (const Json& panel : dashboard["panels"]) {
        for (const Json& target : panel["targets"]) {
            const std::string expression =
                std::regex_replace(target["expr"].get<std::string>(), std::regex(R"(\$instance)"), ".*");
            answers[std::regex_replace(expression, std::regex(R"(\$__rate_interval)"), "3s")];
        }
    }
    REQUIRE(answers.size() == 7);

    // Each pod lives for two rounds, and runs in the first.
    int pod = 0;
    wait_until(
        [&] {
            rig.call("emulator.cgroup", {{"pid", 1}, {"cgroup", fmt::format("pods/{}", ++pod)}});
            rig.run_task(1, 0);
            if (pod > 2) rig.call("emulator.remove_cgroup", {{"cgroup", fmt::format("pods/{}", pod - 2)}});
            std::this_thread::sleep_for(1s);
            for (auto& [expression, answer] : answers) {
                const auto values = query(port, expression);
                answer = values.empty() ? std::nullopt : std::optional(values.begin()->second);
            }
            return pod > 3 &&
                   std::ranges::all_of(answers, [](const auto& each) { return each.second.has_value(); });
        },
        "an answer to every query");
    for (const auto& [expression, answer] : answers) {
        if (has_text("instructions").match(expression)) CHECK(*answer == Approx(1.5).epsilon(0.02));
    }
    const std::string page = exporter.page();
    require_success({"sh", "-c", R"(promtool check metrics <"$0")", folder.write("page", page)});
    CHECK_THAT(page, has_text(R"(perfcore_metric_ipc{cgroup="/pods/)") && !has_text(R"(cgroup="/pods/1")"));
}

TEST_CASE("One late poll leaves Grace's bandwidth in doubt for a window, and no longer") {
    Connected rig({"grace"});
    const RunningExporter exporter(
        rig.perfcore({"export", "-I", "1000", "--window", "3000", "-M", "memory_bandwidth"}));
    const std::string doubtful =
        R"(perfcore_formula_doubtful{metric="memory_bandwidth",pmu="nvidia_scf_pmu_0",socket="0"})";
    const auto advance_until = [&](double value) {
        for (int seconds = 0; seconds < 10; ++seconds) {
            rig.advance(1s);
            std::this_thread::sleep_for(100ms);
            if (const Samples samples = exporter.scrape();
                samples.contains(doubtful) && samples.at(doubtful) == value)
                return true;
        }
        return false;
    };
    exporter.await("perfcore_up", 1);
    CHECK(advance_until(0));
    rig.call("emulator.fault", {{"kind", "stall"}, {"ns", 20'000'000'000}});
    exporter.await(doubtful, 1);
    CHECK(advance_until(0));
}

TEST_CASE("The exporter listens on IPv6, or writes a text file once") {
    const TestDaemon daemon(real_time_thunderx2());
    const std::string file = daemon.folder().root() / "perfcore.prom";
    const Words once =
        daemon.perfcore({"export", "-M", "memory_bandwidth", "-I", "100", "--window", "300", "--textfile"});
    CHECK(run(once + Words{file}).status == 0);
    require_success({"sh", "-c", R"(promtool check metrics <"$0")", file});
    CHECK_THAT(contents(file),
               has_text("perfcore_up 1") && has_text("\nperfcore_metric_memory_bandwidth_bytes_per_second{"));
    CHECK_THAT(run(once + Words{file + "/x/y"}).err, has_text("Cannot write"));

    Process exporter(daemon.perfcore({"export", "--listen", "[::1]:0"}));
    wait_until([&] { return exporter.has_ended() || has_text("Connected").match(exporter.err()); },
               "the exporter");
    NEEDS(!has_text("Cannot listen").match(exporter.err()), "IPv6 on the loopback interface.")
    const int port = port_after(exporter, "Serving http://[::1]:");
    CHECK_THAT(run({"sh", "-c", R"(printf 'GET /metrics HTTP/1.0\r\n\r\n' | socat -t 60 - "TCP6:[::1]:$0")",
                    std::to_string(port)})
                   .out,
               has_text("perfcore_up"));
}

}  // namespace
}  // namespace perfcore::testing

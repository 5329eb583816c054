// The exporter and config/prometheus/ before Prometheus itself.

#include <regex>
#include <thread>

#include <fmt/format.h>

#include "tests/support/manual.hpp"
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

}  // namespace
}  // namespace perfcore::testing

// `perfcore stat -M` and `perfcore list metrics` on the emulated machines.

#include <algorithm>
#include <map>

#include "tests/support/manual.hpp"
#include "tests/support/needs.hpp"
#include "tests/support/other_users.hpp"

namespace perfcore::testing {
namespace {

/// The rows of -j that carry a metric.
std::vector<Json> metric_rows(const TestDaemon& daemon, const Words& options, const Words& before = {}) {
    std::vector<Json> rows;
    const auto stat = ManualStat(daemon, Words{"-j"} + options, before).interrupt_after(2s);
    for (const std::string& line : split(stat.err, '\n')) {
        if (!line.starts_with('{')) continue;
        const Json row = Json::parse(line);
        const auto unit = row.at("metric-unit").get<std::string>();
        if (!unit.empty() && unit != "(null)") rows.push_back(row);
    }
    return rows;
}

double metric_value(const Json& row) { return row.at("metric-value").get<double>(); }

TEST_CASE("each shipped metric follows the rates of its machine") {
    using Rates = std::map<std::string, double>;
    const auto [machine, rates, expected] = GENERATE(table<std::string, Rates, Rates>({
        {"thunderx2",
         Rates{{"data_transfers", 3e8},
               {"read_txns", 2e8},
               {"write_txns", 1e8},
               {"read_hit", 4e6},
               {"read_request", 16e6}},
         Rates{{"memory_bandwidth", 38.4},
               {"memory_read_bandwidth", 25.6},
               {"memory_write_bandwidth", 12.8},
               {"l3_hit_rate", 25}}},
        {"grace",
         Rates{{"cmem_rd_data", 1e8},
               {"cmem_wr_total_bytes", 1e9},
               {"cmem_rd_access", 1e6},
               {"cmem_rd_outstanding", 3e8},
               {"nvidia_scf_pmu/cycles/", 2e9},
               {"scf_cache", 1e6},
               {"scf_cache_refill", 1e5}},
         Rates{{"memory_bandwidth", 8.4},
               {"memory_read_bandwidth", 6.4},
               {"memory_write_bandwidth", 2},
               {"memory_read_latency", 150},
               {"l3_hit_rate", 90}}},
        {"skylake",
         Rates{{"data_reads", 2e8},
               {"data_writes", 1e8},
               {"UNC_CBO_CACHE_LOOKUP.ANY_MESI", 1e6},
               {"UNC_CBO_CACHE_LOOKUP.ANY_I", 2e5}},
         Rates{{"memory_bandwidth", 19.2},
               {"memory_read_bandwidth", 12.8},
               {"memory_write_bandwidth", 6.4},
               {"l3_hit_rate", 80}}},
        {"sandybridge-ep", Rates{{"cas_count_read", 2e7}, {"cas_count_write", 1e7}},
         Rates{{"memory_bandwidth", 15.36},
               {"memory_read_bandwidth", 10.24},
               {"memory_write_bandwidth", 5.12}}},
        {"cxl", Rates{{"ddr_casrd", 2e8}, {"ddr_caswr", 1e8}},
         Rates{{"memory_bandwidth", 19.2}, {"memory_read_bandwidth", 12.8}, {"memory_write_bandwidth", 6.4}}},
        {"generic", Rates{{"instructions", 3e9}, {"cycles", 2e9}}, Rates{{"ipc", 1.5}}},
    }));
    CAPTURE(machine);
    const TestDaemon daemon({machine});
    for (const auto& [event, per_second] : rates) {
        for (const auto& match : client::Client(daemon.socket()).resolve(event))
            set_rate(daemon, match.event, per_second);
    }

    // All at once, so that on Grace and CXL they take turns.
    const auto rows = metric_rows(daemon, {"-M", "*"});
    CHECK(rows.size() == 6);
    for (const Json& row : rows) {
        const std::string name = split(row.at("metric-unit").get<std::string>(), ' ').back();
        CAPTURE(name);
        if (expected.contains(name)) {
            CHECK(metric_value(row) == Approx(expected.at(name)).epsilon(1e-4));
            CHECK((row.at("pcnt-running").get<double>() < 100) == (machine == "grace" || machine == "cxl"));
        } else {
            CHECK(row.at("metric-value").get<std::string>() == "nan");
            CHECK(row.contains("metric-reason"));
        }
    }
}

TEST_CASE("a ratio is weighted over sockets, and divided as the rows are") {
    const TestDaemon daemon({"thunderx2", rotate_freely});
    set_rate(daemon, "uncore_l3c_0/read_hit/", 14400);
    set_rate(daemon, "uncore_l3c_0/read_request/", 16000);
    set_rate(daemon, "uncore_l3c_1/read_hit/", 4800);
    set_rate(daemon, "uncore_l3c_1/read_request/", 48000);
    CHECK(metric_value(metric_rows(daemon, {"-M", "l3_hit_rate"}).at(0)) == Approx(30));
    CHECK(metric_value(metric_rows(daemon, {"-M", "l3_hit_rate", "-C5-7"}).at(0)) == Approx(10));
    CHECK(metric_value(metric_rows(daemon, {"-M", "l3_hit_rate", "-I1000"}).at(1)) == Approx(30));
    for (const char* mode : {"-A", "--per-socket", "--no-merge"}) {
        const auto rows = metric_rows(daemon, {"-M", "l3_hit_rate", mode});
        REQUIRE(rows.size() == 2);
        CHECK(metric_value(rows[0]) == Approx(90));
        CHECK(metric_value(rows[1]) == Approx(10));
    }
}

TEST_CASE("a bandwidth is not summed over runs") {
    const TestDaemon daemon({"skylake", "", false});
    set_rate(daemon, "data_reads", 1e9);
    const auto rows = stat_rows(daemon, {"-r3", "-M", "memory_read_bandwidth", "sleep", "0.01"});
    CHECK(std::stod(rows.at(0).at(6)) == Approx(64).epsilon(0.2));
}

TEST_CASE("a metric that cannot be computed says why, and has no number") {
    const auto why = [](const TestDaemon& daemon, const Words& options) {
        const std::string err = stat_for(daemon, Words{"-x;"} + options + Words{"-M", "l3_hit_rate"}, 2s);
        const auto rows = rows_in(err);
        CHECK(Words{rows.at(rows.size() - 2).at(5), rows.at(rows.size() - 2).at(6)} ==
              Words{"", "%  l3_hit_rate"});
        return err.substr(err.find("# l3_hit_rate: unavailable: "));
    };
    const TestDaemon daemon({"thunderx2"});
    // One counter is left, and half a group does not take it.
    CHECK_THAT(why(daemon, {"-e", "inv_hit,inv_request,evict_request"}),
               has_text("not counted") && has_text("mux"));
    set_rate(daemon, "uncore_l3c_0/read_request/", 0);
    CHECK_THAT(why(daemon, {"-C0"}), has_text("divides by zero") && has_text("read_request counted 0"));
    CHECK_THAT(why(daemon, {"-C99"}), has_text("not supported") && has_text("CPUs 0-7"));
    CHECK_THAT(why(TestDaemon({"thunderx2", "[[policy]]\npmu = \"uncore_l3c_*\"\ncounters = 1\n"}), {}),
               has_text("read_request/ was not counted"));
}

TEST_CASE("a total that would leave out a PMU is unavailable, and --no-merge shows the rest") {
    const TestDaemon daemon({"thunderx2"});
    const Words file{"--metrics",
                     daemon.folder().write("m.toml",
                                           "[[metric]]\nname = 'm'\npmu = 'uncore_[ld]*_0'\nevents.a = "
                                           "'read_hit'\nformula = 'a'\ncombine = 'sum'\n")};
    const auto total = metric_rows(daemon, {"-Mm"}, file);
    REQUIRE(total.size() == 2);
    for (const Json& row : total)
        CHECK_THAT(row.at("metric-reason").get<std::string>(), has_text("uncore_dmc_0"));
    CHECK(metric_value(metric_rows(daemon, {"-Mm", "--no-merge"}, file).at(1)) > 0);
}

TEST_CASE("an unconfirmed formula is marked in every output") {
    const TestDaemon daemon({"cxl"});
    const auto output = [&](const std::string& style) {
        return stat_for(daemon, {style, "-M", "memory_bandwidth"}, 1s);
    };
    CHECK_THAT(output("-a"), has_text("GB/s  memory_bandwidth (unconfirmed)"));
    CHECK_THAT(output("-x,"), has_text("# memory_bandwidth: unconfirmed formula: It takes"));
    CHECK_THAT(output("-j"), has_text(R"("metric-unconfirmed" : "It takes)"));
    CHECK_THAT(run(daemon.perfcore({"list", "metrics", "READ"})).out,
               has_text("  unconfirmed  It takes") && has_text("  pmus         cxl_pmu_mem0.0") &&
                   has_text("  unavailable  This machine has no PMU nvidia_scf_pmu.") && !has_text("ipc"));
}

TEST_CASE("a metric carries the flags of its terms in every output") {
    const TestDaemon daemon({"thunderx2"});
    const auto output = [&](const std::string& style) {
        ManualStat stat(daemon, {style, "-M", "l3_hit_rate"});
        daemon.connect().call("emulator.fault", {{"kind", "suspend"}});
        return stat.interrupt_after(1s).err;
    };
    const std::string note =
        "l3_hit_rate: warning (gap): One of its counts is in doubt, so it may be wrong in either direction.";
    CHECK_THAT(output("-a"), has_text(note));
    CHECK_THAT(output("-x,"), has_text("# " + note));
    CHECK_THAT(output("-j"), has_text(R"("metric-flags" : ["gap"])"));
    CHECK_FALSE(metric_rows(daemon, {"-M", "l3_hit_rate"}).at(0).contains("metric-flags"));
}

TEST_CASE("an unprivileged user's system-wide stat falls back to user mode, and marks its metric") {
    NEEDS_ROOT();
    const TestDaemon daemon(
        real_time_thunderx2("[[access]]\nusers = [60001]\npmus = ['*']\nsystem_wide = true\n"));
    const std::string file =
        daemon.folder().write("m.toml",
                              "[[metric]]\nname = 'busy'\nevents.t = 'cpu-clock'\nformula = 't / 1000 / "
                              "seconds'\ncombine = 'sum'\n");
    std::filesystem::permissions(file, std::filesystem::perms::others_read,
                                 std::filesystem::perm_options::add);
    const Words unprivileged = unprivileged_perfcore(daemon);
    const auto stat =
        run(unprivileged + Words{"--metrics", file, "stat", "-a", "-x;", "-Mbusy", "sleep", "0.05"});
    INFO(stat.err);
    const Words row = rows_in(stat.err).at(0);
    CHECK(Words{row.at(2), row.at(6)} == Words{"cpu-clock:u", "busy:u"});
    CHECK(std::stod(row.at(5)) == Approx(8).epsilon(0.01));

    // An uncore PMU has no user mode, and the exporter's series must not change their meaning.
    for (const Words& words : {Words{"stat", "-a", "-e", "read_hit", "true"},
                               Words{"export", "--listen", "127.0.0.1:0", "-e", "cpu-clock"}}) {
        const auto refused = run(unprivileged + words);
        CHECK(refused.status == 255);
        CHECK_THAT(refused.err, has_text("kernel = true"));
    }
}

TEST_CASE("an unknown metric or a bad file keeps the command from running") {
    const TestDaemon daemon({"generic"});
    const auto unknown = run(daemon.perfcore({"stat", "-M", "ipx", "echo", "ran"}));
    CHECK(unknown.status == 129);
    CHECK_THAT(unknown.output(), has_text("Did you mean 'ipc'") && !has_text("ran"));
    const std::string file = daemon.folder().write("m.toml", "\n[[metrics]]\n");
    CHECK_THAT(run(daemon.perfcore({"--metrics", file, "stat", "-Mipc", "echo", "ran"})).output(),
               has_text("m.toml:2:") && !has_text("ran\n"));
}

TEST_CASE("the examples in docs/metrics.md run") {
    const std::string manual = contents(PERFCORE_SOURCE_DIR "/docs/metrics.md");
    const auto start = manual.find("```toml\n") + 8;
    const Scratch scratch;
    const std::string file =
        scratch.write("mine.toml", manual.substr(start, manual.find("```", start) - start));
    const Words examples = lines_in("metrics.md", {"perfcore --emulate "});
    for (const auto& line : examples) {
        Words words = split(built(line), ' ');
        std::ranges::replace(words, std::string("mine.toml"), file);
        const auto example = run(words);
        CHECK(example.status == 0);
        CHECK_THAT(example.output(), (has_text("GB/s") || has_text("%  ")) && !has_text("unavailable"));
    }
    CHECK(examples.size() == 3);
}

}  // namespace
}  // namespace perfcore::testing

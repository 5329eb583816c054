// `perfcore` on an emulated ThunderX2. On the manual clock its numbers are exact.

#include <fmt/ranges.h>
#include <nlohmann/json.hpp>

#include "perfcore/client.hpp"
#include "tests/support/manual.hpp"

namespace perfcore::testing {
namespace {

const std::string six_events =
    "uncore_l3c_0/read_request/,uncore_l3c_0/writeback_request/,uncore_l3c_0/inv_request/,"
    "uncore_l3c_0/evict_request/,uncore_l3c_0/inv_hit/,uncore_l3c_0/read_hit/";

TEST_CASE("six events on four counters run two thirds of the time and scale to the truth") {
    const TestDaemon daemon({"thunderx2", rotate_freely});
    for (const auto& event : split(six_events, ',')) set_rate(daemon, event, 16'000'000);
    const std::string list = GENERATE(as<std::string>{}, six_events, "{" + six_events + "}:W");

    const auto rows = rows_in(stat_for(daemon, {"-x;", "-e", list}, 6s));
    REQUIRE(rows.size() == 6);
    for (const auto& row : rows) {
        CHECK(std::stod(row.at(0)) == Approx(96e6).epsilon(0.01));
        CHECK(row.at(4) == "66.00");
    }
    CHECK_THAT(stat_for(daemon, {"-e", list}, 6s), has_text("'system wide'") && has_text("(66.67%)  +- ") &&
                                                       has_text("6.000000000 seconds time elapsed") &&
                                                       has_text("emulated"));
}

TEST_CASE("a withdrawn event is warned of once, however many PMUs count it") {
    const TestDaemon daemon({"grace"});
    const std::string err = stat_for(daemon, {"-x;", "-e", "ocu_prb_data"}, 1ms);
    const std::string warning = "# The vendor has withdrawn ocu_prb_data";
    CHECK_THAT(err, has_text(warning));
    CHECK(err.find(warning) == err.rfind(warning));
}

TEST_CASE("a private daemon rotates six events on the real clock") {
    const Scratch scratch;
    const auto file = scratch.root() / "counts";
    const auto stat = run(Words{built("perfcore"), "--config", scratch.write("c.toml", rotate_freely)} +
                          thunderx2 + Words{"stat", "-x;", "-o", file, "-e", six_events, "sleep", "1"});
    CHECK(stat.status == 0);
    CHECK_THAT(stat.err,
               has_text("# Starting a private perfcored") && has_text("# These counts are emulated"));
    CHECK(rows_in(stat.err).empty());
    CHECK(contents(file).starts_with("# started on "));

    const auto rows = rows_in(contents(file));
    REQUIRE(rows.size() == 6);
    double shares = 0;
    for (const auto& row : rows) {
        CHECK(std::stod(row.at(0)) > 0);
        CHECK(std::stod(row.at(4)) < 100);
        shares += std::stod(row.at(4));
    }
    CHECK(shares == Approx(400).epsilon(0.05));
}

TEST_CASE("with mux off the extra events are not counted, and say why") {
    const TestDaemon daemon({"thunderx2"});
    {
        ManualStat stat(daemon, {"-e", six_events});
        client::Client(daemon.socket()).call("emulator.advance", R"({"ns": 2000000000})");
        CHECK_THAT(run(daemon.perfcore({"status"})).out, has_text("uncore_l3c_0 (emulated)") &&
                                                             has_text("counter 3") &&
                                                             has_text("waiting     uncore_l3c_0/"));
        CHECK(nlohmann::json::parse(run(daemon.perfcore({"status", "--json"})).out).at("pmus").size() ==
              client::Client(daemon.socket()).list().size());
        CHECK_THAT(stat.interrupt_after({}).err, has_text("<not counted>      uncore_l3c_0/read_hit/") &&
                                                     has_text("(0.00%)") &&
                                                     has_text("read_hit/: not counted: ") && has_text("mux"));
    }
    const auto lines = rows_in(stat_for(daemon, {"-j", "-e", six_events}, 2s));
    REQUIRE(lines.size() == 6);
    const auto last = nlohmann::json::parse(fmt::format("{}", fmt::join(lines.back(), ";")));
    CHECK(last.at("counter-value").get<std::string>() == "<not counted>");
    CHECK_THAT(last.at("reason").get<std::string>(), has_text("mux"));
    CHECK_FALSE(nlohmann::json::parse(lines.front().at(0)).contains("reason"));
}

TEST_CASE("a stale final reading is retried, and flagged if it stays so") {
    // Starting the events nearly spends the window's writes, and reading CCPI2 costs more.
    const auto config =
        "[[policy]]\npmu = \"uncore_ccpi2_0\"\nwrite_limit = { writes = 5, per = \"200ms\" }\n";
    const Words options{"-x;", "-e", "uncore_ccpi2_0/req_pktsent/,uncore_ccpi2_0/data_pktsent/"};
    {
        const TestDaemon frozen({"thunderx2", config});
        CHECK_THAT(stat_for(frozen, options, 1ms), has_text("warning (stale)"));
    }
    const TestDaemon daemon(real_time_thunderx2(config));
    const auto stat = run(daemon.perfcore(Words{"stat"} + options + Words{"true"}));
    CHECK_THAT(stat.err, !has_text("stale"));
    CHECK(std::stod(rows_in(stat.err).at(0).at(0)) > 0);
}

TEST_CASE("the last interval waits out a window of a second, whatever the limits of other PMUs") {
    const TestDaemon daemon(real_time_thunderx2(
        "[[policy]]\npmu = 'uncore_ccpi2_0'\nwrite_limit = { writes = 5, per = '1s' }\n"
        "[[policy]]\npmu = 'uncore_dmc_0'\nwrite_limit = { writes = 16, per = '100s' }\n"));
    set_rate(daemon, "uncore_ccpi2_0/req_pktsent/", 1e6);
    const auto stat =
        run(daemon.perfcore({"stat", "-x;", "-I60000", "-e",
                             "uncore_ccpi2_0/req_pktsent/,uncore_ccpi2_0/data_pktsent/", "true"}));
    REQUIRE_THAT(stat.err, !has_text("stale") && !has_text("not counted"));
    const Words row = rows_in(stat.err).at(0);
    CHECK(std::stod(row.at(1)) == Approx(std::stod(row.at(4)) / 1000).epsilon(0.01));
}

TEST_CASE("eight CCPI2 events get a fresh final reading under the default write limit") {
    const TestDaemon daemon(real_time_thunderx2());
    Words words{"stat", "-x;"};
    for (int event = 1; event <= 8; ++event)
        words = words + Words{"-e", fmt::format("uncore_ccpi2_0/event={}/", event)};
    const auto stat = run(daemon.perfcore(words + Words{"sleep", "0.1"}));
    CHECK(rows_in(stat.err).size() == 8);
    CHECK_THAT(stat.err, !has_text("stale") && !has_text("not counted"));
}

TEST_CASE("a group that is too big is not counted") {
    const TestDaemon daemon({"thunderx2", rotate_freely});
    const auto rows = stat_rows(daemon, {"-e", "{" + six_events + "}", "true"});
    REQUIRE(rows.size() == 6);
    CHECK(rows[0][0] == "<not counted>");
    CHECK(rows[4][0] == "<not supported>");
}

TEST_CASE("sockets are summed under the label as typed, and each is counted once") {
    const TestDaemon daemon({"thunderx2", rotate_freely});
    set_rate(daemon, "uncore_l3c_0/read_hit/", 16000);
    set_rate(daemon, "uncore_l3c_1/read_hit/", 32000);
    const auto [cpus, total] = GENERATE(table<std::string, std::string>(
        {{"-a", "48000"}, {"-C0-255", "48000"}, {"-C0", "16000"}, {"-C1,2", "16000"}, {"-C3,5", "48000"}}));
    const Words options{cpus, "-x;", "-e",
                        "uncore_l3c/read_hit/,uncore_l3c_0/read_hit,name=mine/,duration_time"};
    const auto rows = rows_in(stat_for(daemon, options, 1s));
    REQUIRE(rows.size() == 3);
    CHECK(Words{rows[0][0], rows[0][2]} == Words{total, "uncore_l3c/read_hit/"});
    CHECK(Words{rows[1][0], rows[1][2]} == Words{"16000", "mine"});
    CHECK(rows[2][0] == "1000000000");
}

TEST_CASE("intervals do not drift, and end with a partial one") {
    const TestDaemon daemon({"thunderx2", rotate_freely});
    set_rate(daemon, "uncore_l3c_0/read_hit/", 16000);
    CHECK(rows_in(stat_for(daemon, {"-x;", "-I100", "-e", "uncore_l3c_0/read_hit/"}, 250ms)) ==
          rows_in("     0.100000000;1600;;uncore_l3c_0/read_hit/;100000000;100.00;;\n"
                  "     0.200000000;1600;;uncore_l3c_0/read_hit/;100000000;100.00;;\n"
                  "     0.250000000;800;;uncore_l3c_0/read_hit/;50000000;100.00;;\n"));
}

TEST_CASE("intervals come even when no event is open") {
    const TestDaemon daemon(real_time_thunderx2());
    Process stat(daemon.perfcore({"stat", "-x;", "-I10", "-e", "duration_time"}));
    CHECK_NOTHROW(wait_until([&] { return rows_in(stat.err()).size() >= 3; }, "three rows"));
    CHECK(stat.stop(SIGINT).status == -SIGINT);
}

TEST_CASE("the exit status is the command's, as a shell would report it") {
    const TestDaemon daemon(real_time_thunderx2());
    CHECK(run(daemon.perfcore({"stat", "sh", "-c", "exit 3"})).status == 3);

    const auto killed = run(daemon.perfcore({"stat", "sh", "-c", "kill -TERM $$"}));
    CHECK(killed.status == 128 + SIGTERM);
    CHECK_THAT(killed.err, has_text("sh: Terminated") && has_text("uncore_dmc_1/"));

    const auto missing = run(daemon.perfcore({"stat", "/no/such/program"}));
    CHECK(missing.status == 255);
    CHECK_THAT(missing.err, has_text("Cannot run '/no/such/program'") && !has_text("Performance"));
}

TEST_CASE("after a mistake or a fatal refusal the command is not run") {
    const TestDaemon daemon(real_time_thunderx2());
    const auto [options, status, text] = GENERATE(table<Words, int, std::string>({
        {Words{"-e", "uncore_l3c_0/read_hti/"}, 129, "'uncore_l3c_0/read_hit/'"},
        {Words{"-e", "uncore_l3c_0/event=1"}, 129, "/"},
        {Words{"-e", "{instructions,uncore_l3c_0/read_hit/}"}, 255, "leads a group"},
        {Words{"-o", "/no/such/folder/file"}, 255, "Cannot write"},
        {Words{"-o", "/dev/full"}, 255, "No space"},
    }));
    const auto stat = run(daemon.perfcore(Words{"stat"} + options + Words{"echo", "ran"}));
    CHECK(stat.status == status);
    CHECK_THAT(stat.err, has_text(text));
    CHECK(stat.out.empty());
}

TEST_CASE("--append keeps what the file held") {
    const TestDaemon daemon(real_time_thunderx2());
    const Scratch scratch;
    const auto file = scratch.write("counts", "old\n");
    run(daemon.perfcore({"stat", "-x;", "-o", file, "-e", "duration_time", "true"}));
    run(daemon.perfcore({"stat", "-x;", "-o", file, "--append", "-e", "duration_time", "true"}));
    const auto rows = rows_in(contents(file));
    REQUIRE(rows.size() == 2);
    CHECK(rows[0].at(2) == "duration_time");
}

TEST_CASE("a daemon that dies mid-count is an error") {
    TestDaemon daemon(real_time_thunderx2());
    Process stat(daemon.perfcore({"stat", "-I10"}));
    stat.await("uncore_l3c_0");
    daemon.stop(SIGKILL);
    const auto finished = stat.finish();
    CHECK(finished.status == 255);
    CHECK_THAT(finished.err, has_text("closed the connection"));
}

TEST_CASE("the examples in docs/perfcore.md run") {
    const Words examples = lines_in("perfcore.md", {"perfcore --emulate "});
    for (const auto& line : examples) {
        const auto example = run(split(built(line), ' '));
        CHECK(example.status == 0);
        CHECK_THAT(example.out + example.err, has_text("uncore_l3c_0"));
    }
    CHECK(examples.size() == 4);
}

}  // namespace
}  // namespace perfcore::testing

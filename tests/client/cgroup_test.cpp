// Real cgroups and threads, beside the real perf.

#include <set>
#include <span>

#include "tests/support/perfcore_runs.hpp"
#include "tests/support/real_cgroups.hpp"
#include "tests/support/scraper.hpp"

namespace perfcore::testing {
namespace {

const std::string kill_event = "syscalls:sys_enter_kill";

std::string kills(int times) { return fmt::format("for i in $(seq {}); do kill -0 $$; done", times); }

/// The count of each row, and its cgroup below the test's.
Words counts_by_cgroup(const Finished& stat) {
    Words counts;
    for (const Words& row : rows_in(stat.err)) {
        if (row.size() > 3)
            counts.push_back(row[0] + ' ' + row[3].substr(std::min(row[3].find('/'), row[3].size())));
    }
    return counts;
}

std::size_t descriptors_of(int pid) {
    return static_cast<std::size_t>(
        std::ranges::distance(std::filesystem::directory_iterator(fmt::format("/proc/{}/fd", pid))));
}

std::size_t anonymous_kib_of(int pid) {
    const std::string status = contents(fmt::format("/proc/{}/status", pid));
    return std::stoul(status.substr(status.find("RssAnon:") + 8));
}

}  // namespace

TEST_CASE_METHOD(RealCgroups, "Nested, short-lived and deleted cgroups count system calls as under perf") {
    if (!are_available()) return;
    const TestDaemon daemon({});
    const std::string script = running_in("/a", kills(3)) + running_in("/a/x", kills(20)) +
                               fmt::format("mkdir {}; ", folder("/a/brief")) +
                               running_in("/a/brief", kills(100)) + running_in("/gone", kills(500)) +
                               fmt::format("until rmdir {} {} 2>&-; do sleep 0.01; done; mkdir {}; ",
                                           folder("/a/brief"), folder("/gone"), folder("/gone")) +
                               running_in("/gone", kills(7)) + kills(1000);
    const std::string event = kill_event + ',';
    const Words options = GENERATE_REF(Words{"-e", kill_event, "--for-each-cgroup", '^' + name()},
                                       Words{"-e", event + event + event + event + kill_event, "-G",
                                             fmt::format("{0},{0}/a,{0}/a/x,{0}/gone,{0}/idle", name())});
    for (const Words& program : {Words{"perf"}, daemon.perfcore({})}) {
        for (const char* cgroup : {"/a/x", "/gone", "/idle"}) make(cgroup);
        CAPTURE(program, options);
        CHECK_THAT(
            counts_by_cgroup(run(program + Words{"stat", "-a", "-x;"} + options + Words{"sh", "-c", script})),
            Catch::Matchers::UnorderedEquals(
                Words{"630 ", "123 /a", "20 /a/x", "500 /gone", "<not counted> /idle"}));
    }
}

TEST_CASE_METHOD(RealCgroups,
                 "A real cgroup's events share, take turns, and let go of it when it is removed") {
    if (!are_available()) return;
    Connected rig({.config = "[[policy]]\npmu = 'software'\ncounters = 1\n"});
    rig.call("hello");
    const std::size_t before = descriptors_of(rig.pid());
    make("/a");
    const Json where{{"cgroup", name("/a")}, {"cpu", 0}};
    const Handles handles{rig.open("cpu-clock", where), rig.open("cpu-clock", where),
                          rig.open("cpu-clock:u", where)};
    run({"taskset", "-c", "0", "sh", "-c", running_in("/a", kills(200'000))});
    remove("/a");

    const Json counts = rig.read(handles);
    for (const Json& count : counts) {
        CAPTURE(count);
        CHECK(count["reason"] == "Its cgroup has been removed.");
        CHECK(count["time_running"].get<double>() / count["time_enabled"].get<double>() ==
              Approx(0.5).margin(0.25));
        CHECK(count["value"].get<double>() == Approx(count["time_running"].get<double>()).epsilon(0.05));
    }
    CHECK(counts[0]["value"] == counts[1]["value"]);
    CHECK(descriptors_of(rig.pid()) == before);
}

// In about half of these counts, Linux adds to the time_enabled of the empty cgroup.
TEST_CASE_METHOD(RealCgroups, "A cgroup that was running when an earlier count ended is not scaled up") {
    if (!are_available()) return;
    const TestDaemon daemon({});
    for (int attempt = 0; attempt < 4; ++attempt) {
        const std::string cgroup = fmt::format("/{}", attempt);
        make(cgroup);
        {
            const TestDaemon earlier({});
            std::ofstream(folder(cgroup) + "/cgroup.procs") << earlier.pid();
            run({"taskset", "-p", "1", std::to_string(earlier.pid())});
            REQUIRE(run(earlier.perfcore({"stat", "-a", "-e", "cs", "-G", name(cgroup), "true"})).status ==
                    0);
        }
        for (int count = 0; count < 2; ++count) {
            const Finished stat =
                run(daemon.perfcore({"stat", "-a", "-x;", "-e", "cs", "-G", name(cgroup), "sleep", "0.02"}));
            CHECK(rows_in(stat.err).at(0).at(5) == "100.00");
        }
    }
}

TEST_CASE("Threads count system calls as under perf, one by one or together") {
    const TestDaemon daemon({});
    NEEDS_KERNEL(daemon)
    const bool per_thread = GENERATE(true, false);
    for (const Words& program : {Words{"perf"}, daemon.perfcore({})}) {
        Process threads({built("test-workload"), "threads"});
        threads.await("ready");
        Words tids;
        for (const auto& task :
             std::filesystem::directory_iterator(fmt::format("/proc/{}/task", threads.pid()))) {
            if (task.path().filename() != std::to_string(threads.pid()))
                tids.push_back(task.path().filename());
        }
        // The command starts when the events have.
        const auto rows = rows_in(
            run(program +
                Words{"stat", "-x;", "-e", "syscalls:sys_enter_getppid", "-t",
                      tids.at(0) + ',' + tids.at(1)} +
                (per_thread ? Words{"--per-thread"} : Words{}) +
                Words{"sh", "-c",
                      R"(kill -USR1 $0; while [ $(ls /proc/$0/task | wc -l) -gt 1 ]; do sleep 0.01; done)",
                      std::to_string(threads.pid())})
                .err);
        std::set<std::string> counts;
        for (const Words& row : rows) {
            if (row.size() > 3) counts.insert(per_thread ? row[0] + ' ' + row[1] : row[0]);
        }
        CAPTURE(program);
        CHECK(counts == (per_thread ? std::set{"test-workload-" + tids[0] + " 1000",
                                               "test-workload-" + tids[1] + " 1000"}
                                    : std::set<std::string>{"2000"}));
    }
}

TEST_CASE_METHOD(RealCgroups, "A cgroup's name adds no field to a row, and one that is missing is named") {
    if (!are_available()) return;
    const TestDaemon daemon({});
    make("/a;b\"");
    const auto rows = stat_rows(daemon, {"-a", "-e", "cs", "--for-each-cgroup", '^' + name("/a"), "true"});
    CHECK(rows.at(0).at(3) == name("/a\\x3bb\\x22"));
    const Finished missing =
        run(daemon.perfcore({"stat", "-a", "-e", "cs", "-G", name("/none"), "echo", "ran"}));
    CHECK(missing.status == 129);
    CHECK_THAT(missing.output(), has_text("There is no cgroup") && !has_text("ran"));
}

TEST_CASE_METHOD(RealCgroups,
                 "The exporter follows real cgroups, and keeps a removed one's last count for a window") {
    if (!are_available()) return;
    const TestDaemon daemon({});
    const RunningExporter exporter(
        daemon.perfcore({"export", "-I", "100", "--window", "3000", "-e", kill_event, "--max-cgroups", "2",
                         "--for-each-cgroup", '^' + name("/")}));
    const std::string followed = R"(perfcore_cgroups{state="followed"})";
    exporter.await(followed, 0);
    make("/a");
    make("/b");
    exporter.await(followed, 2);
    make("/c");
    exporter.await(R"(perfcore_cgroups{state="left_out"})", 1);
    remove("/c");

    run({"sh", "-c", running_in("/a", kills(42))});
    remove("/a");
    const auto series = [&](const char* below) {
        return fmt::format(R"(perfcore_events_total{{cgroup="/{}",event="{}",pmu="tracepoint",socket="0"}})",
                           name(below), kill_event);
    };
    const Samples samples = exporter.await(followed, 1);
    CHECK(samples.at(series("/a")) == 42);
    CHECK(samples.at(series("/b")) == 0);
    wait_until([&] { return !exporter.scrape().contains(series("/a")); }, "the series to go");
}

TEST_CASE_METHOD(RealCgroups, "The exporter's memory and descriptors stay flat over 10,000 cgroups") {
    if (!are_available()) return;
    constexpr int at_once = 250;
    const TestDaemon daemon({});
    const RunningExporter exporter(daemon.perfcore(
        {"export", "-I", "100", "--window", "100", "-e", "cs", "--for-each-cgroup", '^' + name("/")}));
    const std::string followed = R"(perfcore_cgroups{state="followed"})";
    std::vector<std::array<std::size_t, 3>> sizes;
    for (int first = 0; first < (is_sanitized ? 2000 : 10'000); first += at_once) {
        for (int i = first; i < first + at_once; ++i) make(fmt::format("/{}", i));
        exporter.await(followed, at_once);
        for (int i = first; i < first + at_once; ++i) remove(fmt::format("/{}", i));
        exporter.await(followed, 0);
        sizes.push_back({anonymous_kib_of(exporter.process.pid()), descriptors_of(exporter.process.pid()),
                         descriptors_of(daemon.pid())});
    }
    const auto most = [&](std::size_t what, std::span<const std::array<std::size_t, 3>> rounds) {
        return std::ranges::max(rounds, {}, [&](const auto& round) { return round[what]; })[what];
    };
    const auto early = std::span(sizes).first(sizes.size() / 2);
    const auto late = std::span(sizes).last(sizes.size() / 4);
    CAPTURE(sizes);
    if (!is_sanitized)
        CHECK(most(0, late) <= most(0, early) + 2048);  // A sanitizer holds on to freed memory.
    CHECK(most(1, late) <= most(1, early) + 2);
    CHECK(most(2, late) <= most(2, early) + 2);
    CHECK(most(1, late) < 20);
}

}  // namespace perfcore::testing

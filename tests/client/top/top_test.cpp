// perfcore top on a real terminal: a tmux server of the test's own.

#include <algorithm>
#include <regex>
#include <thread>

#include <fmt/ranges.h>

#include "tests/support/manual.hpp"
#include "tests/support/needs.hpp"
#include "tests/support/other_users.hpp"
#include "tests/support/scraper.hpp"

namespace perfcore::testing {
namespace {

/// An 80x24 terminal in which a shell runs one command, and then reports on it.
class Tmux {
public:
    explicit Tmux(const std::string& command, const std::string& locale = "C.UTF-8")
        : server_({"tmux", "-D", "-S", socket(), "-f", folder_.write("conf", "set -g status off\n")}) {
        wait_until([&] { return ::access(socket().c_str(), F_OK) == 0 || server_.has_ended(); }, "tmux");
        const std::string script = fmt::format(
            "trap : INT; before=$(stty -g); {}; status=$?; [ $before = $(stty -g) ] && echo restored; "
            "echo status $status; read -r _",
            command);
        wait_until(
            [&] { return run(client() + Words{"show", "-g", "status"}).status == 0 || server_.has_ended(); },
            "tmux to listen");
        tell({"new-session", "-d", "-x", "80", "-y", "24", "env", "LC_ALL=" + locale, our_programs_first,
              "sh", "-c", script});
    }
    Tmux(const Tmux&) = delete;
    Tmux& operator=(const Tmux&) = delete;

    std::string tell(const Words& words) const {
        const Finished finished = run(client() + words);
        if (finished.status != 0) throw std::runtime_error("tmux failed. Is it installed? " + finished.err);
        return finished.out;
    }
    void press(const std::string& key) const { tell({"send-keys", key}); }
    void resize(int columns, int rows) const {
        tell({"resize-window", "-x", std::to_string(columns), "-y", std::to_string(rows)});
    }

    /// The first screen that has all of these patterns.
    std::string await(const Words& patterns) const {
        std::string screen;
        const auto shows = [&](const std::string& each) {
            return std::regex_search(screen, std::regex(each));
        };
        try {
            wait_until(
                [&] {
                    std::this_thread::sleep_for(20ms);
                    screen = tell({"capture-pane", "-p"});
                    return std::ranges::all_of(patterns, shows);
                },
                fmt::format("{}", fmt::join(patterns, " and ")));
        } catch (const std::runtime_error& error) {
            FAIL(error.what() << " in\n" << screen);
        }
        SUCCEED();
        return screen;
    }

private:
    std::string socket() const { return folder_.root() / "tmux"; }
    Words client() const { return {"tmux", "-N", "-u", "-S", socket()}; }

    Scratch folder_;
    Process server_;
};

std::string top_on(const TestDaemon& daemon, const std::string& options = "") {
    return fmt::format("perfcore --socket {} top -I 100 {}", daemon.socket(), options);
}

TEST_CASE("top carries on through takeovers") {
    Connected rig({"generic"});
    const Tmux tmux(top_on(rig, "-e cycles"));
    tmux.await({R"(cycles +\.\.\.)"});
    rig.set_rate("cycles", 7e6);  // on each of two CPUs
    for (int i = 0; i < 100; ++i) {
        rig.take_over();
        rig.advance(10ms);
    }
    tmux.await({R"(cycles +14\.0M/s +100%)"});
    tmux.press("q");
    tmux.await({"status 0"});
}

TEST_CASE("top shows rates at 80x24 and after a resize, and restores the terminal") {
    Connected rig({"thunderx2"});
    rig.set_rate("uncore_l3c_0/read_request/", 16e6);
    const Tmux tmux(top_on(rig,
                           "-e "
                           "uncore_l3c_0/read_request/,uncore_l3c_0/read_hit/,uncore_ccpi2/req_pktsent/"
                           ",uncore_ccpi2/data_pktsent/"));
    tmux.await({R"(uncore_l3c_0/read_request/ +\.\.\.)", "uncore_ccpi2_1 +2/8"});

    rig.advance(100ms);
    rig.set_rate("uncore_l3c_0/read_request/", 32e6);
    rig.advance(100ms);
    const std::string row = R"(uncore_l3c_0/read_request/ +32\.0M/s +100% +▄▇\n)";
    const std::string screen = tmux.await(
        {"^EMULATED", row, R"(uncore_l3c_0 +2/4 \[####\.{4}\] +0 +2/16 in 250ms \[#\.{7}\])", "q quit.*\n$"});
    CHECK(std::ranges::count(screen, '\n') == 24);

    tmux.resize(40, 8);
    tmux.await({"^EMULATED", R"(unc.*~.*st/ +32\.0M/s)", "q quit.*\n$"});
    tmux.resize(80, 8);
    tmux.await({"lines 1-6 of"});
    tmux.press("Down");
    tmux.await({"lines 2-7 of"});
    tmux.press("End");
    tmux.await({"These counts are emulated"});
    tmux.resize(2, 2);
    tmux.await({"^EM\nq\n$"});
    tmux.resize(120, 40);
    CHECK(std::ranges::count(tmux.await({row, "uncore_ccpi2_1 +2/8", "q quit.*\n$"}), '\n') == 40);

    tmux.press("c");
    tmux.await({"counter 0 +uncore_l3c_0/"});
    const auto [key, status] = GENERATE(std::pair("q", "status 0"), std::pair("C-c", "status 130"));
    tmux.press(key);
    CHECK_THAT(tmux.await({status, "restored"}), !has_text("EMULATED"));
    CHECK(tmux.tell({"display", "-p", "#{alternate_on} #{cursor_flag}"}) == "0 1\n");
}

TEST_CASE("top's default view is of metrics, and all of it and of its help fits 80x24") {
    Connected rig({GENERATE("grace-cpu", "grace", "thunderx2", "skylake", "sandybridge-ep")});
    const Tmux tmux(top_on(rig));
    tmux.await({R"(memory_bandwidth +\.\.\.)"});
    rig.advance(100ms);
    CHECK_THAT(tmux.await({R"(memory_bandwidth +\d+\.\d GB/s)", "These counts are emulated", "h help"}),
               !has_text("scroll"));
    tmux.press("?");
    CHECK_THAT(tmux.await({"KEYS", "shows each formula"}), !has_text("lines 1-"));
}

TEST_CASE("top -M shows metrics in units that suit them, and their events on request") {
    Connected rig({"grace-cpu"});
    for (const char* socket : {"0", "1"})
        rig.set_rate(fmt::format("nvidia_scf_pmu_{}/cmem_rd_data/", socket), 1e6);
    const Tmux tmux(top_on(rig, "-M ipc,memory_read_bandwidth"));
    tmux.await({R"(ipc +\.\.\.)"});
    rig.advance(100ms);
    CHECK_THAT(tmux.await({R"(ipc +1\.5 )", R"(memory_read_bandwidth +64\.0 MB/s)"}),
               !has_text("cmem_rd_data"));
    tmux.press("e");
    tmux.await({R"(cmem_rd_data/ +2\.00M/s +100%)"});
    Tmux(top_on(rig, "-M ipcc")).await({"Did you mean 'ipc'", "status 129"});
}

TEST_CASE("top says why an event is not counted, and outlives its daemon") {
    TestDaemon daemon({"thunderx2"});
    const Tmux tmux(top_on(daemon,
                           "-e '{uncore_dmc_0/cnt_cycles/,uncore_dmc_0/read_txns/,uncore_dmc_0/write_txns/,"
                           "uncore_dmc_0/data_transfers/},uncore_dmc_0/event=2/,cycles'"),
                    "C");
    for (int start = 0; start < 2; ++start) {
        tmux.await({R"(uncore_dmc_0 +4/4 \[#{8}\] +1 )"});
        daemon.connect().advance(100ms);
        tmux.await({R"(event=2/ +<not counted> +0% +\?\n  \w.*counter)",
                    "\ncycles +<not supported>.*\n  No PMU", "read_txns/ .* 100% +#\n"});
        daemon.stop(SIGKILL);
        CHECK_THAT(tmux.await({"^NO DAEMON", "Trying again"}), !has_text("read_txns"));
        daemon.start();
    }
}

TEST_CASE("top shows the share and margin of multiplexed events") {
    Connected rig({"generic", "[[policy]]\npmu = \"emu_cpu\"\ncounters = 1\n"});
    rig.set_rate("emu_cpu/event=1/", 1e6);
    const Tmux tmux(top_on(rig, "-I 400 -e emu_cpu/event=1/,emu_cpu/event=2/"));
    tmux.await({"emu_cpu +1/1"});
    rig.advance(400ms);
    tmux.await({R"(event=1/ +2\.00M/s +50% +0\.1%)"});
}

TEST_CASE("top's default events give way to another client, and spare the hardware") {
    Connected rig({"thunderx2", GENERATE(std::string(), rotate_freely)});
    const Tmux tmux(top_on(rig));
    tmux.await({"uncore_l3c_0 +2/4"});
    rig.advance(1s);
    CHECK(rig.stats("uncore_l3c_0")["writes"] == 2);

    Handles theirs;
    for (int event = 1; event <= 4; ++event)
        theirs.push_back(rig.open(fmt::format("uncore_l3c_0/event={}/", event)));
    tmux.await({"l3_hit_rate +<yielded>", "memory_bandwidth +81.9 GB/s"});
    rig.advance(1s);
    for (const Json& count : rig.read(theirs)) CHECK(count["time_running"] == count["time_enabled"]);
    CHECK(rig.inspect("uncore_l3c_0")["locked_up"] == false);
}

TEST_CASE("an unprivileged user's top counts what it may, and gives way to users that it cannot see") {
    NEEDS_ROOT();
    Connected rig(
        {"thunderx2",
         "[[access]]\nusers = [60001]\npmus = [\"uncore_l3c_0\"]\nsystem_wide = true\nkernel = true\n"});
    const Tmux tmux(fmt::format("{} top -I 100", fmt::join(unprivileged_perfcore(rig), " ")));
    CHECK_THAT(tmux.await({"uncore_l3c_0 +2/4", "60001 may not"}), !has_text("\nuncore_dmc"));
    for (int event = 1; event <= 3; ++event) rig.open(fmt::format("uncore_l3c_0/event={}/", event));
    tmux.await({"read_request/ +<yielded>", R"(uncore_l3c_0 +3/4 \S+ +0 )"});
}

TEST_CASE("top flags a late poll for one interval, and follows a CPU that goes") {
    Connected rig({"thunderx2"});
    const Tmux tmux(top_on(rig, "-e cpu-clock,uncore_l3c_0/read_hit/"));
    tmux.await({"uncore_l3c_0 +1/4"});
    rig.call("emulator.fault", {{"kind", "stall"}, {"ns", 2'000'000'000}});
    rig.advance(1ms);
    tmux.await({"read_hit/.*\n  late_poll: "});
    rig.advance(100ms);
    tmux.await({"read_hit/.*\n\n", R"(cpu-clock +8\.00 CPUs)"});

    rig.call("emulator.fault", {{"kind", "offline"}, {"cpu", 7}});
    tmux.await({R"(cpu-clock +\.\.\.)"});
    rig.advance(100ms);
    tmux.await({R"(cpu-clock +7\.00 CPUs)"});
}

TEST_CASE("top refuses what it cannot do, and leaves the terminal alone") {
    const TestDaemon daemon({"generic"});
    const Finished piped = run(daemon.perfcore({"top"}));
    CHECK(piped.status == 129);
    CHECK(piped.out.empty());
    CHECK_THAT(piped.err, has_text("perfcore stat -I"));
    CHECK_THAT(run(daemon.perfcore({"top", "-I", "5"})).err, has_text("from 100 to"));
    CHECK_THAT(run(daemon.perfcore({"top", "-e", "duration_time"})).err, has_text("Leave it out"));

    Tmux(top_on(daemon, "-e instrucions")).await({"instructions", "restored", "status 129"});
    Tmux("TERM=dumb " + top_on(daemon)).await({"Set TERM", "restored", "status 255"});
    Tmux(fmt::format("perfcore --socket {}.none top", daemon.socket()))
        .await({"Cannot connect", "status 255"});
}

TEST_CASE("the examples of docs/top.md run") {
    const Words examples = examples_in("top.md", "sh");
    REQUIRE_FALSE(examples.empty());
    for (const auto& example : examples) {
        const Tmux tmux(example);
        tmux.await({"^EMULATED", R"(\d GB/s|\d[kMG]/s +\d+%)"});
        tmux.press("q");
        tmux.await({"status 0"});
    }
}

TEST_CASE("top and export show events that rotate on 1,024 CPUs") {
    // A sanitized daemon would take minutes to open that many while it rotates them.
    Connected rig({generic_with_cpus(is_sanitized ? 64 : 1024),
                   "[[policy]]\npmu = \"emu_cpu\"\ncounters = 1\n", false});
    rig.set_rate("emu_cpu/event=1/", is_sanitized ? 16e6 : 1e6);
    const std::string events = "emu_cpu/event=1/,emu_cpu/event=2/";
    const Tmux tmux(top_on(rig, "-I 1000 -e " + events));
    tmux.await({R"(event=1/ +1\.02G/s)"});
    const RunningExporter exporter(rig.perfcore({"export", "-e", events}));
    wait_until([&] { return has_text(R"(covered_seconds_total{event="event=2")").match(exporter.page()); },
               "the series");
}

TEST_CASE("top shows a line for each cgroup, the busiest first, as they come and go") {
    Connected rig({"generic", "", false});
    rig.set_rate("instructions", 1e6);
    rig.call("emulator.cgroup", {{"cgroup", "pods/asleep"}});
    const Tmux tmux(top_on(rig, "-I 500 -e instructions --for-each-cgroup ^pods/"));
    tmux.await({"CGROUP +instructions\n/pods/asleep +0\n"});
    rig.call("emulator.cgroup", {{"cgroup", "pods/busy"}, {"pid", 1}});
    rig.run_task(1, 0);
    tmux.await({"/pods/busy +1.00M/s\n/pods/asleep"});
    rig.call("emulator.remove_cgroup", {{"cgroup", "pods/asleep"}});
    tmux.await({"/pods/busy +1.00M/s\n\n"});
    rig.set_rate("cycles", 2e6);
    Tmux(top_on(rig, "-I 500 -M ipc -G pods/busy")).await({"CGROUP +ipc\n/pods/busy +0.5\n"});
}

}  // namespace
}  // namespace perfcore::testing

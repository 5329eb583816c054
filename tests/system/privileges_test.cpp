#include <csignal>
#include <set>

#include <linux/capability.h>

#include "tests/support/catch.hpp"
#include "tests/support/needs.hpp"
#include "tests/support/test_daemon.hpp"

namespace perfcore::testing {
namespace {

namespace fs = std::filesystem;

/// The values that one line of /proc/PID/status has among the process's threads.
std::set<std::string> status_of(int pid, const std::string& key) {
    std::set<std::string> values;
    for (const auto& thread : fs::directory_iterator(fmt::format("/proc/{}/task", pid))) {
        for (const std::string& line : lines_of(contents(thread.path() / "status"))) {
            if (line.starts_with(key + ":\t")) values.insert(line.substr(key.size() + 2));
        }
    }
    return values;
}

std::set<std::string> only(std::uint64_t capabilities) { return {fmt::format("{:016x}", capabilities)}; }
constexpr std::uint64_t capability(int number) { return std::uint64_t{1} << number; }

bool can_test_as_root() {
    const std::uint64_t wanted = capability(CAP_PERFMON) | capability(CAP_SYS_ADMIN) |
                                 capability(CAP_DAC_READ_SEARCH) | capability(CAP_SETUID);
    const std::uint64_t held = std::stoull(*status_of(::getpid(), "CapEff").begin(), nullptr, 16);
    return needs((held & wanted) == wanted, "root with its capabilities, to have privileges to drop.");
}

const std::string as_nobody = "[daemon]\nuser = \"nobody\"\n";
const std::set<std::string> nobody_ids{"65534\t65534\t65534\t65534"};

struct ConfinedDaemon {
    ConfinedDaemon() { fs::permissions(folder.root(), fs::perms{0755}); }

    void start(const Words& options) {
        process.emplace(Words{built("perfcored"), "--socket", socket, "--config", config} + options);
        process->await(options.empty() || options.back() != "--private" ? "Serving" : "ready");
    }
    void configure(const std::string& text, fs::perms permissions = fs::perms{0644}) const {
        fs::permissions(folder.write(config, text), permissions);
    }
    std::set<std::string> status(const std::string& key) const { return status_of(process->pid(), key); }

    Scratch folder;
    fs::path socket = folder.root() / "sock";
    fs::path config = folder.root() / "perfcored.toml";
    std::optional<Process> process;
};

}  // namespace

TEST_CASE_METHOD(ConfinedDaemon,
                 "A daemon that has changed user counts the host's events, with every thread confined") {
    if (!can_test_as_root()) return;
    configure(as_nobody);
    start({});
    Wire wire(socket);
    const Handle kills = wire.open("syscalls:sys_enter_kill", {{"pid", ::getpid()}});
    for (int i = 0; i < 7; ++i) ::kill(::getpid(), 0);
    CHECK(wire.read(kills)["value"] == 7);
    wire.close(kills);
    CHECK(wire.outcome("open", {{"event", "cpu-clock"}, {"cpu", 0}}) == "ok");

    CHECK(status("Threads") == std::set<std::string>{"3"});  // the loop, the log and the slow closer
    CHECK(status("Uid") == nobody_ids);
    CHECK(status("Gid") == nobody_ids);
    CHECK(status("NoNewPrivs") == std::set<std::string>{"1"});
    CHECK(status("CapInh") == only(0));
    const bool kernel_wants_more = std::stoi(contents("/proc/sys/kernel/perf_event_paranoid")) > 2 &&
                                   has_text("Keeping CAP_SYS_ADMIN").match(process->err());
    CHECK(status("CapPrm") == only(capability(CAP_PERFMON) | capability(CAP_SYS_PTRACE) |
                                   (kernel_wants_more ? capability(CAP_SYS_ADMIN) : 0)));
}

TEST_CASE_METHOD(ConfinedDaemon, "A reload reads its files, with a capability only if that takes one") {
    if (!can_test_as_root()) return;
    const bool secret = GENERATE(false, true);
    configure(as_nobody, fs::perms{secret ? 0600U : 0644U});
    start({"--emulate", "generic"});
    CHECK(status("CapPrm") == only(secret ? capability(CAP_DAC_READ_SEARCH) : 0));
    CHECK(has_text("Keeping CAP_DAC_READ_SEARCH").match(process->err()) == secret);

    folder.write(config, as_nobody + "[[policy]]\npmu = \"emu_cpu\"\nmux = \"off\"\n");
    ::kill(process->pid(), SIGHUP);
    process->await("Reloaded");
    CHECK(Wire(socket).call("list")["pmus"][0]["policy"]["mux"] == "off");
}

TEST_CASE_METHOD(ConfinedDaemon,
                 "Root drops capabilities too, and still removes its socket from a user's folder") {
    if (!can_test_as_root()) return;
    const bool foreign = GENERATE(false, true);
    configure("");
    if (foreign) REQUIRE(::chown(folder.root().c_str(), 65534, 65534) == 0);
    start({"--emulate", "generic"});
    CHECK(status("CapPrm") == only(foreign ? capability(CAP_DAC_OVERRIDE) : 0));
    CHECK(process->stop(SIGTERM).status == 0);
    CHECK_FALSE(fs::exists(socket));
}

TEST_CASE_METHOD(ConfinedDaemon, "A private daemon keeps its caller's privileges") {
    configure(as_nobody);
    start({"--emulate", "generic", "--private"});
    for (const char* key : {"Uid", "CapEff", "NoNewPrivs"}) CHECK(status(key) == status_of(::getpid(), key));
}

TEST_CASE_METHOD(ConfinedDaemon, "A user that the daemon cannot become stops the start") {
    const Words command{built("perfcored"), "--emulate", "generic", "--socket", socket, "--config", config};
    SECTION("one that does not exist, which --check finds too") {
        configure("[daemon]\nuser = \"no-such-user\"\n");
        const Finished refused = run(command + GENERATE(Words{}, Words{"--check"}));
        CHECK(refused.status == 1);
        CHECK_THAT(refused.err, has_text("no user 'no-such-user'"));
    }
    SECTION("one that it has no right to") {
        configure(as_nobody);
        const Words powerless = ::geteuid() == 0 ? Words{"setpriv", "--bounding-set=-all"} : Words{};
        const Finished refused = run(powerless + command);
        CHECK(refused.status == 1);
        CHECK_THAT(refused.err, has_text("Cannot become user 'nobody'"));
    }
    CHECK_FALSE(fs::exists(socket));
}

}  // namespace perfcore::testing

// Takeovers of the real kernel's events, which must lose nothing.

#include <atomic>
#include <thread>

#include <sys/syscall.h>
#include <sys/wait.h>

#include "base/descriptor_passing.hpp"
#include "base/process.hpp"
#include "base/text_file.hpp"
#include "daemon/takeover/dialogue.hpp"
#include "tests/daemon/takeover/played_daemons.hpp"
#include "tests/support/perf_runs.hpp"
#include "tests/support/real_cgroups.hpp"
#include "tests/support/real_tasks.hpp"

namespace perfcore::testing {
namespace {

/// Nothing else on a machine makes this call, so even a count of a whole CPU is exact.
constexpr const char* rare_call = "syscalls:sys_enter_times";
void make_rare_call() { ::syscall(SYS_times, nullptr); }

/// A process on CPU 0 that, once started, forks children which each make that call ten times.
class Forker {
public:
    explicit Forker(const std::function<void()>& prepare = [] {}) {
        cpu_set_t first{};
        CPU_SET(0, &first);
        if (pid_ != 0) return;
        ::sched_setaffinity(0, sizeof first, &first);
        ::prctl(PR_SET_PDEATHSIG, SIGKILL);
        prepare();
        while (!shared_->started) std::this_thread::sleep_for(1ms);
        for (; !shared_->stopped; shared_->calls += 10) {
            const int child = ::fork();
            for (int i = 0; child == 0 && i < 10; ++i) {
                make_rare_call();
                std::this_thread::sleep_for(100us);
            }
            if (child == 0) ::_exit(0);
            reap(child);
        }
        ::_exit(0);
    }
    Forker(const Forker&) = delete;
    Forker& operator=(const Forker&) = delete;
    ~Forker() {
        stop();
        ::munmap(shared_, sizeof *shared_);
    }

    int pid() const { return pid_; }
    void start() const { shared_->started = true; }
    /// Returns how many calls were made.
    std::uint64_t stop() const {
        if (!shared_->stopped.exchange(true)) {
            start();
            reap(pid_);
        }
        return shared_->calls;
    }

private:
    struct Shared {
        std::atomic<bool> started, stopped;
        std::atomic<std::uint64_t> calls;
    };
    Shared* shared_ = static_cast<Shared*>(
        ::mmap(nullptr, sizeof(Shared), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0));
    int pid_ = ::fork();
};

void check_exact(const Json& count, std::uint64_t calls) {
    INFO(count.dump());
    CHECK(count["value"] == calls);
    CHECK(count["time_enabled"] == count["time_running"]);
    CHECK_FALSE(count.contains("flags"));
}

}  // namespace

TEST_CASE("Across 100 takeovers a forking command's calls are counted exactly, by every kind of target") {
    NEEDS_ROOT()
    Connected rig({});
    NEEDS_KERNEL(rig)
    const RealCgroups cgroups;
    if (!cgroups.are_available()) return;
    const Forker command([&] { cgroups.enter(""); });
    wait_until([&] { return !contents(cgroups.folder() + "/cgroup.procs").empty(); }, "the command to move");

    const Json in_task{{"pid", command.pid()}, {"inherit", true}};
    const Handle inherited = rig.open(rare_call, in_task);
    const Handle leader = rig.open("task-clock", in_task);
    const Handle orphan = rig.open(rare_call, {{"pid", command.pid()}, {"leader", leader}});
    const Handle on_cpu = rig.open(rare_call, {{"cpu", 0}});
    const Handle pooled = rig.open(rare_call, {{"cpu", 0}, {"filter", "common_pid != 0"}});
    const Handle in_cgroup = rig.open(rare_call, {{"cpu", 0}, {"cgroup", cgroups.name()}});
    const Handle disabled = rig.open(rare_call, {{"cpu", 0}, {"disabled", true}});
    Wire other = rig.connect();
    const Handle sharer = other.open(rare_call, {{"cpu", 0}});
    rig.close(leader);
    rig.call("subscribe", {{"handles", {inherited}}, {"interval", 5'000'000}});

    command.start();
    for (int i = 0; i < 100; ++i) rig.take_over();
    const std::uint64_t calls = command.stop();
    CHECK(calls > 100);
    for (const Handle event : {inherited, orphan, on_cpu, pooled, in_cgroup})
        check_exact(rig.read(event), calls);
    check_exact(other.read(sharer), calls);
    CHECK(rig.value(disabled) == 0);

    std::uint64_t sum = 0;
    for (Json count; count["value"] != calls; rig.notifications.pop_front()) {
        if (rig.notifications.empty()) rig.notifications.push_back(rig.receive());
        count = rig.notifications.front()["params"]["counts"][0];
        sum += count["interval"]["value"].get<std::uint64_t>();
    }
    CHECK(sum == calls);
}

TEST_CASE("An event still waits for its exec, and can be stopped and started afterwards") {
    NEEDS_ROOT()
    Connected rig({});
    NEEDS_KERNEL(rig)
    Puppet task({[] {}, touch_pages, [] { ::execlp("sh", "sh", "-c", "while :; do :; done", nullptr); }});
    const Handle event =
        rig.open("task-clock", {{"pid", task.pid()}, {"disabled", true}, {"enable_on_exec", true}});
    rig.take_over();
    task.step();
    CHECK(rig.read(event)["state"] == "off");
    CHECK(rig.value(event) == 0);
    rig.take_over();
    task.step();
    wait_until([&] { return rig.value(event) > 0; }, "the exec");

    rig.take_over();
    rig.call("disable", {{"handle", event}});
    const std::uint64_t stopped_at = rig.value(event);
    rig.take_over();
    CHECK(rig.value(event) == stopped_at);
    rig.call("enable", {{"handle", event}});
    wait_until([&] { return rig.value(event) > stopped_at; }, "the event to count again");
    task.kill();
    rig.take_over();
    CHECK(rig.read(event)["reason"] == "Its task has exited.");
}

TEST_CASE(
    "Of the kernel's events that a policy limits, those that ran lose nothing, and the others wait on") {
    NEEDS_ROOT()
    const std::string policy =
        "[[policy]]\npmu = 'tracepoint'\nmux = 'off'\nshare = false\nwrite_limit = { writes = 4, per = "
        "'50ms' }\n";
    Connected rig({.config = policy + "counters = 2\n"});
    NEEDS_KERNEL(rig)
    const Forker command;
    Handles events;
    for (int i = 0; i < 3; ++i)
        events.push_back(rig.open(rare_call, {{"pid", command.pid()}, {"inherit", true}}));
    wait_until([&] { return rig.read(events[1])["state"] == "active"; }, "the events to start");
    const Json writes = rig.stats("tracepoint")["writes"];

    command.start();
    for (int i = 0; i < 10; ++i) rig.take_over();
    CHECK(rig.stats("tracepoint")["writes"] == writes);
    const Json waiting = rig.read(events[2]);
    CHECK(waiting["time_running"] == 0);
    CHECK(waiting["time_enabled"] > 0);

    rig.take_over(policy + "counters = 1\n");
    wait_until([&] { return rig.read(events[1])["state"] == "inactive"; }, "an event to be stopped");
    const std::uint64_t calls = command.stop();
    CHECK(rig.value(events[0]) == calls);
}

TEST_CASE("A set-user-ID program that starts during the pause is noticed") {
    NEEDS_ROOT()
    Connected rig({});
    NEEDS_KERNEL(rig)
    const SetUserId program("/bin/sh");
    Puppet task(
        {[] {}, [&] { ::execl(program.path.c_str(), "sh", "-p", "-c", "while :; do :; done", nullptr); }});
    const Handle event = rig.open("task-clock", {{"pid", task.pid()}});

    // The test takes the clients over itself, and passes them on after the exec.
    const daemon::Predecessor old = daemon::Predecessor::call(rig.socket()).value();
    const daemon::Handover handover = old.ask_for_state();
    old.take_over();
    CHECK(rig.stop(0) == 0);
    task.step();
    PlayedPredecessor played(daemon::text_of(handover.state));
    for (const FileDescriptor& each : handover.descriptors.all) played.descriptors.push_back(each.get());
    played.hand_over();
    wait_until([&] { return rig.read(event)["state"] == "error"; }, "the event to be dropped");
    CHECK(rig.read(event)["flags"] == Json{"gap"});
}

TEST_CASE("The old daemon has closed its copies by the time that the new one may serve") {
    Connected rig({.machine = "generic"});
    rig.call("hello");
    const daemon::Predecessor old = daemon::Predecessor::call(rig.socket()).value();
    std::optional handover = old.ask_for_state();
    old.take_over();
    handover.reset();
    char byte = 0;
    CHECK(::recv(rig.fd(), &byte, 1, MSG_DONTWAIT) == 0);
    CHECK(rig.stop(0) == 0);
}

TEST_CASE("While a failed successor holds the descriptors, a close gives the right count or an error") {
    NEEDS_ROOT()
    Connected rig({});
    NEEDS_KERNEL(rig)
    Puppet task({[] {}, make_rare_call, make_rare_call});
    const Handle leader = rig.open(rare_call, {{"pid", task.pid()}});
    const Handle member = rig.open("cs", {{"pid", task.pid()}, {"leader", leader}});
    const Handle closed = rig.open("cs", {{"pid", task.pid()}, {"inherit", true}});
    const Handle orphan = rig.open(rare_call, {{"pid", task.pid()}, {"leader", closed}});

    auto hanging = std::make_optional<PlayedSuccessor>(rig);
    std::optional copies = daemon::unpack_bundle(hanging->ask_for_state());
    say_word(hanging->dialogue.get(), "nonsense");
    if (GENERATE(false, true)) rig.take_over();
    rig.close(member);
    rig.close(closed);
    task.step();
    check_exact(rig.read(leader), 1);
    CHECK_THAT(rig.read(orphan).dump(), has_text("\"error\"") && has_text("failed to take over"));

    copies.reset();
    hanging.reset();
    wait_until(
        [&] {
            rig.call("enable", {{"handle", orphan}});
            return rig.read(orphan)["state"] == "active";
        },
        "the successor's end to be seen");
    task.step();
    CHECK(rig.value(orphan) == 1);
}

TEST_CASE("A successor with no room for the tasks' descriptors leaves the old daemon serving") {
    Connected rig({});
    NEEDS_KERNEL(rig)
    std::deque<Puppet> tasks;
    Handles events;
    for (int i = 0; i < 30; ++i)
        events.push_back(
            rig.open("faults:u", {{"pid", tasks.emplace_back(std::vector<Puppet::Step>{[] {}}).pid()}}));
    const std::size_t open = list_folder(fmt::format("/proc/{}/fd", rig.pid())).size();
    const Finished failed = run(Words{"prlimit", fmt::format("--nofile={}", open - 5)} + rig.successor());
    CHECK_THAT(failed.err, has_text("ulimit -n"));
    for (const Json& count : rig.read(events)) CHECK(count["state"] == "active");
}

TEST_CASE("A connection that has outlived its process can still count its user's tasks, and no others") {
    NEEDS_ROOT()
    TestDaemon daemon({.config = own_tasks});
    NEEDS_KERNEL(daemon)
    Plug plug(daemon);
    Puppet connector({[&] {
        become(alice);
        plug.connect();
    }});
    Wire wire = plug.wire();
    wire.call("hello");
    connector.kill();
    daemon.take_over();
    CHECK(try_task(wire, Puppet(alice).pid()) == "ok");
    CHECK_THAT(try_task(wire, Puppet(bob).pid()), has_text("EACCES") && has_text("could trace"));
}

TEST_CASE("A user's direct descriptors still count against its quota") {
    NEEDS_ROOT()
    const TestDaemon probe({});
    NEEDS_KERNEL(probe)
    TestDaemon daemon({.config = std::string(own_tasks) + "direct = true\n[limits]\nmax_events = 1\n"});
    UserClient user(daemon, alice);
    user->send(request_line("open_direct", {{"event", "page-faults:u"}, {"pid", user.pid()}}));
    std::string answer(4096, '\0');
    iovec room{answer.data(), answer.size()};
    FileDescriptor direct;
    REQUIRE(receive_with_descriptors(user->fd(), {&room, 1}, {&direct, 1}) > 0);
    REQUIRE(direct);

    daemon.take_over();
    CHECK_THAT(try_task(*user, user.pid()), has_text("EMFILE"));
    direct = {};
    CHECK(try_task(*user, user.pid()) == "ok");
}

}  // namespace perfcore::testing

// The backend against this machine's kernel, on children of the test.

#include <fstream>
#include <sstream>
#include <thread>

#include <sched.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/file_descriptor.hpp"
#include "tests/support/host_rig.hpp"
#include "tests/support/needs.hpp"

namespace perfcore::testing {
namespace {

/// A forked child that obeys one-byte orders, and exits when there are no more.
class Puppet {
public:
    static constexpr char call = 'c';  ///< call getppid and kill, `calls` times each
    static constexpr char fork = 'f';  ///< leave later orders to a child, and wait for it
    static constexpr char exec = 'x';  ///< become a shell that calls kill once, as do its two children
    static constexpr std::uint64_t calls = 100;

    Puppet() {
        std::array<int, 2> ends{};
        REQUIRE(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) == 0);
        line_ = FileDescriptor(ends[0]);
        const FileDescriptor theirs(ends[1]);
        pid_ = ::fork();
        REQUIRE(pid_ >= 0);
        if (pid_ == 0) obey(theirs.get());
    }
    Puppet(const Puppet&) = delete;
    Puppet& operator=(const Puppet&) = delete;
    ~Puppet() { finish(); }

    int pid() const { return pid_; }

    /// Returns once the order has been carried out.
    void order(char what) const {
        REQUIRE(::write(line_.get(), &what, 1) == 1);
        REQUIRE(::read(line_.get(), &what, 1) >= 0);
    }

    void finish() {
        shutdown(line_.get(), SHUT_WR);
        if (!std::exchange(reaped_, true)) waitpid(pid_, nullptr, 0);
    }

private:
    [[noreturn]] static void obey(int line) {
        for (char what = 0; ::read(line, &what, 1) == 1;) {
            if (what == exec) execl("/bin/sh", "sh", "-c", "(kill -0 $$); (kill -0 $$); kill -0 $$", nullptr);
            if (what == fork && ::fork() != 0) break;
            for (std::uint64_t i = 0; what == call && i < calls; ++i) {
                syscall(SYS_getppid);
                syscall(SYS_kill, getpid(), 0);
            }
            if (::write(line, &what, 1) != 1) break;
        }
        wait(nullptr);
        _exit(0);
    }

    FileDescriptor line_;
    int pid_ = -1;
    bool reaped_ = false;
};

struct RealHost {
    static constexpr const char* getppid_calls = "syscalls:sys_enter_getppid";
    static constexpr const char* kill_calls = "syscalls:sys_enter_kill";

    /// False, with a warning, if this kernel will not count the event for us and the refusal says why.
    bool can_count(const char* event, const EventAttr& attr) const {
        const std::string refusal = refusal_of([&] { host.open(event, attr); });
        if (needs(refusal == "accepted", fmt::format("a kernel that counts {}. {}", event, refusal)))
            return true;
        CHECK_THAT(refusal, has_text("CAP_PERFMON") || has_text("CONFIG_PERF_EVENTS") ||
                                has_text("tracefs") || (has_text("ENOENT") && has_text("syscalls")));
        return false;
    }

    ManualClock clock;
    std::unique_ptr<host::Kernel> kernel = host::real_kernel();
    Discovered host{*kernel, clock, "/sys", "/proc"};
    Puppet child;
    const EventAttr in_child{.target = host.task(child.pid())};
    const EventAttr inherited{.target = in_child.target, .inherit = true};
};

}  // namespace

TEST_CASE_METHOD(RealHost,
                 "Real kernel: a command's system calls count exactly, from the exec, with children") {
    EventAttr on_exec = inherited;
    on_exec.disabled = on_exec.enable_on_exec = true;
    if (!can_count(kill_calls, on_exec)) return;

    const Opened leader = host.open("task-clock", on_exec);
    const Opened displaced = host.open(kill_calls, on_exec);
    leader.start();
    displaced.start();
    displaced.stop();
    const Opened kills = host.open(kill_calls, inherited, &leader);
    kills.start();

    child.order(Puppet::call);
    CHECK(leader.event->timeline()->awaits_exec());
    child.order(Puppet::exec);
    child.finish();

    CHECK(kills.count() == 3);
    CHECK(displaced.count() == 0);
    CHECK(displaced.event->timeline()->elapsed() > 0s);
    CHECK(kills.read().times->running == leader.event->timeline()->elapsed());
}

TEST_CASE_METHOD(RealHost,
                 "Real kernel: a late sibling counts, and its group reads after the task has gone") {
    if (!can_count(getppid_calls, in_child)) return;
    const Opened leader = host.open("task-clock", in_child);
    leader.start();
    const Opened late = host.open(getppid_calls, in_child, &leader);
    child.order(Puppet::call);
    late.start();
    child.order(Puppet::call);
    child.finish();
    CHECK(late.count() == Puppet::calls);
    CHECK(leader.count() > 0);
    CHECK_THAT(refusal_of([&] { host.open("task-clock", in_child); }), has_text("ESRCH"));
}

TEST_CASE_METHOD(RealHost, "Real kernel: orphans go on counting, in the children that they had") {
    const bool inherit = GENERATE(false, true);
    const EventAttr& attr = inherit ? inherited : in_child;
    if (!can_count(getppid_calls, attr)) return;
    Opened leader = host.open("task-clock", attr);
    const Opened first = host.open(getppid_calls, attr, &leader);
    const Opened second = host.open(kill_calls, attr, &leader);
    for (const Opened* member : {&first, &second, &std::as_const(leader)}) member->start();
    if (inherit) child.order(Puppet::fork);
    child.order(Puppet::call);

    first.event->leave_group();
    second.event->leave_group();
    for (const Opened* member : {&std::as_const(leader), &first, &second}) member->stop();
    leader.event.reset();
    child.order(Puppet::call);
    first.start();
    child.order(Puppet::call);
    child.finish();

    CHECK(first.count() == 2 * Puppet::calls);
    CHECK(second.count() == Puppet::calls);
    CHECK(first.read().times->enabled == first.read().times->running);
}

TEST_CASE_METHOD(RealHost, "Real kernel: a sibling joins an inheriting leader after its task has forked") {
    if (!can_count(getppid_calls, inherited)) return;
    // On one CPU the kernel switches straight from parent to child, which is when it would swap their
    // contexts.
    cpu_set_t one_cpu{};
    CPU_SET(static_cast<std::size_t>(sched_getcpu()), &one_cpu);
    REQUIRE(sched_setaffinity(child.pid(), sizeof one_cpu, &one_cpu) == 0);
    const Opened leader = host.open("task-clock", inherited);
    leader.start();
    child.order(Puppet::fork);
    child.order(Puppet::call);
    CHECK(refusal_of([&] { host.open(getppid_calls, inherited, &leader); }) == "accepted");
}

TEST_CASE_METHOD(RealHost, "Real kernel: begin_now counts without an exec") {
    EventAttr on_exec = in_child;
    on_exec.disabled = on_exec.enable_on_exec = true;
    if (!can_count(getppid_calls, on_exec)) return;
    const Opened event = host.open(getppid_calls, on_exec);
    event.start();
    child.order(Puppet::call);
    event.event->timeline()->begin_now();
    child.order(Puppet::call);
    CHECK(event.count() == Puppet::calls);
    CHECK(event.event->timeline()->elapsed() > 0s);
}

TEST_CASE_METHOD(RealHost, "Real kernel: a CPU's clock runs only while it is started") {
    const EventAttr on_cpu{.target = {.cpu = host.machine.cpus().front()}};
    CAPTURE(host.found.warnings);
    CHECK(host.found.warnings.empty());
    if (!can_count("cpu-clock", on_cpu)) return;
    const Opened event = host.open("cpu-clock", on_cpu);
    CHECK(event.count() == 0);
    event.start();
    child.order(Puppet::call);
    event.stop();
    const std::uint64_t stopped_at = event.count();
    child.order(Puppet::call);
    CHECK(stopped_at > 0);
    CHECK(event.count() == stopped_at);
}

TEST_CASE_METHOD(RealHost, "Real kernel: a private tracefs serves without changing the mounts") {
    const auto mounts = [] {
        return (std::ostringstream() << std::ifstream("/proc/self/mounts").rdbuf()).str();
    };
    const std::string before = mounts();
    const FakeSysfs no_tracefs;
    const Discovered bare(*kernel, clock, no_tracefs.sys(), "/proc");
    const events::Catalog& catalog = bare.pmu("tracepoint").catalog();

    const std::string refusal = refusal_of([&] { catalog.find("sched:sched_switch"); });
    if (needs(refusal == "accepted", "a private tracefs. " + refusal)) {
        CHECK(catalog.find("sched:sched_switch"));
    } else {
        CHECK_THAT(refusal, has_text("tracefs"));
    }
    CHECK(mounts() == before);
}

TEST_CASE_METHOD(RealHost,
                 "Real kernel: pooled events count what lone ones do, from their own start to their stop") {
    const EventAttr on_cpu{.target = {.cpu = host.machine.cpus().back()}};
    if (!can_count(getppid_calls, on_cpu)) return;
    cpu_set_t only{};
    CPU_SET(static_cast<std::size_t>(format_as(*on_cpu.target.cpu)), &only);
    REQUIRE(sched_setaffinity(child.pid(), sizeof only, &only) == 0);

    const Opened lone = host.open(getppid_calls, on_cpu);
    const Opened pooled = host.open(getppid_calls, on_cpu);
    const Opened pooled_clock = host.open("cpu-clock", on_cpu);
    child.order(Puppet::call);
    for (const Opened* event : {&lone, &pooled, &pooled_clock}) event->start();
    const Reading first = pooled_clock.read();
    child.order(Puppet::call);
    std::this_thread::sleep_for(50ms);
    const Reading last = pooled_clock.read();
    pooled.stop();
    child.order(Puppet::call);

    // Other programs call getppid too.
    CHECK(pooled.count() >= Puppet::calls);
    CHECK(pooled.count() + Puppet::calls <= lone.count());
    CHECK(static_cast<double>(last.raw - first.raw) ==
          Approx((last.times->running - first.times->running).count()).epsilon(0.2));
}

}  // namespace perfcore::testing

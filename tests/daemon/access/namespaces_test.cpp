#include <array>
#include <future>
#include <thread>

#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <sys/syscall.h>

#include "tests/support/needs.hpp"
#include "tests/support/real_tasks.hpp"

namespace perfcore::testing {
namespace {

bool can_make(int namespaces, const User& user = {}) {
    try {
        const Puppet trial({[&] {
            become(user);
            if (::unshare(namespaces) != 0) throw std::runtime_error("unshare");
        }});
        return true;
    } catch (const std::runtime_error&) {
        return false;
    }
}

/// Makes a call fail for this thread and its children, when the low half of one argument has this value.
void fail_call(unsigned call, unsigned argument, unsigned value, unsigned error) {
    const unsigned place = static_cast<unsigned>(offsetof(seccomp_data, args)) + 8 * argument;
    std::array<sock_filter, 6> filter{{{BPF_LD | BPF_W | BPF_ABS, 0, 0, offsetof(seccomp_data, nr)},
                                       {BPF_JMP | BPF_JEQ | BPF_K, 0, 3, call},
                                       {BPF_LD | BPF_W | BPF_ABS, 0, 0, place},
                                       {BPF_JMP | BPF_JEQ | BPF_K, 0, 1, value},
                                       {BPF_RET | BPF_K, 0, 0, SECCOMP_RET_ERRNO | error},
                                       {BPF_RET | BPF_K, 0, 0, SECCOMP_RET_ALLOW}}};
    const sock_fprog program{filter.size(), filter.data()};
    REQUIRE(::prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) == 0);
}

void pretend_linux_6_1() {
    fail_call(SYS_pidfd_open, 1, O_EXCL, EINVAL);   // PIDFD_THREAD
    fail_call(SYS_getsockopt, 2, 77, ENOPROTOOPT);  // SO_PEERPIDFD
    fail_call(SYS_ioctl, 1, 0x8004'b706, ENOTTY);   // NS_GET_PID_FROM_PIDNS
}

/// In a thread that ends with it, and so takes its filters along.
void in_a_thread(const std::function<void()>& test) { std::async(std::launch::async, test).get(); }

}  // namespace

TEST_CASE("A pid means what it means in the client's namespace") {
    NEEDS_ROOT()
    const TestDaemon daemon({"", own_tasks});
    NEEDS_KERNEL(daemon)
    NEEDS(can_make(CLONE_NEWPID), "pid namespaces.")
    const User user{GENERATE(60001U, 0U)};
    const Puppet outside(user);
    const Puppet other_container({[&] { become(user); }}, CLONE_NEWPID);
    Plug plug(daemon);
    Puppet container({[&] {
                          become(user);
                          plug.connect();
                      },
                      touch_pages},
                     CLONE_NEWPID);
    Wire wire = plug.wire();
    const Handle handle = wire.open("page-faults:u", {{"pid", 1}});
    container.step();
    CHECK(faults(wire, handle) >= pages);
    for (const int pid : {2, outside.pid(), container.pid()})
        CHECK_THAT(try_task(wire, pid), has_text("ESRCH"));
}

TEST_CASE("With only the calls of Linux 6.1, a thread in a container is found and its end is seen") {
    NEEDS_ROOT()
    NEEDS(can_make(CLONE_NEWPID), "pid namespaces.")
    in_a_thread([] {
        pretend_linux_6_1();
        const TestDaemon daemon({"", own_tasks});
        NEEDS_KERNEL(daemon)
        Plug plug(daemon);
        std::promise<void> cue;
        std::thread worker;
        Puppet container({[&] {
                              be_alice();
                              plug.connect();
                              worker = std::thread([&] {
                                  cue.get_future().wait();
                                  touch_pages();
                              });
                          },
                          [&] {
                              cue.set_value();
                              worker.join();
                          }},
                         CLONE_NEWPID);
        const Puppet newer_container({be_alice}, CLONE_NEWPID);
        Wire wire = plug.wire();
        const Handle process = wire.open("page-faults:u", {{"pid", 1}});
        const Handle thread = wire.open("page-faults:u", {{"pid", 2}});
        CHECK_THAT(try_task(wire, 3), has_text("ESRCH"));
        container.step();
        CHECK(faults(wire, thread) >= pages);
        CHECK(faults(wire, process) < pages);
        wait_until(
            [&] {
                return wire.outcome("enable", {{"handle", thread}}) == "ok" &&
                       wire.read(thread)["state"] == "off";
            },
            "the thread's end");
        container.kill();
        wait_until([&] { return wire.read(process)["state"] == "off"; }, "the process's end");
    });
}

TEST_CASE("A user counts into a user namespace of its own making, but not out of one") {
    NEEDS_ROOT()
    const TestDaemon daemon({"", own_tasks});
    NEEDS_KERNEL(daemon)
    NEEDS(can_make(CLONE_NEWUSER, alice), "user namespaces for ordinary users.")
    const auto enter_sandbox = [] {
        be_alice();
        ::unshare(CLONE_NEWUSER);
    };
    const Puppet outside(alice);
    const Puppet inside({enter_sandbox});
    CHECK(try_task(*UserClient(daemon, alice), inside.pid()) == "ok");
    CHECK_THAT(try_task(*UserClient(daemon, bob), inside.pid()), has_text("another user's"));

    UserClient sandboxed(daemon, enter_sandbox);
    CHECK(try_task(*sandboxed, sandboxed.pid()) == "ok");
    for (const int pid : {outside.pid(), inside.pid()})
        CHECK_THAT(try_task(*sandboxed, pid), has_text("another user namespace"));
}

TEST_CASE("A daemon without CAP_SYS_PTRACE still judges the host's tasks, and refuses containers") {
    NEEDS_ROOT()
    const TestDaemon daemon({.config = own_tasks, .launcher = {"setpriv", "--bounding-set=-sys_ptrace"}});
    NEEDS_KERNEL(daemon)
    UserClient unprivileged(daemon, alice);
    CHECK(try_task(*unprivileged, Puppet(alice).pid()) == "ok");
    CHECK_THAT(try_task(*unprivileged, Puppet(bob).pid()), has_text("another user's"));
    NEEDS(can_make(CLONE_NEWPID), "pid namespaces.")
    CHECK_THAT(try_task(*UserClient(daemon, be_alice, CLONE_NEWPID), 1), has_text("CAP_SYS_PTRACE"));
}

}  // namespace perfcore::testing

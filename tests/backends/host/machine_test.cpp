#include <thread>

#include <unistd.h>

#include "base/text.hpp"
#include "tests/support/host_rig.hpp"

namespace perfcore::testing {

TEST_CASE("Online CPUs and sockets may be sparse or undescribed") {
    const FakeSysfs sysfs;
    sysfs.set_cpus("0,8-9,64", {{8, 36}, {9, -1}});
    host::HostMachine machine(sysfs.sys(), sysfs.proc());
    CHECK(format_cpu_list(machine.cpus()) == "0,8-9,64");
    CHECK(machine.socket_of(Cpu{8}) == 36);
    CHECK(machine.socket_of(Cpu{9}) == 0);
    CHECK(machine.socket_of(Cpu{64}) == 0);
    CHECK_FALSE(machine.observe_tasks(nullptr));
}

TEST_CASE("A machine without sysfs says so") {
    const Scratch empty;
    CHECK_THAT(refusal_of([&] { const host::HostMachine machine(empty.root()); }), has_text("mount sysfs"));
}

TEST_CASE("A task's birth is its start time, whatever it calls itself") {
    const FakeSysfs sysfs;
    sysfs.add_task(5, 777, "a) Z 1\n(2) ");
    sysfs.add_task(6, 778, "gone", 'Z');
    sysfs.write("proc/7/task/7/stat", "7 (cut) R 1 2");
    const host::HostMachine machine(sysfs.sys(), sysfs.proc());
    CHECK(machine.find_task(Pid{5}) == TaskId{Pid{5}, 777});
    for (const int pid : {6, 7, 8, 0, -1}) CHECK_FALSE(machine.find_task(Pid{pid}));
}

TEST_CASE("The real machine finds a thread by its own id") {
    const host::HostMachine machine;
    std::optional<TaskId> thread;
    std::thread([&] { thread = machine.find_task(Pid{gettid()}); }).join();
    REQUIRE(thread);
    CHECK(thread->birth >= machine.find_task(Pid{getpid()}).value().birth);
}

}  // namespace perfcore::testing

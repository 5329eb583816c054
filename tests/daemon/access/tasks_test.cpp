// Which of the real machine's tasks an unprivileged user can count.

#include <array>

#include <linux/perf_event.h>
#include <sys/socket.h>

#include "backends/host/host_machine.hpp"
#include "backends/host/task_stat.hpp"
#include "daemon/rpc/channel.hpp"
#include "tests/support/needs.hpp"
#include "tests/support/real_tasks.hpp"

namespace perfcore::testing {

TEST_CASE("An unprivileged user counts only tasks that it could trace") {
    NEEDS_ROOT()
    const TestDaemon daemon({"", own_tasks});
    NEEDS_KERNEL(daemon)
    UserClient unprivileged(daemon, alice);

    Puppet own({be_alice, touch_pages});
    const Handle handle = unprivileged->open("page-faults:u", {{"pid", own.pid()}});
    own.step();
    CHECK(faults(*unprivileged, handle) >= pages);

    const auto refusal = [&](const Puppet::Step& prepare) {
        const Puppet task({prepare});
        Wire root = daemon.connect();
        CHECK(try_task(root, task.pid()) == "ok");  // so there is a counter that it could share
        std::string verdict = try_task(*unprivileged, task.pid());
        CHECK_THAT(verdict, has_text("EACCES"));
        return verdict;
    };
    CHECK_THAT(refusal([] {}), has_text("another user's"));
    CHECK_THAT(refusal([] { become(bob); }), has_text("another user's"));
    CHECK_THAT(refusal([] { become({alice.uid, bob.gid}); }), has_text("or group's"));
    CHECK_THAT(refusal([] {
                   std::ignore = ::setregid(alice.gid, alice.gid) + ::setresuid(alice.uid, alice.uid, 0);
               }),
               has_text("another user's"));
    CHECK_THAT(refusal([] {
                   be_alice();
                   stop_being_dumpable();
               }),
               has_text("not dumpable"));
    CHECK_THAT(refusal([] {
                   ::prctl(PR_SET_KEEPCAPS, 1);
                   be_alice();
               }),
               has_text("capabilities"));
}

TEST_CASE("A process that is not dumpable counts itself, but not what it goes on to run") {
    NEEDS_ROOT()
    const TestDaemon daemon({"", own_tasks});
    NEEDS_KERNEL(daemon)
    Plug plug(daemon);
    const auto unreadable = daemon.folder().root() / "sleep";
    std::filesystem::copy_file("/bin/sleep", unreadable);
    std::filesystem::permissions(unreadable, std::filesystem::perms::others_exec);
    Puppet client({[&] {
                       be_alice();
                       stop_being_dumpable();
                       plug.connect();
                   },
                   [&] { ::execl(unreadable.c_str(), "sleep", "60", nullptr); }});
    Wire wire = plug.wire();
    CHECK(try_task(wire, client.pid()) == "ok");
    client.step();
    CHECK_THAT(try_task(wire, client.pid()), has_text("not dumpable"));
}

TEST_CASE("A task that its user could no longer trace is not opened for it again") {
    NEEDS_ROOT()
    const TestDaemon daemon({"", own_tasks});
    NEEDS_KERNEL(daemon)
    UserClient unprivileged(daemon, alice);
    Wire root = daemon.connect();
    Puppet task({be_alice, stop_being_dumpable, touch_pages});
    const Json target{{"pid", task.pid()}};
    const Handle sharer = root.open("page-faults:u", target);
    const Handle handle = unprivileged->open("page-faults:u", target);
    unprivileged->call("disable", {{"handle", handle}});
    task.step();

    const bool could_share = GENERATE(true, false);
    if (!could_share) root.call("disable", {{"handle", sharer}});
    CHECK_THAT(verdict_of(unprivileged->ask("enable", {{"handle", handle}})), has_text("not dumpable"));
    root.call("enable", {{"handle", sharer}});
    task.step();
    CHECK(faults(root, sharer) >= pages);
    CHECK(faults(*unprivileged, handle) < pages);
    CHECK(unprivileged->read(handle)["state"] == "error");
}

TEST_CASE("Nor does the backend open it unasked, as it may at a rotation") {
    NEEDS_ROOT()
    struct DeafPoller final : Poller {
        std::unique_ptr<Watch> watch(int /*fd*/, std::function<void()> /*action*/) override {
            return nullptr;
        }
    } poller;
    const Scratch folder;
    const auto kernel = host::real_kernel();
    ManualClock clock;
    daemon::Service service({.files = {folder.write("a.toml", own_tasks)}}, clock,
                            {.kernel = *kernel, .poller = &poller, .locks = folder.root()});
    Puppet task({be_alice, stop_being_dumpable});
    const host::OpenRequest request{.type = PERF_TYPE_SOFTWARE, .pid = task.pid()};
    NEEDS(FileDescriptor(kernel->open(request, -1)), "a kernel that lets the daemon count.")

    int ends[2];
    REQUIRE(::socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0);
    const std::array sockets{FileDescriptor(ends[0]), FileDescriptor(ends[1])};
    daemon::Channel channel(service, {::getpid(), alice.uid, {alice.gid}}, [] {}, sockets[0].get());
    channel.receive(request_line("open", {{"event", "page-faults:u"}, {"pid", task.pid()}}));
    channel.begin_request();
    CHECK(verdict_of(Json::parse(channel.unsent())) == "ok");
    task.step();
    CHECK(kernel->open(request, -1) == -ESRCH);
}

TEST_CASE("An exit is seen, and no event passes to the next task with that pid") {
    NEEDS_ROOT()
    const TestDaemon daemon({"", own_tasks});
    NEEDS_KERNEL(daemon)
    UserClient unprivileged(daemon, alice);
    Puppet first(alice);
    const int pid = first.pid();
    const Handle stays = unprivileged->open("page-faults:u", {{"pid", pid}});
    const Handle leaves = unprivileged->open("page-faults:u", {{"pid", pid}});
    unprivileged->call("disable", {{"handle", leaves}});  // which gives up the shared descriptor
    first.kill();

    const User heir = GENERATE(true, false) ? alice : bob;
    std::optional<Puppet> second;
    try {
        second.emplace(std::vector<Puppet::Step>{[&] { become(heir); }, touch_pages}, 0, pid);
    } catch (const std::system_error& error) {
        NEEDS(false, std::string("clone3 with a chosen pid: ") + error.what())
    }
    unprivileged->call("enable", {{"handle", leaves}});
    Wire root = daemon.connect();
    const Handle fresh = root.open("page-faults:u", {{"pid", pid}});
    CHECK((try_task(*unprivileged, pid) == "ok") == (heir.uid == alice.uid));
    second->step();
    CHECK(faults(root, fresh) >= pages);
    for (const Handle old : {stays, leaves}) {
        CHECK(faults(*unprivileged, old) < pages);
        CHECK(unprivileged->read(old)["reason"] == "Its task has exited.");
    }

    second->kill();
    wait_until([&] { return root.read(fresh)["state"] == "off"; }, "the exit to be seen unasked");
}

TEST_CASE("An exit is not taken for a set-user-ID program when another user's task has the pid at once") {
    NEEDS_ROOT()
    struct ScriptedPoller final : Poller {
        std::unique_ptr<Watch> watch(int /*fd*/, std::function<void()> action) override {
            newest = std::move(action);
            return nullptr;
        }
        std::function<void()> newest;
    } poller;
    const auto kernel = host::real_kernel();
    const Scratch folder;
    const auto proc = folder.root() / "proc";
    std::filesystem::create_symlink("/proc", proc);
    const host::HostMachine machine("/sys", proc);
    bool dropped = false;
    daemon::TaskWatch watch({*kernel, machine}, proc, poller,
                            {.exited = [](TaskId) {}, .dropped = [&](TaskId) { dropped = true; }});

    Puppet first(alice);
    const TaskId task = machine.find_task(Pid{first.pid()}).value();
    const auto claim = watch.claim(task, nullptr, {});

    const std::string stat = fmt::format("{}/{}", task.pid, host::TaskStat::file_of(task.pid));
    const std::string stat_of_first = contents("/proc/" + stat);
    first.kill();
    const Puppet heir({[] { become(bob); }}, 0, format_as(task.pid));

    // The heir's files give the first task's time of birth, as they do if both are born in one clock tick.
    std::filesystem::remove(proc);
    folder.write("proc/" + stat, stat_of_first);
    for (const std::string& place : {fmt::format("{}", task.pid), fmt::format("{0}/task/{0}", task.pid)}) {
        for (const auto& entry : std::filesystem::directory_iterator("/proc/" + place)) {
            if (const auto link = proc / place / entry.path().filename(); !std::filesystem::exists(link))
                std::filesystem::create_symlink(entry, link);
        }
    }
    REQUIRE(machine.find_task(task.pid) == task);

    std::exchange(poller.newest, {})();  // The kernel has taken the events off the first.
    CHECK(!dropped);
}

TEST_CASE("perfcore stat falls back to user mode for an unprivileged user who may not count the kernel") {
    NEEDS_ROOT()
    const TestDaemon daemon({"", own_tasks});
    NEEDS_KERNEL(daemon)
    const Finished stat =
        run(unprivileged_perfcore(daemon) + Words{"stat", "-x,", "-e", "page-faults", "/bin/true"});
    CAPTURE(stat.err);
    CHECK(stat.status == 0);
    CHECK_THAT(stat.err, has_text(",page-faults:u,") && !has_text("<not"));
}

}  // namespace perfcore::testing

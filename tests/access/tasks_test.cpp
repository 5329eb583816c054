// Which of the real machine's tasks a guest can count.

#include <csignal>
#include <thread>

#include <sched.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "daemon/access/tracer.hpp"
#include "tests/access/users.hpp"

#define NEEDS_KERNEL(daemon) NEEDS(kernel_counts(daemon), "a kernel that lets the daemon count.")

namespace perfcore::testing {
namespace {

constexpr const char* own_tasks = "[[access]]\nusers = '*'\npmus = 'software'\n";
constexpr std::size_t pages = 300;

void touch_pages() {
    const auto page = static_cast<std::size_t>(::getpagesize());
    void* memory = ::mmap(nullptr, pages * page, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    ::madvise(memory, pages * page, MADV_NOHUGEPAGE);
    for (std::size_t i = 0; i < pages; ++i) static_cast<volatile char*>(memory)[i * page] = 1;
}

void be_alice() { become(alice); }
void stop_being_dumpable() { ::prctl(PR_SET_DUMPABLE, 0); }

std::string try_task(Wire& wire, int pid) { return try_open(wire, "page-faults:u", {{"pid", pid}}); }
std::size_t faults(Wire& wire, Handle handle) { return wire.read(handle)["value"]; }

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

}  // namespace

TEST_CASE("A guest counts only tasks that it could trace") {
    NEEDS_ROOT()
    const TestDaemon daemon({"", own_tasks});
    NEEDS_KERNEL(daemon)
    Guest guest(daemon, alice);

    Puppet own({be_alice, touch_pages});
    const Handle handle = guest->open("page-faults:u", {{"pid", own.pid()}});
    own.step();
    CHECK(faults(*guest, handle) >= pages);

    const auto refusal = [&](const Puppet::Step& prepare) {
        const Puppet task({prepare});
        Wire root = daemon.connect();
        CHECK(try_task(root, task.pid()) == "ok");  // so there is a counter that it could share
        std::string verdict = try_task(*guest, task.pid());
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

TEST_CASE("A task that its guest could no longer trace is not opened for it again") {
    NEEDS_ROOT()
    const TestDaemon daemon({"", own_tasks});
    NEEDS_KERNEL(daemon)
    Guest guest(daemon, alice);
    Wire root = daemon.connect();
    Puppet task({be_alice, stop_being_dumpable, touch_pages});
    const Json target{{"pid", task.pid()}};
    const Handle sharer = root.open("page-faults:u", target);
    const Handle handle = guest->open("page-faults:u", target);
    guest->call("disable", {{"handle", handle}});
    task.step();

    const bool could_share = GENERATE(true, false);
    if (!could_share) root.call("disable", {{"handle", sharer}});
    CHECK_THAT(verdict_of(guest->ask("enable", {{"handle", handle}})), has_text("not dumpable"));
    root.call("enable", {{"handle", sharer}});
    task.step();
    CHECK(faults(root, sharer) >= pages);
    CHECK(faults(*guest, handle) < pages);
    CHECK(guest->read(handle)["state"] == "error");
}

TEST_CASE("An exit is seen, and no event passes to the next task with that pid") {
    NEEDS_ROOT()
    const TestDaemon daemon({"", own_tasks});
    NEEDS_KERNEL(daemon)
    Guest guest(daemon, alice);
    Puppet first(alice);
    const int pid = first.pid();
    const Handle stays = guest->open("page-faults:u", {{"pid", pid}});
    const Handle leaves = guest->open("page-faults:u", {{"pid", pid}});
    guest->call("disable", {{"handle", leaves}});  // which gives up the shared descriptor
    first.kill();

    const User heir = GENERATE(true, false) ? alice : bob;
    std::optional<Puppet> second;
    try {
        second.emplace(std::vector<Puppet::Step>{[&] { become(heir); }, touch_pages}, 0, pid);
    } catch (const std::system_error& error) {
        NEEDS(false, "clone3 with a chosen pid: " << error.what())
    }
    guest->call("enable", {{"handle", leaves}});
    Wire root = daemon.connect();
    const Handle fresh = root.open("page-faults:u", {{"pid", pid}});
    CHECK((try_task(*guest, pid) == "ok") == (heir.uid == alice.uid));
    second->step();
    CHECK(faults(root, fresh) >= pages);
    for (const Handle old : {stays, leaves}) {
        CHECK(faults(*guest, old) < pages);
        CHECK(guest->read(old)["reason"] == "Its task has exited.");
    }

    second->kill();
    wait_until([&] { return root.read(fresh)["state"] == "off"; }, "the exit to be seen unasked");
}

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

TEST_CASE("Without the kernel's help, a container's pid is found by a walk of /proc") {
    NEEDS_ROOT()
    NEEDS(can_make(CLONE_NEWPID), "pid namespaces.")
    const Scratch folder;
    sockaddr_un name{.sun_family = AF_UNIX};
    (folder.root() / "sock").native().copy(name.sun_path, sizeof name.sun_path - 1);
    const auto* address = reinterpret_cast<const sockaddr*>(&name);
    const FileDescriptor listener(::socket(AF_UNIX, SOCK_STREAM, 0));
    REQUIRE((::bind(listener.get(), address, sizeof name) == 0 && ::listen(listener.get(), 1) == 0));
    const Puppet container({[&] {
                               std::ignore =
                                   ::connect(::socket(AF_UNIX, SOCK_STREAM, 0), address, sizeof name);
                               std::thread(::pause).detach();
                           }},
                           CLONE_NEWPID);
    const Puppet newer_container({[] {}}, CLONE_NEWPID);

    const FileDescriptor socket(::accept(listener.get(), nullptr, nullptr));
    const daemon::Tracer tracer("/proc", daemon::Peer::of(socket.get()), socket.get());
    const auto search = [&](int pid) { return format_as(tracer.search(Pid{pid}, [] {}).value_or(Pid{})); };
    CHECK(search(1) == container.pid());
    CHECK(search(2) != container.pid());
    CHECK(std::filesystem::exists(fmt::format("/proc/{}/task/{}", container.pid(), search(2))));
    CHECK(search(3) == 0);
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
    CHECK(try_task(*Guest(daemon, alice), inside.pid()) == "ok");
    CHECK_THAT(try_task(*Guest(daemon, bob), inside.pid()), has_text("another user's"));

    Guest sandboxed(daemon, enter_sandbox);
    CHECK(try_task(*sandboxed, sandboxed.pid()) == "ok");
    for (const int pid : {outside.pid(), inside.pid()})
        CHECK_THAT(try_task(*sandboxed, pid), has_text("another user namespace"));
}

TEST_CASE("A daemon without CAP_SYS_PTRACE still judges the host's tasks, and refuses containers") {
    NEEDS_ROOT()
    const TestDaemon daemon({.config = own_tasks, .launcher = {"setpriv", "--bounding-set=-sys_ptrace"}});
    NEEDS_KERNEL(daemon)
    Guest guest(daemon, alice);
    CHECK(try_task(*guest, Puppet(alice).pid()) == "ok");
    CHECK_THAT(try_task(*guest, Puppet(bob).pid()), has_text("another user's"));
    NEEDS(can_make(CLONE_NEWPID), "pid namespaces.")
    CHECK_THAT(try_task(*Guest(daemon, be_alice, CLONE_NEWPID), 1), has_text("CAP_SYS_PTRACE"));
}

TEST_CASE("perfcore stat falls back to user mode for a guest who may not count the kernel") {
    NEEDS_ROOT()
    const TestDaemon daemon({"", own_tasks});
    NEEDS_KERNEL(daemon)
    const Plug reachable(daemon);
    const auto copy = daemon.folder().root() / "perfcore";  // the build may be in root's home
    std::filesystem::copy_file(built("perfcore"), copy);
    const Finished stat = run({"setpriv", "--reuid=60001", "--regid=60001", "--clear-groups", copy,
                               "--socket", daemon.socket(), "stat", "-x,", "-e", "page-faults", "/bin/true"});
    CAPTURE(stat.err);
    CHECK(stat.status == 0);
    CHECK_THAT(stat.err, has_text(",page-faults:u,") && !has_text("<not"));
}

}  // namespace perfcore::testing

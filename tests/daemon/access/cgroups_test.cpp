// Which cgroups and filters other users can count.

#include <sched.h>
#include <sys/mount.h>

#include "tests/support/real_cgroups.hpp"
#include "tests/support/real_tasks.hpp"

namespace perfcore::testing {
namespace {

std::string try_cgroup(Wire& wire, const std::string& cgroup, const char* event = "page-faults:u") {
    return wire.open_outcome(event, {{"cgroup", cgroup}, {"cpu", 0}});
}

Words listed_cgroups(Wire& wire) {
    Words paths;
    const Json result = wire.call("cgroups");
    for (const Json& cgroup : result["cgroups"]) paths.push_back(cgroup["path"]);
    return paths;
}

std::string grant(const std::string& keys) {
    return "[[access]]\nusers = 60001\npmus = 'software'\n" + keys + '\n';
}

}  // namespace

TEST_CASE_METHOD(RealCgroups,
                 "A user counts and sees only the cgroups that it was granted, with their descendants") {
    NEEDS_ROOT()
    if (!are_available()) return;
    for (const char* cgroup : {"/web1/x", "/web1b", "/db/web2"}) make(cgroup);
    TestDaemon daemon({"", grant(fmt::format("cgroups = ['{}/web?']", name())) +
                               "[[access]]\nusers = 60002\npmus = '*'\nsystem_wide = true\nkernel = true\n"});
    Wire root = daemon.connect();
    UserClient granted(daemon, alice);
    UserClient system_wide(daemon, bob);

    for (const std::string& cgroup : {name("/web1"), '/' + name("/./web1/x/")})
        CHECK(try_cgroup(*granted, cgroup) == "ok");
    for (const std::string& cgroup :
         {std::string("/"), name(), name("/web1b"), name("/db/web2"), name("/absent")}) {
        CAPTURE(cgroup);
        try_cgroup(root, cgroup);  // so there is a counter that they could share
        CHECK(try_cgroup(*granted, cgroup) == "EACCES");
        CHECK(try_cgroup(*system_wide, cgroup) == "EACCES");
    }
    CHECK(try_cgroup(*granted, name("/web1/../db")) == "EINVAL");
    CHECK(try_cgroup(*granted, name("/web1"), "page-faults") == "EACCES");
    CHECK(granted->open_outcome("page-faults:u", {{"cpu", 0}}) == "EACCES");
    CHECK(listed_cgroups(*granted) == Words{'/' + name("/web1"), '/' + name("/web1/x")});
    CHECK(listed_cgroups(*system_wide).empty());

    const Handle handle = granted->open("page-faults:u", {{"cgroup", name("/web1")}, {"cpu", 0}});
    REQUIRE(daemon.reload(grant("cgroups = '*'") +
                          "[[access]]\nusers = 60001\npmus = 'tracepoint'\ncgroups = '/'\n"));
    CHECK(granted->read(handle)["state"] == "active");
    CHECK(try_cgroup(*granted, "/") == "EACCES");  // Grants do not add up.
    REQUIRE(daemon.reload(grant(fmt::format("cgroups = '{}/web1/x'", name()))));
    CHECK(granted->read(handle)["state"] == "error");
}

TEST_CASE_METHOD(RealCgroups, "A client's paths begin at its own cgroup namespace, and cannot leave it") {
    NEEDS_ROOT()
    if (!are_available()) return;
    for (const char* cgroup : {"/inside/app", "/inside/init", "/outside"}) make(cgroup);
    const TestDaemon daemon({"", grant("cgroups = '/'")});
    const Scratch mount_point;
    const bool has_own_mount = GENERATE(true, false);
    const bool is_visitor = GENERATE(false, true);  // as after nsenter
    const bool is_root = GENERATE(true, false);
    UserClient contained(daemon, [&] {
        enter("/inside");
        if (::unshare(CLONE_NEWCGROUP | CLONE_NEWNS) != 0 ||
            ::mount(nullptr, "/", nullptr, MS_REC | MS_PRIVATE, nullptr) != 0)
            throw std::runtime_error("cannot make the namespaces");
        if (has_own_mount) {
            ::mount(folder("/inside").c_str(), mount_point.root().c_str(), nullptr, MS_BIND, nullptr);
            enter(is_visitor ? "/outside" : "/inside/init");
        }
        if (!is_root) be_alice();
    });
    CHECK(listed_cgroups(*contained) == Words{"/", "/app", "/init"});
    CHECK(try_cgroup(*contained, name("/outside")) == "ENOENT");
    CHECK(try_cgroup(*contained, "../outside") == "EINVAL");

    Handles handles;
    const Json cpus = contained->call("cpus")["cpus"];
    for (const Json& cpu : cpus)
        handles.push_back(contained->open("page-faults:u", {{"cgroup", "app"}, {"cpu", cpu["cpu"]}}));
    const auto faults_after = [&](const char* cgroup) {
        const Puppet task({[&] {
            enter(cgroup);
            touch_pages();
        }});
        std::size_t sum = 0;
        for (const Handle handle : handles) sum += faults(*contained, handle);
        return sum;
    };
    CHECK(faults_after("/outside") == 0);
    CHECK(faults_after("/inside/app") >= pages);
}

TEST_CASE_METHOD(RealCgroups,
                 "A cgroup that is granted for another PMU is left out, and the others are counted") {
    NEEDS_ROOT()
    if (!are_available()) return;
    for (const char* cgroup : {"/a", "/b"}) make(cgroup);
    const auto entry = [&](const char* pmu, const char* cgroup) {
        return fmt::format("[[access]]\nusers = ['nobody']\npmus = ['{}']\ncgroups = ['{}']\nkernel = true\n",
                           pmu, name(cgroup));
    };
    const TestDaemon daemon({"", entry("tracepoint", "/a") + entry("software", "/b")});
    const Scratch shared;
    for (const auto& path : {shared.root(), daemon.folder().root()})
        std::filesystem::permissions(path, std::filesystem::perms::all);
    std::filesystem::copy(built("perfcore"), shared.root());
    const Words perfcore{"setpriv",        "--reuid=nobody",           "--regid=nogroup",
                         "--clear-groups", shared.root() / "perfcore", "--socket",
                         daemon.socket()};
    const Words events{"-e", "cs", "--for-each-cgroup", '^' + name()};
    const std::string file = shared.root() / "perfcore.prom";
    const Finished exported =
        run(perfcore + Words{"export", "-I", "100", "--window", "100", "--textfile", file} + events);
    CHECK_THAT(exported.err, has_text(name("/a") + "': User"));
    CHECK_THAT(contents(file), has_text("perfcore_up 1") && has_text(R"(state="followed"} 1)") &&
                                   has_text(R"(state="left_out"} 1)"));
    CHECK_THAT(run(perfcore + Words{"stat", "-a"} + events + Words{"true"}).err,
               has_text(name("/a") + "': User"));
}

TEST_CASE("A filter takes the grants for tracepoints and for kernel mode") {
    NEEDS_ROOT()
    const std::string entry = "[[access]]\npmus = 'tracepoint'\ntracepoints = true\nsystem_wide = true\n";
    const TestDaemon daemon({"", entry + "users = 60001\n" + entry + "users = 60002\nkernel = true\n"});
    NEEDS_KERNEL(daemon)
    const std::string event = "syscalls:sys_enter_kill:u";
    const Json filtered{{"cpu", 0}, {"filter", "sig == 0"}};
    CHECK(UserClient(daemon, alice)->open_outcome(event, {{"cpu", 0}}) == "ok");
    CHECK_THAT(try_open(*UserClient(daemon, alice), event, filtered),
               has_text("EACCES") && has_text("kernel = true"));
    CHECK(UserClient(daemon, bob)->open_outcome(event, filtered) == "ok");
}

}  // namespace perfcore::testing

// Who is given the kernel's own descriptor for an event, and what its holder can do.

#include <csignal>

#include <linux/perf_event.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>

#include "base/descriptor_passing.hpp"
#include "base/shared_mapping.hpp"
#include "daemon/rpc/channel.hpp"
#include "tests/support/local_service.hpp"
#include "tests/support/real_cgroups.hpp"
#include "tests/support/real_tasks.hpp"

namespace perfcore::testing {
namespace {

const std::string direct_grant = std::string(own_tasks) + "direct = true\n";

struct Direct {
    std::string verdict;
    FileDescriptor fd;
    std::uint64_t id = 0;

    std::vector<std::uint64_t> read() const {
        std::vector<std::uint64_t> words(16);
        const ssize_t size = ::read(fd.get(), words.data(), words.size() * sizeof(std::uint64_t));
        REQUIRE(size > 0);
        words.resize(static_cast<std::size_t>(size) / sizeof(std::uint64_t));
        return words;
    }
};

Direct open_direct(Wire& wire, const std::string& event, Json params, int passed = -1) {
    params["event"] = event;
    const std::string request = request_line("open_direct", params);
    REQUIRE(send_with_descriptors(wire.fd(), request.data(), request.size(),
                                  {&passed, passed == -1 ? 0U : 1U}) > 0);
    Direct direct;
    std::string answer(4096, '\0');
    iovec room{answer.data(), answer.size()};
    const ssize_t size = receive_with_descriptors(wire.fd(), {&room, 1}, {&direct.fd, 1});
    REQUIRE(size > 0);
    answer.resize(static_cast<std::size_t>(size));
    const Json reply = Json::parse(answer);
    direct.verdict = verdict_of(reply);
    CHECK(static_cast<bool>(direct.fd) == (direct.verdict == "ok"));
    if (direct.fd) direct.id = reply["result"]["id"];
    return direct;
}

Direct own_faults(UserClient& client) {
    return open_direct(*client, "page-faults:u", {{"pid", client.pid()}});
}

std::size_t descriptors_of_kind(const TestDaemon& daemon, const std::string& kind) {
    std::size_t found = 0;
    for (const auto& entry : std::filesystem::directory_iterator(fmt::format("/proc/{}/fd", daemon.pid()))) {
        std::error_code closed;
        found +=
            std::filesystem::read_symlink(entry, closed) == fmt::format("anon_inode:[{}]", kind) ? 1U : 0U;
    }
    return found;
}

}  // namespace

TEST_CASE("Direct descriptors form a group in the kernel, and outlive the grant and the daemon") {
    NEEDS_ROOT()
    TestDaemon daemon({"", direct_grant});
    NEEDS_KERNEL(daemon)
    UserClient client(daemon, alice);
    Puppet task({be_alice, touch_pages, touch_pages});
    const Direct leader =
        open_direct(*client, "page-faults:u",
                    {{"pid", task.pid()}, {"disabled", true}, {"read_format", {"group", "id"}}});
    const Direct member =
        open_direct(*client, "minor-faults:u", {{"pid", task.pid()}, {"leader", leader.id}}, leader.fd.get());
    REQUIRE(member.verdict == "ok");
    wait_until([&] { return descriptors_of_kind(daemon, "perf_event") == 0; }, "the daemon to keep no copy");
    task.step();
    CHECK(leader.read() == std::vector<std::uint64_t>{2, 0, leader.id, 0, member.id});

    REQUIRE(daemon.reload(own_tasks));
    CHECK_THAT(own_faults(client).verdict, has_text("direct = true"));
    CHECK(daemon.stop(SIGTERM) == 0);
    REQUIRE(::ioctl(leader.fd.get(), PERF_EVENT_IOC_ENABLE, 0) == 0);
    task.step();
    const std::uint64_t counted = member.read().at(0);
    CHECK((counted >= pages && counted < pages + 20));
    CHECK(leader.read() == std::vector<std::uint64_t>{2, counted, leader.id, counted, member.id});
}

TEST_CASE("A direct descriptor is refused for each right that the entry lacks") {
    NEEDS_ROOT()
    struct Case {
        std::string key;
        const char* event;
        Json params;
    };
    const Case lacking =
        GENERATE(Case{"direct", "page-faults:u", {}}, Case{"kernel", "page-faults", {}},
                 Case{"system_wide", "page-faults:u", {{"pid", -1}, {"cpu", 0}}},
                 Case{"pinned", "page-faults:u", {{"pinned", true}}}, Case{"pinned", "page-faults:uD", {}},
                 Case{"exclusive", "page-faults:u", {{"exclusive", true}}},
                 Case{"tracepoints", "sched:sched_process_exec", {}},
                 Case{"kernel", "sched:sched_process_exec:u", {}});
    CAPTURE(lacking.key, lacking.event);
    const auto entry_without = [](const std::string& left_out) {
        std::string entry = "[[access]]\nusers = 60001\npmus = '*'\n";
        for (const char* key : {"direct", "kernel", "system_wide", "pinned", "exclusive", "tracepoints"})
            entry += fmt::format("{} = {}\n", key, key != left_out);
        return entry;
    };
    // Rights of two entries do not add up.
    TestDaemon daemon({"", entry_without(lacking.key) + entry_without("direct")});
    NEEDS_KERNEL(daemon)
    UserClient client(daemon, alice);
    Json params{{"pid", client.pid()}};
    if (!lacking.params.is_null()) params.update(lacking.params);
    CHECK_THAT(open_direct(*client, lacking.event, params).verdict,
               has_text("EACCES") && has_text(lacking.key + " = true"));

    REQUIRE(daemon.reload(entry_without("")));
    CHECK(open_direct(*client, lacking.event, params).verdict == "ok");
}

TEST_CASE(
    "A direct descriptor is only for a granted PMU, a granted cgroup or a task that the user could trace") {
    NEEDS_ROOT()
    const RealCgroups cgroups;
    if (!cgroups.are_available()) return;
    cgroups.make("/ours");
    const TestDaemon daemon({"", direct_grant + fmt::format("cgroups = '{}'\n", cgroups.name("/ours"))});
    NEEDS_KERNEL(daemon)
    UserClient client(daemon, alice);
    const Puppet others(bob);
    const Puppet secretive({[] {
        be_alice();
        stop_being_dumpable();
    }});
    for (const int pid : {others.pid(), secretive.pid(), daemon.pid()})
        CHECK_THAT(open_direct(*client, "page-faults:u", {{"pid", pid}}).verdict, has_text("could trace"));
    CHECK_THAT(open_direct(*client, "tracepoint/config=1/", {{"pid", client.pid()}}).verdict,
               has_text("may not use tracepoint"));

    const auto in_cgroup = [&](const std::string& below) {
        return open_direct(*client, "page-faults:u", {{"cpu", 0}, {"cgroup", cgroups.name(below)}});
    };
    CHECK_THAT(in_cgroup("").verdict, has_text("EACCES"));
    const Direct counted = in_cgroup("/ours");
    const auto enter_on_cpu_0 = [&] {
        cpu_set_t first{};
        CPU_SET(0, &first);
        ::sched_setaffinity(0, sizeof first, &first);
        cgroups.enter("/ours");
    };
    Puppet task({enter_on_cpu_0, touch_pages});
    task.step();
    CHECK(counted.read().at(0) >= pages);
}

TEST_CASE("A member of a pinned direct group needs an entry that grants pinned on its own PMU") {
    NEEDS_ROOT()
    const TestDaemon daemon({"", direct_grant + "pinned = true\n" + direct_grant + "kernel = true\n"});
    NEEDS_KERNEL(daemon)
    UserClient client(daemon, alice);
    const bool pinned = GENERATE(false, true);
    const Direct leader = open_direct(*client, "page-faults:u", {{"pid", client.pid()}, {"pinned", pinned}});
    const Json joining{{"pid", client.pid()}, {"leader", leader.id}};
    CHECK(open_direct(*client, "cs:u", joining, leader.fd.get()).verdict == "ok");
    CHECK_THAT(open_direct(*client, "cs", joining, leader.fd.get()).verdict,
               has_text(pinned ? "EACCES" : "ok"));
}

TEST_CASE("Not even root gets a direct descriptor on a limited PMU, on a driver of ours, or for sampling") {
    const char* const limit = GENERATE("counters = 64", "write_limit = { writes = 1000, per = '1s' }",
                                       "mux = 'spread'\nshare = false");
    const TestDaemon daemon({"", fmt::format("[[policy]]\npmu = 'software'\n{}\n", limit)});
    NEEDS_KERNEL(daemon)
    Wire root = daemon.connect();
    const bool is_limited = limit[0] != 'm';
    CHECK_THAT(open_direct(root, "page-faults:u", {{"pid", ::getpid()}}).verdict,
               has_text(is_limited ? "EOPNOTSUPP: perfcored schedules the events of software" : "ok"));
    for (const Direct& sampling :
         {open_direct(root, "cpu-clock:u", {{"pid", ::getpid()}, {"sample_period", 1000}}),
          open_direct(root, "cpu-clock/period=1000/u", {{"pid", ::getpid()}})})
        CHECK_THAT(sampling.verdict, has_text("EOPNOTSUPP: A direct descriptor is only for counting"));

    const TestDaemon emulated({.machine = "generic"});
    Wire wire = emulated.connect();
    for (const char* event : {"cpu-clock", "cycles"})
        CHECK_THAT(open_direct(wire, event, {{"cpu", 0}}).verdict, has_text("EOPNOTSUPP"));
}

TEST_CASE("The holder of a direct descriptor cannot make it sample") {
    const TestDaemon daemon({"", ""});
    NEEDS_KERNEL(daemon)
    Wire wire = daemon.connect();
    Puppet task({[] {}, touch_pages});
    const Direct held = open_direct(wire, "page-faults:u", {{"pid", task.pid()}});
    std::uint64_t period = 1;
    CHECK((::ioctl(held.fd.get(), PERF_EVENT_IOC_PERIOD, &period) == -1 && errno == EINVAL));
    CHECK((::ioctl(held.fd.get(), PERF_EVENT_IOC_REFRESH, 1) == -1 && errno == EINVAL));
    perf_event_attr sampling{.type = PERF_TYPE_SOFTWARE, .size = sizeof sampling, .sample_period = 1};
    CHECK(::ioctl(held.fd.get(), PERF_EVENT_IOC_MODIFY_ATTRIBUTES, &sampling) == -1);

    const SharedMapping ring(held.fd.get(), 9 * static_cast<std::size_t>(::getpagesize()),
                             SharedMapping::Access::write);
    REQUIRE(ring);
    task.step();
    task.kill();
    CHECK(held.read().at(0) >= pages);
    CHECK(reinterpret_cast<const perf_event_mmap_page*>(ring.data())->data_head == 0);
}

TEST_CASE("The real kernel tells an event that only counts from one that samples") {
    const auto kernel = host::real_kernel();
    const std::uint64_t period = GENERATE(0U, 1'000'000U);
    perf_event_attr attr{.type = PERF_TYPE_SOFTWARE,
                         .size = sizeof attr,
                         .sample_period = period,
                         .disabled = 1,
                         .exclude_kernel = 1};
    const FileDescriptor event(static_cast<int>(::syscall(SYS_perf_event_open, &attr, 0, -1, -1, 0)));
    NEEDS(event, "a kernel that lets this user count.")
    CHECK(kernel->can_sample_or_trace(event.get()) == (period != 0));
}

TEST_CASE_METHOD(LocalService,
                 "A PMU that traces, or whose kernel driver restarts its events, gives no descriptor") {
    constexpr std::uint32_t spe = 30;
    constexpr std::uint32_t cpu = 31;
    sysfs().add_imc();
    sysfs().add_pmu("arm_spe_0", spe, {{"cpumask", "0"}});
    sysfs().add_pmu("armv8_pmuv3", cpu, {{"cpus", "0-3"}, {"format/rdpmc", "config1:1"}});
    kernel.tracing_types = {spe};
    start({}, "[[policy]]\npmu = 'uncore_l3c_*'\nmux = 'rotate'\nwrite_limit = false\n");
    const auto verdict = [&](const Json& params) {
        daemon::Channel channel(service(), {}, [] {});
        channel.receive(request_line("open_direct", params));
        channel.begin_request();
        while (channel.has_job()) channel.continue_job();
        return verdict_of(Json::parse(channel.unsent()));
    };
    CHECK_THAT(verdict({{"event", "arm_spe_0/config=1/"}}), has_text("might sample or trace"));
    CHECK_THAT(verdict({{"event", "uncore_l3c_0/read_hit/"}}), has_text("no direct descriptor"));
    CHECK(verdict({{"event", "uncore_imc_0/event=1/"}}) == "ok");

    kernel.direct_events.clear();
    const bool rdpmc = GENERATE(false, true);
    CHECK(verdict({{"event", "instructions"}, {"pid", task_pid}, {"rdpmc", rdpmc}}) == "ok");
    REQUIRE(kernel.direct_events.size() == 1);
    CHECK(kernel.direct_events.begin()->second.request.config[1] == (rdpmc ? 2 : 0));
}

TEST_CASE("A direct descriptor counts against max_events for exactly as long as its event lives") {
    NEEDS_ROOT()
    const std::string user = GENERATE("", "[daemon]\nuser = 'nobody'\n");
    const TestDaemon daemon({"", user + direct_grant + "[limits]\nmax_events = 3\n"});
    NEEDS_KERNEL(daemon)
    const Puppet task(alice);
    std::optional<UserClient> client(std::in_place, daemon, alice);
    const auto another = [&] { return open_direct(**client, "page-faults:u", {{"pid", task.pid()}}); };
    const auto check_full = [&] {
        CHECK_THAT(another().verdict, has_text("EMFILE") && has_text("max_events"));
        CHECK_THAT(try_task(**client, task.pid()), has_text("EMFILE") && has_text("direct descriptors"));
    };
    UserClient neighbour(daemon, bob);  // It is made first, or its process would inherit the descriptors.
    std::array held{another(), another(), another()};
    check_full();
    CHECK(own_faults(neighbour).verdict == "ok");

    client.reset();
    client.emplace(daemon, [&] {
        held = {};
        be_alice();
    });
    check_full();

    std::optional<SharedMapping> page(std::in_place, held[0].fd.get(), ::getpagesize(),
                                      SharedMapping::Access::read);
    held[0] = {};
    check_full();
    page.reset();
    CHECK(try_task(**client, task.pid()) == "ok");
    check_full();
    held[1] = {};
    CHECK(another().verdict == "ok");
}

TEST_CASE("Direct descriptors that have been closed cost the daemon nothing") {
    NEEDS_ROOT()
    const TestDaemon daemon({"", direct_grant});
    NEEDS_KERNEL(daemon)
    const std::size_t at_start = descriptors_of_kind(daemon, "eventpoll");
    {
        UserClient client(daemon, alice);
        std::vector<Direct> kept;
        for (int nth = 0; nth < 1500; ++nth) {
            Direct direct = own_faults(client);
            REQUIRE(direct.fd);
            if (nth % 100 == 0) kept.push_back(std::move(direct));
        }
        CHECK(descriptors_of_kind(daemon, "eventpoll") == at_start + 1);
    }
    unsigned uid = 61000;
    wait_until(
        [&] {
            UserClient next(daemon, User{++uid});
            return own_faults(next).fd && descriptors_of_kind(daemon, "eventpoll") == at_start + 1;
        },
        "a new user to displace those who have gone");
}

TEST_CASE("A member must bring its leader's descriptor, and no other file stays in the daemon") {
    NEEDS_ROOT()
    const TestDaemon daemon({"", direct_grant});
    NEEDS_KERNEL(daemon)
    UserClient client(daemon, alice);
    const Direct leader = own_faults(client);
    const Direct other = own_faults(client);
    const auto join = [&](int passed) {
        return open_direct(*client, "cs:u", {{"pid", client.pid()}, {"leader", leader.id}}, passed).verdict;
    };
    CHECK_THAT(join(-1), has_text("EBADF") && has_text("SCM_RIGHTS"));
    CHECK_THAT(join(other.fd.get()), has_text("EBADF"));

    CHECK_THAT(open_direct(*client, "cs:u", {{"typo", 1}}, leader.fd.get()).verdict, has_text("EINVAL"));
    CHECK(descriptors_of_kind(daemon, "perf_event") == 0);

    int ends[2];
    REQUIRE(::pipe2(ends, O_CLOEXEC) == 0);
    const FileDescriptor reading(ends[0]);
    CHECK_THAT(join(FileDescriptor(ends[1]).get()), has_text("EBADF"));
    pollfd hang_up{reading.get()};
    CHECK(::poll(&hang_up, 1, 60'000) == 1);
    wait_until([&] { return join(leader.fd.get()) == "ok"; }, "the daemon to take descriptors again");
}

}  // namespace perfcore::testing

#include "tests/support/needs.hpp"
#include "tests/support/other_users.hpp"

namespace perfcore::testing {
namespace {

std::string for_alice(const std::string& keys) { return "[[access]]\nusers = [60001]\n" + keys + '\n'; }

constexpr const char* all_of_emu_cpu = "pmus = 'emu_*'\nsystem_wide = true\nkernel = true\n";

auto denied(const std::string& words) {
    return Catch::Matchers::Predicate<std::string>(
        [words](const std::string& verdict) {
            return verdict.starts_with("EACCES: ") && verdict.find(words) != std::string::npos;
        },
        "is EACCES, with " + words);
}

}  // namespace

TEST_CASE("An entry lets in its users and its groups, and nobody else") {
    NEEDS_ROOT()
    const TestDaemon daemon(
        {"generic", "[[access]]\nusers = [60001, 'daemon', '60003']\ngroups = [700, 'root']\npmus = '*'\n"});
    for (const User& user :
         {alice, User{1}, User{60003}, User{60002, 700}, User{60002, 5, {6, 700, 701}}, User{60002, 5, {0}}})
        CHECK(UserClient(daemon, user)->outcome("hello") == "ok");

    for (const User& user : {bob, User{700, 5}, User{60002, 60001, {699, 701}}}) {
        UserClient stranger(daemon, user);
        CHECK_THAT(verdict_of(stranger->receive()), denied("[[access]]"));
    }
}

TEST_CASE("Each right is refused by its key, and then granted by it") {
    NEEDS_ROOT()
    struct Case {
        std::string key;
        std::string event;
        Json options;
    };
    TestDaemon daemon({"generic", for_alice("pmus = ['emu_cpu']")});
    daemon.connect().call("emulator.run_task", {{"pid", 7}, {"cpu", 0}});
    UserClient unprivileged(daemon, alice);
    CHECK(try_open(*unprivileged, "cycles:u", {{"pid", 7}}) == "ok");
    CHECK(try_open(*unprivileged, "cycles", {{"pid", 7}, {"exclude", {"kernel"}}}) == "ok");
    CHECK_THAT(try_open(*unprivileged, "task-clock:u", {{"pid", 7}}), denied("pmus = [\"software\"]"));

    for (const auto& [key, event, options] : std::vector<Case>{
             {"system_wide", "cycles:u", Json::object()},
             {"system_wide", "cycles:u", {{"cpu", 1}, {"pid", -1}}},
             {"kernel", "cycles", {{"pid", 7}}},
             {"kernel", "cycles:k", {{"pid", 7}}},
             {"pinned", "cycles:uD", {{"pid", 7}}},
             {"pinned", "cycles:u", {{"pid", 7}, {"pinned", true}}},
             {"exclusive", "cycles:ue", {{"pid", 7}}},
             {"exclusive", "cycles:u", {{"pid", 7}, {"exclusive", true}}},
         }) {
        CAPTURE(event, options);
        REQUIRE(daemon.reload(for_alice("pmus = ['emu_cpu']")));
        CHECK_THAT(try_open(*unprivileged, event, options), denied(key + " = true"));
        REQUIRE(daemon.reload(for_alice("pmus = ['emu_cpu']\n" + key + " = true")));
        CHECK(try_open(*unprivileged, event, options) == "ok");
    }
}

TEST_CASE("Rights that are granted apart do not add up") {
    NEEDS_ROOT()
    const TestDaemon daemon(
        {"generic", for_alice("pmus = 'software'\nsystem_wide = true\nkernel = true\npinned = true") +
                        for_alice("pmus = 'emu_cpu'\nsystem_wide = true") +
                        for_alice("pmus = 'emu_cpu'\nkernel = true") + "[[access]]\nusers = 60002\n" +
                        all_of_emu_cpu});
    UserClient unprivileged(daemon, alice);
    CHECK(try_open(*unprivileged, "cycles:u") == "ok");
    CHECK_THAT(try_open(*unprivileged, "cycles"), denied("kernel = true"));
    CHECK_THAT(try_open(*unprivileged, "cycles:uD"), denied("pinned = true"));
    const Handle pinned = unprivileged->open("cpu-clock:D");
    CHECK_THAT(try_open(*unprivileged, "cycles:u", {{"leader", pinned}}), denied("pinned = true"));
}

TEST_CASE("A PMU that cannot exclude the kernel takes the right to count it") {
    NEEDS_ROOT()
    const std::string uncore = "pmus = 'uncore_l3c_*'\nsystem_wide = true\n";
    TestDaemon daemon({"thunderx2", for_alice(uncore)});
    UserClient unprivileged(daemon, alice);
    CHECK_THAT(try_open(*unprivileged, "uncore_l3c_0/read_hit/"), denied("cannot leave the kernel out"));
    CHECK_THAT(try_open(*unprivileged, "uncore_l3c_0/read_hit/u"), has_text("EINVAL"));
    REQUIRE(daemon.reload(for_alice(uncore + "kernel = true")));
    CHECK(try_open(*unprivileged, "uncore_l3c_0/read_hit/") == "ok");
    CHECK_THAT(try_open(*unprivileged, "uncore_dmc_0/read_txns/"), denied("pmus"));
}

TEST_CASE("Tracepoints take their own right, by name or by number") {
    NEEDS_ROOT()
    const std::string all_else = "pmus = '*'\nsystem_wide = true\nkernel = true\n";
    TestDaemon daemon({"", for_alice(all_else)});
    UserClient unprivileged(daemon, alice);
    CHECK_THAT(try_open(*unprivileged, "tracepoint/config=1/"), denied("tracepoints = true"));
    const auto listed = [&] {
        return unprivileged->call("list").dump().find("sched:sched_switch") != std::string::npos;
    };

    Wire root = daemon.connect();
    NEEDS(try_open(root, "sched:sched_switch") == "ok", "a kernel with tracepoints.")
    CHECK_THAT(try_open(*unprivileged, "sched:sched_switch"), denied("tracepoints = true"));
    CHECK(unprivileged->outcome("resolve", {{"event", "sched:sched_sw*"}}) == "EACCES");
    CHECK_FALSE(listed());
    for (const char* event : {"*:*", "sched:sched_switc", "sched_switch", "tracepoint/sched_switch/",
                              "tracepoint/sched:sched_switch/"}) {
        CAPTURE(event);
        for (const char* method : {"open", "resolve"}) {
            CHECK_THAT(verdict_of(unprivileged->ask(method, {{"event", event}})),
                       (has_text("EACCES") || has_text("ENOENT") || has_text("EINVAL")) &&
                           !has_text("Did you mean") && !has_text("stands for"));
        }
    }
    REQUIRE(daemon.reload(for_alice(all_else + "tracepoints = true")));
    CHECK(try_open(*unprivileged, "sched:sched_switch") == "ok");
    CHECK(listed());
}

TEST_CASE("No grant reaches the emulator's methods") {
    NEEDS_ROOT()
    const TestDaemon daemon(
        {"generic", "[[access]]\nusers = '*'\npmus = '*'\nsystem_wide = true\nkernel = true\n"});
    UserClient unprivileged(daemon, bob);
    CHECK_THAT(verdict_of(unprivileged->ask("emulator.advance", {{"ns", 1}})), denied("only for root"));
    CHECK(unprivileged->outcome("emulator.inspect", {{"pmu", "emu_cpu"}}) == "EACCES");
    CHECK(unprivileged->call("read", {{"handles", Handles{}}})["timestamp"] == 0);
}

TEST_CASE("A reload stops the events whose right it takes away, and keeps their counts") {
    NEEDS_ROOT()
    TestDaemon daemon({"generic", for_alice("pmus = '*'\nsystem_wide = true\nkernel = true")});
    Wire root = daemon.connect();
    UserClient unprivileged(daemon, alice);
    const Handle leader = unprivileged->open("cpu-clock:u");
    const Handle member = unprivileged->open("cpu-clock", {{"leader", leader}});
    const Handle allowed = unprivileged->open("cpu-clock:u");
    unprivileged->call("subscribe", {{"handles", {member}}, {"interval", 2'000'000}});
    root.advance(1ms);

    REQUIRE(daemon.reload(for_alice("pmus = '*'\nsystem_wide = true")));
    root.advance(1ms);
    const Json stopped = unprivileged->call("read", {{"handles", {member}}, {"group", true}})["counts"];
    REQUIRE(stopped.size() == 2);
    for (const Json& count :
         {stopped[0], stopped[1], unprivileged->notifications.at(0)["params"]["counts"][0]}) {
        CHECK(count["state"] == "error");
        CHECK(count["scaled"] == 1'000'000);
        CHECK_THAT(count["reason"], has_text("kernel = true"));
    }
    CHECK(unprivileged->read(allowed)["value"] == 2'000'000);
    CHECK(unprivileged->outcome("enable", {{"handle", leader}}) == "EACCES");
    CHECK(unprivileged->outcome("open", {{"event", "dummy:u"}, {"leader", leader}}) == "EACCES");
    CHECK(unprivileged->outcome("disable", {{"handle", leader}}) == "ok");
    unprivileged->close(leader);
    CHECK(unprivileged->call("read", {{"handles", {member}}, {"group", true}})["counts"].size() == 1);

    REQUIRE(daemon.reload(""));
    CHECK_THAT(verdict_of(unprivileged->receive()), denied("[[access]]"));
    for (const Json& pmu : root.call("status").at("pmus").get<std::vector<Json>>())
        CHECK(pmu["open_events"] == 0);
}

TEST_CASE("status shows an unprivileged user nothing of other users, even on a counter that they share") {
    NEEDS_ROOT()
    const TestDaemon daemon({"generic", for_alice(all_of_emu_cpu)});
    Wire root = daemon.connect();
    root.call("emulator.run_task", {{"pid", 4242}, {"cpu", 0}});
    root.open("emu_cpu/event=0x77/D", {{"pid", 4242}});
    for (int sharer = 0; sharer < 9; ++sharer) root.open("emu_cpu/event=0x55/");
    root.advance(1ms);
    UserClient unprivileged(daemon, alice);
    CHECK(unprivileged->read(unprivileged->open("emu_cpu/event=85/"))["value"] == 0);
    for (int event = 0x70; event < 0x77; ++event) root.open(fmt::format("emu_cpu/event={:#x}/", event));

    const Json pmus = unprivileged->call("status")["pmus"];
    REQUIRE(pmus.size() == 1);
    CHECK(unprivileged->call("stats")["pmus"].size() == 1);
    CHECK(pmus[0]["open_events"] == 1);
    CHECK(pmus[0]["instances"][0]["waiting"].empty());
    int own = 0;
    for (const Json& entry : pmus[0]["instances"][0]["running"]) {
        if (entry["event"] != "(another user's)") {
            ++own;
            CHECK(entry["sharers"] == 1);
            CHECK(entry["clients"] == Json::array({{{"pid", unprivileged.pid()}, {"uid", alice.uid}}}));
            continue;
        }
        CHECK((entry["pid"].is_null() && entry["pinned"] == false && entry["clients"].empty()));
    }
    CHECK(own == 1);
    CHECK_THAT(pmus.dump(), !has_text("0x7"));
    CHECK_THAT(root.call("status").dump(), has_text("0x77") && has_text("4242"));
}

TEST_CASE("A bad entry or limit is refused with its line and key") {
    const Scratch folder;
    for (const auto& [text, words] : std::vector<std::pair<std::string, std::string>>{
             {"[[access]]\npmus = '*'", "users or groups"},
             {"[[access]]\nusers = 1", "'pmus' is missing"},
             {"[[access]]\npmus = '*'\nusers = ['no such user']", ":3: key 'users': there is no user"},
             {"[[access]]\npmus = '*'\ngroups = ['*']", "there is no group"},
             {"[[access]]\npmus = '*'\nusers = [-1]", "not between"},
             {"[[access]]\npmus = '*'\nusers = 1\nsystemwide = true", "Did you mean 'system_wide'"},
             {"[limits]\nmax_events = 0", ":2: key 'max_events'"},
             {"[limits]\nmin_interval = 10", "unit"},
         }) {
        const Finished check =
            run_perfcored({"--emulate", "generic", "--check", "--config", folder.write("a.toml", text)});
        CHECK(check.status == 1);
        CHECK_THAT(check.err, has_text(words));
    }
}

}  // namespace perfcore::testing

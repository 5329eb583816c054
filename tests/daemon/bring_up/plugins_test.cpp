// The example plug-in, in the real daemon. scripts/test-install builds it outside the tree.

#include <csignal>

#include <unistd.h>

#include "tests/support/needs.hpp"
#include "tests/support/other_users.hpp"

namespace perfcore::testing {
namespace {

namespace fs = std::filesystem;

struct InstalledPlugin {
    InstalledPlugin() { install(contents(PERFCORE_PLUGIN_FILE)); }

    void install(const std::string& bytes) const {
        folder.write("site/mailbox.so", bytes);
        for (const fs::path& path : {file, file.parent_path()}) fs::permissions(path, fs::perms{0755});
    }
    std::string refusal(const Words& more = {}) const {
        const Finished finished = run_perfcored(Words{"--emulate", machine, "--check"} + more);
        CHECK(finished.status != 0);
        return finished.output();
    }

    Scratch folder;
    fs::path file = folder.root() / "site/mailbox.so";
    std::string machine =
        folder.write("site/machine.toml", contents(PERFCORE_SOURCE_DIR "/examples/plugin/machine.toml"));
};

}  // namespace

TEST_CASE_METHOD(InstalledPlugin, "A plug-in's PMU has its events, and is multiplexed under a write limit") {
    const std::string policy = "[[policy]]\npmu = 'mailbox_0'\nwrite_limit = { writes = 4, per = '100ms' }\n";
    Connected rig({machine, policy});
    Handles handles;
    for (const char* event : {"mailbox_0/messages/", "mailbox_0/bytes/", "mailbox_0/retries/"}) {
        rig.set_rate(event, 1e9);
        handles.push_back(rig.open(event));
    }
    rig.advance(20s);
    for (const Json& count : rig.read(handles)) {
        CHECK(count["scaled"] == 20'000'000'000);
        CHECK(count["time_running"].get<double>() == Approx(20e9 * 2 / 3).epsilon(0.05));
    }
    const std::vector<std::int64_t> times = rig.inspect("mailbox_0")["write_times"];
    REQUIRE(times.size() > 100);
    for (std::size_t i = 4; i < times.size(); ++i) REQUIRE(times[i] - times[i - 4] > 100'000'000);
    CHECK_THAT(try_open(rig, "mailbox_0/event=9/"), has_text("ENOENT") && has_text("no such event"));

    CHECK(rig.reload(policy));
    CHECK_FALSE(rig.reload(policy + "[[plugin]]\npath = 'another.so'"));
    CHECK(rig.stop(SIGTERM) == 0);
}

TEST_CASE_METHOD(InstalledPlugin,
                 "A plug-in of another version, or a file that is none, is refused by name") {
    std::string bytes = contents(file);
    const std::string mark = "perfcored plug-in for ";
    install(bytes.replace(bytes.find(mark) + mark.size(), 5, "9.9.9"));
    CHECK_THAT(refusal(), has_text("site/mailbox.so' was built for perfcored '9.9.9+"));
    install("text");
    CHECK_THAT(refusal(), has_text("site/mailbox.so' is no plug-in"));
    install(contents(PERFCORE_PLUGIN_FILE).replace(0, 4, "text"));
    CHECK_THAT(refusal(), has_text("cannot load the plug-in"));
    fs::remove(file);
    CHECK_THAT(refusal(), has_text("machine.toml:2") && has_text("is no file"));
}

TEST_CASE_METHOD(InstalledPlugin, "A plug-in that a client could have written is not loaded") {
    const fs::path weak = GENERATE(false, true) ? file : file.parent_path();
    SECTION("by its mode") {
        fs::permissions(weak, GENERATE(fs::perms::group_write, fs::perms::others_write),
                        fs::perm_options::add);
        CHECK_THAT(refusal(), has_text("others can write to") && has_text(weak.filename().native() + "'"));
    }
    SECTION("by its owner") {
        NEEDS_ROOT()
        REQUIRE(::chown(weak.c_str(), alice.uid, alice.gid) == 0);
        CHECK_THAT(refusal(), has_text(weak.filename().native() + "' belongs to user 60001"));
    }
}

TEST_CASE_METHOD(InstalledPlugin, "Two plug-ins cannot have a driver of one name") {
    fs::copy_file(file, folder.root() / "site/twin.so");
    CHECK_THAT(refusal({"--config", folder.write("site/twin.toml", "[[plugin]]\npath = 'twin.so'")}),
               has_text("'mailbox'"));
}

}  // namespace perfcore::testing

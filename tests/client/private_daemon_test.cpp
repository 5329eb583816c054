#include "perfcore/client.hpp"
#include "tests/support/perfcore_runs.hpp"

namespace perfcore::testing {
namespace {

namespace fs = std::filesystem;

const Words private_stat = Words{built("perfcore")} + thunderx2 + Words{"stat"};

TEST_CASE("Ctrl-C prints the counts, because it does not reach the private daemon") {
    const bool whole_group = GENERATE(true, false);
    Process stat(private_stat + Words{"sh", "-c", "echo counting; exec sleep 600"});
    stat.await("counting");
    CHECK(fs::directory_iterator(stat.temporary())->status().permissions() == fs::perms::owner_all);

    kill(whole_group ? -stat.pid() : stat.pid(), SIGINT);
    const auto finished = stat.finish();
    CHECK(finished.status == 128 + SIGINT);
    CHECK_THAT(finished.err,
               has_text("sh: Interrupt") && has_text("uncore_l3c_0/") && has_text("time elapsed"));
    CHECK(fs::is_empty(stat.temporary()));
}

TEST_CASE("the private daemon ends and cleans up when its parent is killed") {
    Process stat(private_stat + Words{"-I10"});
    stat.await("uncore_l3c_0/");
    client::Client witness(fs::directory_iterator(stat.temporary())->path() / "sock");

    CHECK(stat.stop(SIGKILL).status == -SIGKILL);
    CHECK_THROWS_WITH(witness.next_notification(60s), has_text("closed the connection"));
    CHECK_NOTHROW(wait_until([&] { return fs::is_empty(stat.temporary()); }, "the folder to go"));
}

TEST_CASE("a bad configuration is reported with its file, line and key") {
    const Scratch scratch;
    const auto config = scratch.write("bad.toml", "[[policy]]\npmu = \"*\"\nmuxx = \"off\"\n");
    Process list(Words{built("perfcore"), "--config", config} + thunderx2 + Words{"list"});
    const auto finished = list.finish();
    CHECK(finished.status == 255);
    CHECK_THAT(finished.err, has_text("bad.toml:3") && has_text("muxx") && has_text("did not start"));
    CHECK(fs::is_empty(list.temporary()));
}

TEST_CASE("a named socket with no daemon is an error, and starts none") {
    const Scratch scratch;
    const std::string path = scratch.root() / "sock";
    for (const Words& words : {Words{built("perfcore"), "--socket", path, "list"},
                               Words{"env", "PERFCORE_SOCKET=" + path, built("perfcore"), "list"}}) {
        const auto list = run(words);
        CHECK(list.status == 255);
        CHECK_THAT(list.err, has_text("Cannot connect") && !has_text("private"));
    }
}

TEST_CASE("the command gets none of our descriptors and no blocked signal") {
    const Scratch scratch;
    const Words stat = private_stat + Words{"-o", scratch.root() / "counts"};
    CHECK(run(stat + Words{"ls", "/proc/self/fd"}).out == run({"ls", "/proc/self/fd"}).out);
    CHECK(run(stat + Words{"grep", "SigBlk", "/proc/self/status"}).out == "SigBlk:\t0000000000000000\n");
}

}  // namespace
}  // namespace perfcore::testing

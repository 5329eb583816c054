#include "daemon/system/log.hpp"

#include <csignal>
#include <regex>

#include <fcntl.h>
#include <sys/stat.h>

#include <spdlog/spdlog.h>

#include "base/process.hpp"
#include "daemon/system/log_writer.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/test_daemon.hpp"

namespace perfcore::testing {
namespace {

using daemon::LogLimit;
using daemon::LogStyle;

/// This process's own log, as the journal would get it.
class CapturedLog {
public:
    CapturedLog() {
        ::dup2(FileDescriptor(::open(file_.c_str(), O_WRONLY)).get(), STDERR_FILENO);
        daemon::open_log(LogStyle::journal);
    }
    ~CapturedLog() { ::dup2(usual_stderr_.get(), STDERR_FILENO); }

    /// What has come since the last call.
    std::string take() {
        const std::string all = contents(file_);
        return all.substr(std::exchange(taken_, all.size()));
    }

private:
    Scratch folder_;
    std::filesystem::path file_ = folder_.write("log", "");
    FileDescriptor usual_stderr_{::dup(STDERR_FILENO)};
    std::size_t taken_ = 0;
};

/// Runs a command as systemd would if its stderr were the journal.
const Words under_journal{"sh", "-c", R"x(JOURNAL_STREAM=$(stat -L -c %d:%i /proc/$$/fd/2) exec "$@")x",
                          "sh"};

}  // namespace

TEST_CASE_METHOD(CapturedLog, "A message is one line with its own priority, whatever it holds") {
    spdlog::warn("{}", std::string("a\n<0>b\r\x1b[2J") + '\0' + "é {} %v");
    CHECK(take() == "<4>a\\x0a<0>b\\x0d\\x1b[2J\\x00é {} %v\n");
    spdlog::error("{}", std::string(100'000, 'x'));
    CHECK(take() == "<3>" + std::string(4096, 'x') + "...\n");
}

TEST_CASE_METHOD(CapturedLog, "A flood is cut short, counted, and hides no message of another level") {
    ManualClock clock;
    std::optional<LogLimit> limit(std::in_place, clock);
    for (unsigned i = 0; i < LogLimit::burst; ++i) spdlog::info("chatter");
    CHECK(std::ranges::count(take(), '\n') == LogLimit::burst);
    CHECK_FALSE(clock.next_deadline());

    for (int i = 0; i < 42; ++i) spdlog::info("chatter");
    spdlog::error("grave");
    CHECK(take() == "<3>grave\n");

    const std::string report = "<4>Dropped 42 info messages, past the limit of 100 in 10s.\n";
    SECTION("the count comes when the period ends, with no further message to prompt it") {
        clock.advance(LogLimit::period);
        CHECK(take() == report);
    }
    SECTION("or when the limit is lifted") {
        limit.reset();
        CHECK(take() == report);
    }
    CHECK_FALSE(clock.next_deadline());
    spdlog::info("again");
    CHECK(take() == "<6>again\n");
}

TEST_CASE("Clients cannot flood the log, nor hide a reload in it") {
    constexpr int clients = 500;
    TestDaemon daemon({"generic", "[daemon]\nlog_level = \"debug\"\n"});
    for (int i = 0; i < clients; ++i) daemon.connect().call("hello");
    CHECK(daemon.reload());
    CHECK_THAT(daemon.log(), has_text("debug messages, past the limit"));
    CHECK(std::ranges::count(daemon.log(), '\n') < clients);
}

TEST_CASE("The journal gets priorities and no timestamps, and only the journal does") {
    const Scratch folder;
    const Words command{built("perfcored"), "--emulate", "generic", "--socket", folder.root() / "sock"};
    SECTION("while serving") {
        Process journalled(under_journal + command);
        journalled.await("Serving");
        CHECK(std::regex_match(journalled.stop(SIGTERM).err,
                               std::regex("<6>Running as .*\n<6>Serving .*\n<6>Stopped.\n")));
    }
    SECTION("when it cannot start") {
        const Finished failed =
            run(under_journal + command + Words{"--config", folder.write("bad", "x = 1")});
        CHECK(std::regex_match(failed.err, std::regex("<3>.*bad:1.*\n")));
    }
    SECTION("not where the variable was only inherited") {
        Process redirected(Words{"env", "JOURNAL_STREAM=8:1"} + command);
        redirected.await("Serving");
        CHECK_THAT(redirected.err(), has_text(" perfcored: info: Serving") && !has_text("<6>"));
    }
}

TEST_CASE("Lines that nobody reads are kept up to a limit, and the rest are counted") {
    constexpr std::size_t lines = 4000;
    const auto [ours, theirs] = make_channel();
    const auto writer = std::make_shared<daemon::LogWriter>(
        theirs.get(), [](std::size_t dropped) { return fmt::format("lost {}\n", dropped); });
    const std::string line = std::string(999, 'x') + '\n';
    for (std::size_t i = 0; i < lines; ++i) writer->write(line);

    std::size_t kept = 0;
    std::size_t dropped = 0;
    const std::unique_ptr<FILE, int (*)(FILE*)> reader(::fdopen(::dup(ours.get()), "r"), std::fclose);
    for (std::array<char, 2000> text{};
         kept + dropped < lines && std::fgets(text.data(), text.size(), reader.get());)
        text.data() == line ? ++kept : dropped += std::stoul(std::string(text.data()).substr(5));
    CHECK(kept + dropped == lines);
    CHECK(kept >= daemon::LogWriter::most_bytes / line.size());
    CHECK(dropped > 0);
}

TEST_CASE("A daemon whose stderr is a pipe that nobody reads goes on serving, and obeys SIGTERM") {
    const Scratch folder;
    const std::string pipe = folder.root() / "pipe";
    const std::string socket = folder.root() / "sock";
    REQUIRE(::mkfifo(pipe.c_str(), 0600) == 0);
    const FileDescriptor unread(::open(pipe.c_str(), O_RDWR | O_NONBLOCK | O_CLOEXEC));
    while (::write(unread.get(), "x", 1) == 1) continue;

    Process daemon({"sh", "-c", R"(exec "$@" 2>"$0")", pipe, built("perfcored"), "--private", "--emulate",
                    "generic", "--socket", socket, "--config", folder.write("config", "")});
    daemon.await("ready");
    Wire wire(socket);
    folder.write("config", "mistake");
    ::kill(daemon.pid(), SIGHUP);
    wait_until([&] { return has_text("refused_reload").match(wire.call("status").dump()); }, "the reload");
    CHECK(daemon.stop(SIGTERM).status == 0);
}

}  // namespace perfcore::testing

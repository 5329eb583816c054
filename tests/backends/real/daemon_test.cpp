// The real daemon, on a file that the test plays a device in.

#include <csignal>

#include "tests/support/catch.hpp"
#include "tests/support/fake_device_files.hpp"
#include "tests/support/test_daemon.hpp"

namespace perfcore::testing {
namespace {

class FileDevices {
public:
    bool is_counting() const { return peek(registers, l3c_control) != 0; }

    std::string device(const std::string& more = "") const {
        return l3c_on(fmt::format("type = 'file', path = '{}'{}", registers.native(), more));
    }
    Finished run_another(const std::string& config, const Words& more = {}) const {
        return run_perfcored(
            Words{"--config", folder.write("other.toml", config), "--socket", folder.root() / "sock"} + more);
    }
    Handle start_counting(Wire& wire) const {
        const Handle event = wire.open("uncore_l3c_0/read_request/");
        wait_until([&] { return wire.read(event)["state"] == "active"; }, "the event to start");
        return event;
    }

    Scratch folder;
    std::filesystem::path registers = folder.write("l3c0", std::string(0x1000, '\0'));
};

}  // namespace

TEST_CASE_METHOD(FileDevices, "A truncated file fails its PMU, which keeps its count, and no other") {
    const std::uintmax_t left = GENERATE(0U, 0x10U);
    const auto other = folder.write("dmc", std::string(0x1000, '\0'));
    Connected rig({.config = device() + fmt::format("[[device]]\ndriver = 'thunderx2'\nblock = 'dmc'\n"
                                                    "socket = 0\nbus = {{ type = 'file', path = '{}' }}\n",
                                                    other.native())});
    const Handle event = start_counting(rig);
    const Handle bystander = rig.open("uncore_dmc_0/read_txns/");
    wait_until([&] { return rig.read(bystander)["state"] == "active"; }, "the other event to start");
    poke(registers, l3c_count, 1234);
    constexpr int counted = 1234 * 16;  // the driver scales one tile up to all
    CHECK(rig.read(event)["value"] == counted);

    std::filesystem::resize_file(registers, left);
    const Json count = rig.read(event);
    CHECK(count["state"] == "error");
    CHECK(count["value"] == counted);
    CHECK_THAT(count["reason"].get<std::string>(),
               has_text(left == 0 ? "raised SIGBUS" : "has been removed"));
    CHECK(rig.read(bystander)["state"] == "active");
    CHECK(rig.stop(SIGTERM) == 0);
}

TEST_CASE("A described device that is reset or loses power gives no phantom count") {
    const Scratch folder;
    const auto registers = folder.write("registers", std::string(0x1000, '\0'));
    const auto [bank, more, fill,
                complaint] = GENERATE(table<std::string, std::string, std::uint32_t, std::string>({
        {"width = 64, high = 12", "", 0, "went backwards"},
        {"width = 64, high = 12", "", ~0U, "went backwards"},
        {"width = 32, peak_per_second = 2e9", "check = { offset = 0, equals = 7 }", 0, "is powered"},
        {"width = 32, peak_per_second = 2e9", "check = { offset = 0, equals = 7 }", ~0U, "is powered"},
        {"width = 32, peak_per_second = 2e9", "enable = { offset = 4, bits = 0 }", 0, "no longer enabled"},
    }));
    const auto description = folder.write(
        "clock.toml",
        fmt::format("name = 'clock'\nwindow = 16\nbank = {{ offset = 8, {}, events = ['ticks'] }}\n{}\n"
                    "formats.event = 'config:0'\nevents.ticks.terms = 'event=0'",
                    bank, more));
    poke(registers, 0, 7);
    poke(registers, 8, 0xF000'0000);
    Connected rig({.config = fmt::format("[[device]]\ndriver = 'described'\ndescription = '{}'\nsocket = 0\n"
                                         "bus = {{ type = 'file', path = '{}' }}",
                                         description.native(), registers.native())});
    const Handle event = rig.open("clock_0/ticks/");
    poke(registers, 8, 0xF000'1000);
    CHECK(rig.read(event)["value"] == 0x1000);

    for (const std::uint32_t offset : {0U, 4U, 12U, 8U}) poke(registers, offset, fill);
    const Json count = rig.read(event);
    CHECK(count["state"] == "error");
    CHECK(count["value"] == 0x1000);
    CHECK_THAT(count.dump(), has_text(complaint));
}

TEST_CASE_METHOD(FileDevices, "A second daemon is refused, and --check beside the first still works") {
    Connected rig({.config = device()});
    start_counting(rig);

    const Finished second = run_another(device());
    CHECK(second.status == 1);
    CHECK_THAT(second.err, has_text("held by another perfcored (process "));

    // By a path from the configuration's folder.
    const Finished check = run_another(l3c_on("type = 'file', path = 'l3c0'"), {"--check"});
    CHECK(check.status == 0);
    CHECK_THAT(check.out, has_text("uncore_l3c_0 (driver thunderx2)"));
    CHECK_THAT(check.err, has_text("held by another perfcored"));
    CHECK(is_counting());
}

TEST_CASE_METHOD(FileDevices, "Leftovers are ours after a crash, and another's after a clean exit") {
    Connected rig({.config = device()});
    start_counting(rig);
    rig.stop(SIGKILL);
    REQUIRE(is_counting());

    // Neither a check nor a start that fails may lose the mark.
    CHECK(run_another(device(), {"--check"}).status == 0);
    CHECK_THAT(run_another(device() + "[[device]]\ndriver = 'none'").err, has_text("'none'"));
    rig.start();
    CHECK_THAT(rig.log(), has_text("An earlier perfcored left counters running"));
    CHECK(rig.stop(SIGTERM) == 0);
    CHECK_FALSE(is_counting());

    poke(registers, l3c_control, 0x68);
    CHECK_THAT(run_another(device()).err, has_text("held by another tool"));
    TestDaemon taker({.config = device(", take = true")});
    CHECK_THAT(taker.log(), has_text("Taking the device from another tool"));
}

TEST_CASE_METHOD(FileDevices, "A check leaves no lock file") {
    CHECK(run_another(device(), {"--check"}).status == 0);
    CHECK_FALSE(std::filesystem::exists(registers.native() + ".0.lock"));
}

TEST_CASE_METHOD(FileDevices, "In a crash loop, each life waits a whole window for its first write") {
    constexpr std::chrono::milliseconds window{700};
    const std::string limit =
        "[[policy]]\npmu = 'uncore_l3c_0'\nwrite_limit = { writes = 2, per = '700ms' }\n";
    auto born = std::chrono::steady_clock::now();
    TestDaemon daemon({.config = device() + limit});
    for (int life = 0; life < 3; ++life) {
        Wire wire = daemon.connect();
        wire.open("uncore_l3c_0/read_request/");
        wait_until([&] { return is_counting(); }, "a write");
        CHECK(std::chrono::steady_clock::now() - born > window);  // a busy machine only adds to it

        daemon.stop(SIGKILL);
        poke(registers, l3c_control, 0);
        born = std::chrono::steady_clock::now();
        daemon.start();
    }
}

TEST_CASE_METHOD(FileDevices, "A crash stops the device, though the write limit makes it wait") {
    const int signal = GENERATE(SIGABRT, SIGSEGV, SIGBUS);
    Connected rig(
        {.config =
             device() + "[[policy]]\npmu = 'uncore_l3c_0'\nwrite_limit = { writes = 3, per = '300ms' }\n",
         .launcher = {"prlimit", "--core=0"}});
    start_counting(rig);
    REQUIRE(is_counting());
    CHECK(rig.stop(signal) != 0);
    CHECK_FALSE(is_counting());
}

}  // namespace perfcore::testing

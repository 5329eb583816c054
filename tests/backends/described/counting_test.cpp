// Described PMUs as a client meets them, through the daemon and its socket.

#include <cmath>
#include <csignal>

#include "tests/support/catch.hpp"
#include "tests/support/described_bench.hpp"
#include "tests/support/test_daemon.hpp"

namespace perfcore::testing {

namespace {

std::string hha_event(int number) { return fmt::format("hisi_hha_0/event={}/", number); }

/// One 16-bit counter.
std::string narrow_counter(double peak, const std::string& more = "") {
    return fmt::format(
        "name = 'narrow'\nwindow = 16\nformats.event = 'config:0-7'\nevents.ticks.terms = 'event=0'\n"
        "[[bank]]\noffset = 0\nwidth = 16\npeak_per_second = {}\nevents = ['ticks']\n"
        "enable = {{ offset = 4, bits = 0 }}\n{}\n",
        peak, more);
}

}  // namespace

TEST_CASE("Each shipped description counts exactly through many wraps") {
    const auto [event, per_second, bits, wrap_count] =
        GENERATE(table<std::string, double, int, int>({{"xhci_0/microframes/", 8000, 14, 300},
                                                       {"intel_hda_0/wall_clock/", 24e6, 32, 100},
                                                       {"hisi_hha_0/sdir-hit/", 1e10, 48, 20},
                                                       {"hpet/ticks/", 1e8, 32, 100}}));
    const bool junk = GENERATE(false, true);
    CAPTURE(event, junk);
    Connected rig({"described", fmt::format("emulator.junk = {}", junk)});
    rig.set_rate(event, per_second);
    const Handle handle = rig.open(event);
    const std::chrono::seconds wrap{std::llround(std::ceil(std::ldexp(1, bits) / per_second))};
    for (int i = 0; i < wrap_count; ++i) rig.advance(wrap);

    const Json count = rig.read(handle);
    CHECK(count["value"].get<double>() >= std::ldexp(wrap_count, bits));
    CHECK(count["value"] == rig.truth(event));
    CHECK(count["time_running"] == count["time_enabled"]);
    CHECK_FALSE(count.contains("flags"));
    CHECK(rig.stop(SIGTERM) == 0);
}

TEST_CASE("Any number of events read one free-running counter, and it runs until the last is closed") {
    Connected rig({"described", "[[policy]]\npmu = '*'\nshare = false"});
    const Handle early = rig.open("xhci_0/microframes/");
    rig.advance(3s);
    const Handle late = rig.open("xhci_0/microframes/");
    rig.advance(3s);
    CHECK(rig.read(early)["value"] == 48'000);
    rig.close(early);
    rig.advance(3s);
    CHECK(rig.read(late)["value"] == 48'000);
    rig.close(late);
    CHECK(rig.inspect("xhci_0")["counting"] == false);
    CHECK(rig.inspect("xhci_0")["write_times"].size() == 2);
}

TEST_CASE("Groups on a described PMU are multiplexed whole") {
    Connected rig({"described", "[[policy]]\npmu = 'hisi_hha_0'\nmux = 'rotate'\nmux_interval = '4ms'"});
    Handles handles;
    for (int event = 0; event < 24; ++event) {
        rig.set_rate(hha_event(event), 1e6 * (event + 1));
        const Json group =
            event % 8 == 0 ? Json::object() : Json{{"leader", handles.at(handles.size() / 8 * 8)}};
        handles.push_back(rig.open(hha_event(event), group));
    }
    rig.advance(1200ms);
    int event = 0;
    for (const Json& count : rig.read(handles)) {
        CHECK(count["time_running"] == 800'000'000);
        CHECK(count["scaled"] == rig.truth(hha_event(event++)));
    }

    for (event = 24; event < 32; ++event) rig.open(hha_event(event), {{"leader", handles[0]}});
    CHECK(rig.outcome("open", {{"event", hha_event(32)}, {"leader", handles[0]}}) == "EINVAL");
    for (const char* refused : {"hisi_hha_0/rx_outer/u", "hisi_hha_0/rx_outer,period=9/",
                                "hisi_hha_0/config1=1/", "hisi_hha_0/config=0x100/", "hpet_0/event=1/"})
        CHECK(rig.outcome("open", {{"event", refused}}) == "EINVAL");
}

TEST_CASE("Rotation keeps to the write limit by the model's own log") {
    Connected rig({"described",
                   "emulator.junk = true\n[[policy]]\npmu = 'hisi_hha_0'\nmux = 'rotate'\n"
                   "write_limit = { writes = 8, per = '50ms' }"});
    Handles handles;
    for (int event = 0; event < 20; ++event) {
        rig.set_rate(hha_event(event), 1e9);
        handles.push_back(rig.open(hha_event(event)));
    }
    rig.advance(5s);
    for (const Json& count : rig.read(handles)) {
        CHECK(count["time_running"] > 2'000'000'000);
        CHECK(count["value"] == count["time_running"]);
    }
    const auto times = rig.inspect("hisi_hha_0")["write_times"].get<std::vector<std::int64_t>>();
    CHECK(times.size() > 200);
    for (std::size_t i = 8; i < times.size(); ++i) REQUIRE(times[i] - times[i - 8] > 50'000'000);
}

TEST_CASE("After a suspend a described PMU is set up again, and its reset is not taken for a count") {
    const std::string event = GENERATE("hisi_hha_0/rx_outer/", "xhci_0/microframes/", "hpet_0/ticks/");
    Connected rig({"described"});
    rig.set_rate(event, 8000);
    const Handle handle = rig.open(event);
    rig.advance(3s);
    CHECK(rig.read(handle)["value"] == 24'000);
    rig.call("emulator.fault", {{"kind", "suspend"}});
    rig.advance(3s);
    const Json count = rig.read(handle);
    CHECK(count["value"] == 48'000);
    CHECK(count["flags"] == Json{"gap"});
}

TEST_CASE("An event goes only on the counters that its description allows") {
    const Scratch folder;
    const std::string file = folder.write("mixed.toml", R"(
        name = "mixed"
        window = 0x100
        formats = { event = "config:0-7", port = "config1:0-3" }
        [events]
        cycles = { terms = "event=0xff" }
        bytes = { terms = "event=7,port=?", unit = "B", scale = 64 }
        [[bank]]
        offset = 0
        access = 64
        width = 64
        events = ["cycles"]
        [[bank]]
        count = 3
        offset = 0x10
        width = 32
        peak_per_second = 1e9
        select = [{ term = "event", offset = 0x20, bits = "0-7", off = 0 }, { term = "port", offset = 0x30 }]
        constraint = { terms = "event=7", counters = [2] }
    )");
    Connected rig({"generic", described_device("mixed", file)});
    const Handle leader = rig.open("mixed/event=1/");
    const std::vector<std::string> members{"mixed/bytes,port=5/", "mixed/cycles/", "mixed/event=2/"};
    Handles handles;
    for (const std::string& event : members) handles.push_back(rig.open(event, {{"leader", leader}}));
    rig.advance(10s);
    for (std::size_t i = 0; i < members.size(); ++i)
        CHECK(rig.read(handles[i])["value"] == rig.truth(members[i]));
    const Json registers = rig.inspect("mixed")["registers"];
    CHECK(registers["0x28"] == "0x7");
    CHECK(registers["0x38"] == "0x5");

    CHECK(rig.outcome("open", {{"event", "mixed/event=7/"}, {"leader", rig.open("mixed/bytes,port=1/")}}) ==
          "EINVAL");
    CHECK(rig.outcome("open", {{"event", "mixed/event=0/"}}) == "EINVAL");
}

TEST_CASE("A counter that outruns its described peak rate is put in error, not believed") {
    // The counter wraps every 65,536 events, so at the second rate only its flag shows that it is too fast.
    const std::string flag = "overflow = { offset = 8, bits = 0 }";
    const auto [per_second, more, complaint] = GENERATE_COPY(table<double, std::string, std::string>(
        {{120'000, "", "jumped by more than"}, {(64 * 65'536) + 8928, flag, "flagged a wrap"}}));
    const Scratch folder;
    Connected rig(
        {"generic", described_device("narrow", folder.write("said.toml", narrow_counter(65536, more)),
                                     folder.write("true.toml", narrow_counter(5e6, more)))});
    rig.set_rate("narrow/ticks/", 65536);
    const Handle handle = rig.open("narrow/ticks/");
    rig.advance(10s);
    CHECK(rig.read(handle)["value"] == 655'360);

    rig.set_rate("narrow/ticks/", per_second);
    rig.advance(10s);
    const Json count = rig.read(handle);
    CHECK(count["state"] == "error");
    CHECK(count["value"] == 655'360);
    CHECK_THAT(count.dump(), has_text(complaint) && has_text("said.toml:5"));
}

TEST_CASE("A device is refused by the line that is wrong") {
    const Scratch folder;
    const auto check = [&](const std::string& config) {
        const Finished finished = run_perfcored(
            {"--check", "--emulate", "described", "--config", folder.write("etc/main.toml", config)});
        CHECK((finished.status == 0) == finished.err.empty());
        return finished.output();
    };
    folder.write("etc/pmus/good.toml", "\xEF\xBB\xBF# saved on Windows\r\n" + narrow_counter(1000, "\r"));
    folder.write("etc/pmus/bad.toml", narrow_counter(1000, "overflow = { offset = 4, bits = 0 }"));
    folder.write("etc/pmus/v1.toml", narrow_counter(1000, "[[check]]\noffset = 12\nequals = 1"));
    folder.write("etc/pmus/v2.toml", narrow_counter(1000, "[[check]]\noffset = 12\nequals = 2"));

    CHECK_THAT(check(described_device("mine", "pmus/good.toml")),
               has_text("mine (driver described, emulated)"));
    CHECK_THAT(check(described_device("mine", "pmus/bad.toml")), has_text("pmus/bad.toml:11: "));
    CHECK_THAT(check(described_device("mine", "pmus/none.toml")),
               has_text("main.toml:3: ") && has_text("No such file"));
    CHECK_THAT(check(described_device("mine", "hpte")),
               has_text("main.toml:3: ") && has_text("Did you mean 'hpet'?"));
    CHECK_THAT(check(described_device("hpet_0", "hpet")),
               has_text("main.toml:6: ") && has_text("hpet_0 already"));
    CHECK_THAT(check(described_device("mine", "pmus/v1.toml", "pmus/v2.toml")),
               has_text("has 0x2 in the field at 0xc") && has_text("v1.toml:11 expects 0x1;"));
    CHECK_THAT(check("emulator.models.xhci.rates.microframes = 9000"),
               has_text("main.toml:1: ") && has_text("8100"));
    CHECK_THAT(check("[[policy]]\npmu = 'hisi_hha_0'\nwrite_limit = { writes = 6, per = '1s' }"),
               has_text("needs 7 writes"));
}

}  // namespace perfcore::testing

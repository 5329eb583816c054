// Each feature of a description that no shipped one shows, on a small invented device.

#include "tests/support/catch.hpp"
#include "tests/support/described_bench.hpp"
#include "tests/support/refusal.hpp"
#include "tests/support/register_trace.hpp"

namespace perfcore::testing {
namespace {

/// `top` goes at the top of the file, and `bank` in its bank of two counters.
std::string two_counters(const std::string& top,
                         const std::string& bank = "select = { offset = 0x40, term = 'event' }") {
    return fmt::format(
        "format = 2\nname = 'dut'\nwindow = 0x100\nformats = {{ event = 'config:0-11', port = 'config1:0-7' "
        "}}\n"
        "events.reads.terms = 'event=1'\n{}\n[[bank]]\ncount = 2\noffset = 0\nwidth = 32\npeak_per_second = "
        "1e9\n"
        "enable = {{ offset = 0x50, bits = 0, per_register = 2 }}\n{}\n",
        top, bank);
}

/// A daemon that is given a description, and no machine.
class Alone : Scratch, public Connected {
public:
    explicit Alone(const std::string& description) : Connected({write("dut.toml", description)}) {}
};

/// The same, with a model that is not as described.
class Misdescribed : Scratch, public Connected {
public:
    Misdescribed(const std::string& description, const std::string& of_model)
        : Connected(
              {"[emulator]\nsockets = ['0']\n" +
               described_device("dut_0", write("dut.toml", description), write("model.toml", of_model))}) {}
};

}  // namespace

TEST_CASE("A term reaches its field with a default, in slices, looked up, one-hot, inverted or as a flag") {
    const auto [select, terms, value] = GENERATE(table<std::string, std::string, std::uint64_t>({
        {"term = 'port', default = 9", "", 9},
        {"term = 'port', default = 9", ",port=2", 2},
        {"term = 'port', slice = '4-7'", ",port=0xa0", 0xa},
        {"term = 'port', map = { 0 = 1, 3 = 0x30 }", ",port=3", 0x30},
        {"term = 'port', one_hot = 0", ",port=5", 0x20},
        {"term = 'port', invert = true", ",port=1", 0xfe},
        {"when = 'port!=0', value = 1, otherwise = 2", ",port=7", 1},
        {"when = 'port!=0', value = 1, otherwise = 2", "", 2},
    }));
    CAPTURE(select, terms);
    Alone rig(two_counters(
        "",
        fmt::format("select = [{{ offset = 0x40, term = 'event' }}, {{ offset = 0x60, bits = '0-7', {} }}]",
                    select)));
    const std::string event = "dut_0/reads" + terms + "/";
    rig.set_rate(event, 500);
    const Handle handle = rig.open(event);
    rig.advance(2s);
    CHECK(last_writes(rig, "dut_0").at(0x60) == value);
    CHECK(rig.value(handle) == 1000);
}

TEST_CASE("A term may be wider than its field, and the term that fits no counter is named") {
    Alone rig(two_counters("", "select = { offset = 0x40, bits = '0-5', term = 'event' }"));
    CHECK(try_open(rig, "dut_0/event=0x3f/") == "ok");
    CHECK_THAT(try_open(rig, "dut_0/event=0x40/"), has_text("EINVAL") && has_text("with event=0x40;"));
    CHECK_THAT(try_open(rig, "dut_0/event=1,port=2/"), has_text("EINVAL") && has_text("with port=0x2;"));
}

TEST_CASE("A term that only a condition tests may have no value that fails it") {
    Alone rig(
        two_counters("filter = { offset = 0x60, bits = 0, when = ['event=7,port=2', 'port=3'], value = 1 }"));
    for (const char* terms : {"event=7,port=2", "event=1,port=3", "event=7"})
        CHECK(try_open(rig, fmt::format("dut_0/{}/", terms)) == "ok");
    CHECK_THAT(try_open(rig, "dut_0/event=1,port=2/"), has_text("with port=0x2;"));
    CHECK_THAT(try_open(rig, "dut_0/event=7,port=200/"), has_text("with port=0xc8;"));
}

TEST_CASE("The term at fault is one of the bank that the event is meant for") {
    Alone rig(two_counters(
        "",
        "select = { offset = 0x40, bits = '0-3', term = 'event' }\nonly = 'port=0'\n[[bank]]\ncount = 1\n"
        "offset = 8\naccess = 64\nwidth = 64\nonly = 'port=1'\nselect = { offset = 0x60, term = 'event' }"));
    CHECK_THAT(try_open(rig, "dut_0/event=0x10/"), has_text("with event=0x10;"));
}

TEST_CASE("A user's term replaces that of a named event, but an event's number is ORed as perf does it") {
    Alone rig(two_counters("events.local.terms = 'event=1,port=3'",
                           "select = [{ offset = 0x40, term = 'event' }, { offset = 0x60, term = 'port' }]"));
    rig.open("dut_0/local,port=4,event=2/");
    CHECK(last_writes(rig, "dut_0") == Written{{0x40, 3}, {0x50, 1}, {0x60, 4}});
}

TEST_CASE("Every step of a sequence is written, in order, though its register reads that value already") {
    Alone rig(two_counters(R"(
        setup = [{ offset = 0x80, bits = 0, value = 0 }, { offset = 0x80, bits = 0, value = 1 },
                 { offset = 0x80, bits = 0, value = 1 }]
        enable = { offset = 0x84, bits = 0 }
        start = { offset = 0x88, bits = 1, value = 1 }
        poll = { offset = 0x8c, value = 5 }
        stop = { offset = 0x88, bits = 2, value = 1 }
        register = { offset = 0x88, self_clearing = '1-2' })"));
    rig.close(rig.open("dut_0/reads/"));
    CHECK(traced_writes(rig, "dut_0") == WriteList{{0x80, 0},
                                                   {0x80, 1},
                                                   {0x80, 1},
                                                   {0x40, 1},
                                                   {0x50, 1},
                                                   {0x84, 1},
                                                   {0x88, 2},
                                                   {0x8c, 5},
                                                   {0x8c, 5},
                                                   {0x50, 0},
                                                   {0x84, 0},
                                                   {0x88, 4}});
}

TEST_CASE("A sequence waits for a bit, and one that never comes is an error") {
    const std::string waits =
        two_counters("setup = [{ offset = 0x80, value = 1 }, { offset = 0x84, bits = 3, wait_for = 1 }]");
    Alone ready(waits);
    CHECK(ready.read(ready.open("dut_0/reads/"))["state"] == "active");
    const Json trace = ready.call("registers", {{"pmu", "dut_0"}})["trace"];
    Words seen;
    for (const Json& access : trace) {
        if (access["register"] == "0x84") seen.push_back(access["value"]);
    }
    CHECK(seen == Words{"0x0", "0x8"});

    Misdescribed stuck(waits, two_counters("register = [{ offset = 0x80 }, { offset = 0x84 }]"));
    CHECK_THAT(stuck.read(stuck.open("dut_0/reads/"))["reason"], has_text("0x84 still holds 0x0 after 1ms"));
}

TEST_CASE("A counter that stops at all ones is an error, unless its description restarts it") {
    const std::string select = "select = { offset = 0x40, term = 'event' }\n";
    const std::string saturates = select + "at_max = 'saturate'\ncleared_by = { offset = 0x70, value = 1 }\n";
    const auto [bank, state] = GENERATE_COPY(
        table<std::string, std::string>({{select, "error"},
                                         {saturates, "error"},
                                         {saturates + "restart = { offset = 0x70, value = 1 }", "active"}}));
    CAPTURE(bank);
    Misdescribed rig(two_counters("", bank), two_counters("", saturates));
    rig.set_rate("dut_0/reads/", 1e9);
    const Handle handle = rig.open("dut_0/reads/");
    rig.advance(10s);
    const Json count = rig.read(handle);
    CHECK(count["state"] == state);
    CHECK((count["value"] == 10'000'000'000) == (state == "active"));
}

TEST_CASE(
    "A counter that has stopped at all ones is an error for events that take turns on it, or come later") {
    const std::string select = "select = { offset = 0x40, term = 'event' }\n";
    Misdescribed rig(two_counters("", select), two_counters("", select + "at_max = 'saturate'"));
    for (const Words& events :
         {Words{"dut_0/event=1/", "dut_0/event=2/", "dut_0/event=3/"}, Words{"dut_0/event=4/"}}) {
        Handles handles;
        for (const std::string& event : events) {
            rig.set_rate(event, 1e9);
            handles.push_back(rig.open(event));
        }
        rig.advance(10s);
        for (const Handle handle : handles) {
            CHECK_THAT(rig.read(handle).dump(), has_text("has stopped at all ones"));
            rig.close(handle);
        }
    }
}

TEST_CASE("A counter that is said to wrap may go idle at all ones") {
    Alone rig(two_counters("", "select = { offset = 0x40, term = 'event' }\nat_max = 'wrap'"));
    rig.set_rate("dut_0/reads/", 858'993'459);
    const Handle handle = rig.open("dut_0/reads/");
    rig.advance(5s);
    rig.set_rate("dut_0/reads/", 0);
    rig.advance(5s);
    CHECK(rig.read(handle)["state"] == "active");
    CHECK(rig.value(handle) == 0xffff'ffff);
}

TEST_CASE("The poll sequence also comes before the readings on each side of a pause") {
    Alone rig(two_counters(
        "poll = { offset = 0x8c, value = 5 }\nenable = { offset = 0x84, bits = 0, off_to_change = true }"));
    rig.open("dut_0/event=1/");
    const auto before = std::ssize(traced_writes(rig, "dut_0"));
    rig.open("dut_0/event=2/");
    const WriteList writes = traced_writes(rig, "dut_0");
    const WriteList pause{{0x8c, 5}, {0x84, 0}, {0x44, 2}, {0x50, 3}, {0x84, 1}, {0x8c, 5}};
    CHECK(std::search(writes.begin() + before, writes.end(), pause.begin(), pause.end()) != writes.end());
}

TEST_CASE("Fixed events cannot differ in a filter alone, or have bits that no filter takes") {
    const auto with_fixed = [](const std::string& terms) {
        return two_counters(
            "filter = { offset = 0x60, term = 'port', slice = '0-3' }\nevents.a.terms = "
            "'event=7,port=1'\nevents.b.terms = '" +
                terms + "'",
            "select = { offset = 0x40, term = 'event' }\n[[bank]]\nevents = ['a', 'b']\noffset = 8\naccess = "
            "64\nwidth = 64");
    };
    CHECK_THAT(refusal_of([&] { const DescribedBench bench(with_fixed("event=7,port=2")); }),
               has_text("same code as 'b', filters aside"));
    Alone rig(with_fixed("event=8"));
    CHECK(try_open(rig, "dut_0/a,port=2/") == "ok");
    CHECK_THAT(try_open(rig, "dut_0/a,port=0x31/"), has_text("with port=0x31;"));
}

TEST_CASE("Another tool is found though it counts on one copy only") {
    const Scratch folder;
    const auto bus = [&](const char* file, char enables) {
        return fmt::format(
            "{{ type = 'file', path = '{}' }}",
            folder.write(file, std::string(0x100, '\0').replace(0x50, 1, 1, enables)).native());
    };
    const std::string config =
        fmt::format("[[device]]\ndriver = 'described'\ndescription = '{}'\nsocket = 0\nbus = [{}, {}]\n",
                    folder.write("dut.toml", two_counters("")).native(), bus("idle", 0), bus("busy", 2));
    CHECK_THAT(run_perfcored({"--check", "--config", folder.write("config.toml", config)}).err,
               has_text("the register at 0x50 holds 0x2"));
}

TEST_CASE("A counter that does not wrap is in error when it goes back, however fast it was") {
    Alone rig(two_counters("", "select = { offset = 0x40, term = 'event' }\nat_max = 'saturate'"));
    rig.set_rate("dut_0/reads/", 1e9);
    const Handle handle = rig.open("dut_0/reads/");
    rig.advance(4250ms);
    CHECK(rig.value(handle) == 4'250'000'000);
    rig.call("emulator.access", {{"pmu", "dut_0"}, {"register", 0}, {"value", 0}});
    rig.advance(50ms);
    const Json count = rig.read(handle);
    CHECK_THAT(count["reason"], has_text("went back from 0xfd51da80"));
    CHECK(count["value"] == 4'250'000'000);
}

TEST_CASE("A switch that reads 0 is not on, and one that is on is named with its value") {
    const std::uint32_t found = GENERATE(0U, 1U, 2U);
    DescribedBench bench(two_counters("enable = { offset = 0x80, bits = '0-1', on = 1, off = 2 }"));
    bench.window().write(bus::Reg32{0x50}, 1);
    bench.window().write(bus::Reg32{0x80}, found);
    bench.probe();
    CHECK(bench.instance().has_leftovers() == (found == 1));
    CHECK(bench.instance().sign_of_leftovers() == (found == 1 ? "the register at 0x80 holds 0x1" : ""));
}

TEST_CASE("Copies of a device are all programmed, and their counts added") {
    const Scratch folder;
    Connected rig({fmt::format(R"(
        [emulator]
        sockets = ['0']
        models.m = {{ type = 'described', description = '{0}', copies = 3 }}
        [[device]]
        driver = 'described'
        description = '{0}'
        socket = 0
        bus = [{{ type = 'emulator', model = 'm' }}, {{ type = 'emulator', model = 'm', offset = 0x1000 }},
               {{ type = 'emulator', model = 'm', offset = 0x2000 }}]
        )",
                               folder.write("dut.toml", two_counters("")).native())});
    rig.set_rate("dut_0/reads/", 3e9);
    const Handle handle = rig.open("dut_0/reads/");
    rig.advance(100s);
    CHECK(rig.value(handle) == 300'000'000'000);
    CHECK(register_at(rig.inspect("dut_0"), 0x2040) == 1);
    CHECK(rig.stats("dut_0")["writes"] == 6);
}

// The MSRs are those of AMD's L3 counters and of RAPL.
TEST_CASE("A description may be of MSRs, and take an event's scale from one") {
    Alone rig(R"(
        format = 2
        name = 'dut'
        registers = 'msr'
        register = { offset = 0xc0010299, reset = 0xa1003 }
        id.unit = { offset = 0xc0010299, bits = '8-12' }
        formats.event = 'config:0-7'
        events = { energy = { terms = 'event=0xff', unit = 'Joules', scale_shift = 'unit' }, hits.terms = 'event=4' }
        [[bank]]
        count = 6
        offset = 0xc0010231
        stride = 2
        width = 48
        peak_per_second = 1e10
        select = { offset = 0xc0010230, stride = 2, bits = '0-7', term = 'event' }
        enable = { offset = 0xc0010230, stride = 2, bits = 22 }
        [[bank]]
        events = ['energy']
        offset = 0xc001029b
        width = 32
        peak_per_second = 1e8
    )");
    rig.open("dut_0/event=1/");
    const Handles handles{rig.open("dut_0/hits/"), rig.open("dut_0/energy/")};
    rig.advance(1000s);
    CHECK(rig.value(handles[0]) == rig.truth("dut_0/hits/"));
    CHECK(rig.value(handles[1]) == rig.truth("dut_0/energy/"));
    CHECK(last_writes(rig, "dut_0") == Written{{0xc001'0230, 0x40'0001}, {0xc001'0232, 0x40'0004}});
    CHECK(rig.call("resolve", {{"event", "dut_0/energy/"}})["matches"][0]["scale"] == 1.0 / 65'536);
}

}  // namespace perfcore::testing

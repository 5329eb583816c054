// The Intel uncore as a client meets it, through the daemon and its socket.

#include "tests/support/catch.hpp"
#include "tests/support/test_daemon.hpp"

namespace perfcore::testing {
namespace {

using Names = std::vector<std::string>;

std::string package_machine(unsigned cpu_model, unsigned cores, const std::string& model_keys) {
    return fmt::format(
        "[emulator]\nsockets = ['0-1']\n"
        "[emulator.models]\npackage = {{ type = 'intel_package', {} }}\n"
        "[[device]]\ndriver = 'intel_uncore'\nblock = 'package'\ncpu_model = {}\ncores = {}\nsocket = 0\n"
        "bus = {{ type = 'emulator', model = 'package' }}\n",
        model_keys, cpu_model, cores);
}

struct IntelRig : Connected {
    explicit IntelRig(const std::string& machine = "skylake", const std::string& config = "")
        : Connected({machine, config}) {}
    IntelRig(unsigned cpu_model, unsigned cores, const std::string& model_keys)
        : Connected({package_machine(cpu_model, cores, model_keys)}) {}

    std::uint64_t peek(const std::string& pmu, unsigned address) {
        return register_at(inspect(pmu), address);
    }
    std::uint64_t msr(unsigned number) { return peek("uncore_clock", number); }
    Names pmus() {
        Names names;
        const Json list = call("list");
        for (const Json& pmu : list["pmus"]) {
            if (pmu["driver"] == "intel_uncore") names.push_back(pmu["name"]);
        }
        return names;
    }
};

}  // namespace

TEST_CASE("The skylake machine has four CBos, the ARB, the clock and the IMC") {
    CHECK(IntelRig().pmus() == Names{"uncore_cbox_0", "uncore_cbox_1", "uncore_cbox_2", "uncore_cbox_3",
                                     "uncore_arb", "uncore_clock", "uncore_imc"});
}

TEST_CASE("An event programs its select and is read from its counter") {
    const auto [event, select_at, select, counter_at] =
        GENERATE(table<std::string, unsigned, unsigned, unsigned>({
            {"uncore_cbox_0/event=0x34,umask=0x8f/", 0x700, 0x408F34, 0x706},
            {"uncore_cbox_0/UNC_CBO_CACHE_LOOKUP.ANY_MESI/", 0x700, 0x408F34, 0x706},
            {"uncore_cbox_6/event=0x22,umask=0x48,edge,inv,cmask=1/", 0x760, 0x01C44822, 0x766},
            {"uncore_cbox_7/event=0x34,umask=0x11/", 0xF70, 0x401134, 0xF76},
            {"uncore_arb/event=0x80,umask=0x01,cmask=1/", 0x3B2, 0x01400180, 0x3B0},
            {"uncore_cbox_0/clockticks/", 0x394, 0x400000, 0x395},
            {"uncore_cbox_0/config=0xff/", 0x394, 0x400000, 0x395},
            {"UNC_CLOCK.SOCKET", 0x394, 0x400000, 0x395},
        }));
    CAPTURE(event);
    IntelRig rig(0x9E, 8, "generation = 'skylake', cboxes = 8");
    const std::uint64_t before = rig.msr(counter_at);
    const Handle handle = rig.open(event);
    CHECK(rig.msr(select_at) == select);
    CHECK(rig.msr(0xE01) == 0x2000001F);

    rig.advance(1s);
    CHECK(rig.value(handle) > 0);
    CHECK(rig.value(handle) == rig.truth(event));
    CHECK(rig.value(handle) == ((rig.msr(counter_at) - before) & low_bits(44)));
    rig.close(handle);
    CHECK(rig.msr(select_at) == 0);
    CHECK(rig.msr(0xE01) == 0);
    CHECK(rig.inspect("uncore_clock")["faults"] == 0);
}

TEST_CASE("A CBo has two counters") {
    IntelRig rig;
    const Handle leader = rig.open("uncore_cbox_3/event=0x34,umask=0x8f/");
    const Handle second = rig.open("uncore_cbox_3/event=0x22,umask=0x48/", {{"leader", leader}});
    CHECK(rig.msr(0x731) == 0x404822);
    CHECK(rig.open_outcome("uncore_cbox_3/event=0x22,umask=0x44/", {{"leader", leader}}) == "EINVAL");
    rig.advance(1s);
    CHECK(rig.value(second) == rig.msr(0x737) + 0x100);
}

TEST_CASE("An occupancy event moves a running event off ARB counter 0, and neither loses a count") {
    const bool grouped = GENERATE(true, false);
    IntelRig rig;
    rig.set_rate("uncore_arb/event=0x81,umask=1/", 1000);
    rig.set_rate("uncore_arb/event=0x80,umask=1/", 7000);
    const Handle requests = rig.open("uncore_arb/event=0x81,umask=1/");
    CHECK(rig.msr(0x3B2) == 0x400181);
    rig.advance(1s);
    const Handle occupancy =
        rig.open("uncore_arb/event=0x80,umask=1/", grouped ? Json{{"leader", requests}} : Json::object());
    CHECK(rig.msr(0x3B2) == 0x400180);
    CHECK(rig.msr(0x3B3) == 0x400181);
    rig.advance(1s);
    CHECK(rig.value(requests) == 2000);
    CHECK(rig.value(occupancy) == 7000);
}

TEST_CASE("Groups that no assignment fits are refused") {
    const auto [machine, first, second] = GENERATE(table<std::string, std::string, std::string>({
        {"skylake", "uncore_arb/event=0x80,umask=1/", "uncore_arb/event=0x83,umask=0x40/"},
        {"skylake", "uncore_cbox_0/clockticks/", "uncore_clock/clockticks/"},
        {"skylake", "uncore_cbox_0/clockticks/", "uncore_cbox_0/event=0x34,umask=0x8f/"},
        {"sandybridge-ep", "uncore_imc_1/clockticks/", "uncore_imc_1/clockticks/"},
    }));
    IntelRig rig(machine);
    CHECK(rig.open_outcome(second, {{"leader", rig.open(first)}}) == "EINVAL");
}

TEST_CASE("Codes that a box does not have are refused") {
    IntelRig client;
    for (const char* event :
         {"uncore_cbox_1/clockticks/", "uncore_cbox_3/config=0xff/", "uncore_arb/config=0xff/",
          "uncore_cbox_0/event=0xff,umask=0x10/", "uncore_arb/event=0xff,umask=0x20/",
          "uncore_cbox_0/event=0xff,umask=1/", "uncore_cbox_0/clockticks,edge/",
          "uncore_cbox_0/config=0x400034/", "uncore_arb/config=0x20000081/", "uncore_arb/config=0x100000081/",
          "uncore_arb/event=0x81,config1=1/", "uncore_clock/event=0/", "uncore_clock/config=0x1ff/",
          "uncore_imc/event=0/", "uncore_imc/event=6/", "uncore_imc/config=0x101/"}) {
        CAPTURE(event);
        CHECK(client.open_outcome(event) == "EINVAL");
    }
    IntelRig server("sandybridge-ep");
    CHECK(server.open_outcome("uncore_imc_0/event=0xff,umask=1/") == "EINVAL");
    CHECK(server.open_outcome("uncore_imc_0/config=0x100004/") == "EINVAL");
}

TEST_CASE("No Intel uncore PMU samples, follows a task or excludes a mode") {
    const auto [machine, event] = GENERATE(table<std::string, std::string>({
        {"skylake", "uncore_cbox_0/event=0x34/"},
        {"skylake", "uncore_arb/event=0x81/"},
        {"skylake", "uncore_clock/clockticks/"},
        {"skylake", "uncore_imc/data_reads/"},
        {"sandybridge-ep", "uncore_imc_0/clockticks/"},
    }));
    IntelRig rig(machine);
    rig.call("emulator.run_task", {{"pid", 7}, {"cpu", 0}});
    CHECK(rig.open_outcome(event, {{"sample_period", 1000}}) == "EINVAL");
    CHECK(rig.open_outcome(event, {{"pid", 7}}) == "EINVAL");
    CHECK(rig.open_outcome(event, {{"cpu", -1}}) == "EINVAL");
    CHECK(rig.open_outcome(event + "u") == "EINVAL");
    CHECK(rig.open_outcome(event) == "ok");
}

TEST_CASE("The client's clock is listed once, counted once and never summed over boxes") {
    IntelRig rig;
    const Json list = rig.call("list");
    for (const Json& pmu : list["pmus"]) {
        const auto is_clock = [](const Json& event) { return event["name"] == "clockticks"; };
        CHECK(std::ranges::any_of(pmu["events"], is_clock) == (pmu["name"] == "uncore_clock"));
    }
    for (const char* event : {"clockticks", "uncore_*/clockticks/", "uncore_cbox_0/clockticks/"}) {
        const Json matches = rig.call("resolve", {{"event", event}})["matches"];
        REQUIRE(matches.size() == 1);
        CHECK(matches[0]["pmu"] == "uncore_clock");
    }

    Names outcomes;
    const Json each_box = rig.call("resolve", {{"event", "uncore_cbox/clockticks/"}});
    for (const Json& match : each_box["matches"]) outcomes.push_back(rig.open_outcome(match["event"]));
    CHECK(outcomes == Names{"ok", "EINVAL", "EINVAL", "EINVAL"});
    CHECK_THAT(rig.ask("open", {{"event", "uncore_cbox_2/clockticks/"}}).dump(),
               has_text("open uncore_clock/clockticks/"));
    CHECK_THAT(rig.ask("open", {{"event", "uncore_arb/clockticks/"}}).dump(),
               has_text("open uncore_clock/clockticks/"));
}

TEST_CASE("Counts run on across a wrap") {
    IntelRig rig;
    rig.set_rate("uncore_cbox_0/event=0x34/", 320);
    rig.set_rate("uncore_imc/data_reads/", 32768);
    const Handle lookups = rig.open("uncore_cbox_0/event=0x34/");
    const Handle reads = rig.open("uncore_imc/data_reads/");
    CHECK(rig.msr(0x706) == 0xFFFFFFFFF00);
    CHECK(rig.peek("uncore_imc", 0x5050) == 0xFFFFC000);
    rig.advance(1s);
    CHECK(rig.msr(0x706) == 0x40);
    CHECK(rig.peek("uncore_imc", 0x5050) == 0x4000);
    CHECK(rig.value(lookups) == 320);
    CHECK(rig.value(reads) == 32768);
    const Json match = rig.call("resolve", {{"event", "uncore_imc/data_reads/"}})["matches"][0];
    CHECK(match["scale"].get<double>() * 32768 == 2);
    CHECK(match["unit"] == "MiB");
}

TEST_CASE("The clock is exact for hours, whether it has 44 bits or 48") {
    IntelRig rig(0x5E, 4, fmt::format("generation = 'skylake', clock_bits = {}", GENERATE(44, 48)));
    rig.set_rate("clockticks", 5e9);
    const Handle handle = rig.open("clockticks");
    rig.advance(3h);
    CHECK(rig.value(handle) == 54'000'000'000'000);
}

TEST_CASE("Any number of IMC events run at once, without a write") {
    IntelRig rig;
    rig.set_rate("uncore_imc/data_reads/", 40e9 / 64);
    std::vector<std::pair<std::string, Handle>> events;
    events.reserve(20);
    for (int n = 0; n < 20; ++n) {
        const std::string event = fmt::format("uncore_imc/event={}/", 1 + (n % 5));
        events.emplace_back(event, rig.open(event));
    }
    rig.advance(60s);
    for (const auto& [event, handle] : events) CHECK(rig.value(handle) == rig.truth(event));
    CHECK(rig.inspect("uncore_imc")["write_times"].empty());
}

TEST_CASE("The first box sets the global control and the last clears it, each from its own budget") {
    IntelRig rig;
    const Handle first = rig.open("uncore_cbox_1/event=0x34/");
    const Handle last = rig.open("uncore_arb/event=0x81/");
    rig.close(rig.open("clockticks"));
    rig.close(first);
    CHECK(rig.msr(0xE01) == 0x2000001F);
    rig.advance(1s);
    CHECK(rig.value(last) == rig.truth("uncore_arb/event=0x81/"));
    rig.close(last);
    CHECK(rig.msr(0xE01) == 0);

    const std::map<std::string, std::size_t> writes{
        {"uncore_cbox_0", 0}, {"uncore_cbox_1", 3}, {"uncore_arb", 3}, {"uncore_clock", 2}};
    for (const auto& [pmu, count] : writes) {
        CHECK(rig.stats(pmu)["writes"] == count);
        CHECK(rig.inspect(pmu)["write_times"].size() == count);
    }
}

TEST_CASE("An earlier owner's freeze on overflow stops nothing") {
    IntelRig rig("skylake", "[emulator]\njunk = true\n");
    const Handle handle = rig.open("uncore_cbox_2/event=0x34/");
    rig.advance(10s);
    CHECK((rig.msr(0xE02) & 1) == 1);  // the clock, left running, has overflowed
    CHECK(rig.value(handle) == rig.truth("uncore_cbox_2/event=0x34/"));
}

TEST_CASE("Each generation has its own global control and clock") {
    const auto [cpu_model, generation, global_at, global, control_at] =
        GENERATE(table<unsigned, std::string, unsigned, unsigned, unsigned>({
            {0x2A, "sandybridge", 0x391, 0x2000000F, 0x394},
            {0x47, "sandybridge", 0x391, 0x2000000F, 0x394},
            {0xA6, "skylake", 0xE01, 0x2000001F, 0x394},
            {0x7E, "icelake", 0, 0, 0x394},
            {0x8C, "tigerlake", 0xE01, 0x2000001F, 0x394},
            {0x97, "alderlake", 0x2FF0, 0x20000000, 0x2FDE},
        }));
    IntelRig rig(cpu_model, 4, fmt::format("generation = '{}'", generation));
    const Handle handle = rig.open("uncore_clock/clockticks/");
    if (global_at != 0) CHECK(rig.msr(global_at) == global);
    CHECK(rig.msr(control_at) == 0x400000);
    rig.advance(1s);
    CHECK(rig.value(handle) == 3'000'000'000);
    CHECK(rig.msr(control_at + 1) == 3'000'000'000 - 0x100);
    CHECK(rig.inspect("uncore_clock")["faults"] == 0);
}

TEST_CASE("There are no more CBos than cores, or than the package reports") {
    const Names two{"uncore_cbox_0", "uncore_cbox_1", "uncore_arb", "uncore_clock"};
    CHECK(IntelRig(0x5E, 2, "generation = 'skylake', cboxes = 4").pmus() == two);
    CHECK(IntelRig(0x5E, 8, "generation = 'skylake', cboxes = 2").pmus() == two);
    CHECK(IntelRig(0x5E, 1, "generation = 'skylake'").pmus() ==
          Names{"uncore_cbox", "uncore_arb", "uncore_clock"});
}

TEST_CASE("UNC_* names follow the CPU model") {
    IntelRig sandy(0x2A, 4, "generation = 'sandybridge'");
    sandy.open("UNC_ARB_TRK_OCCUPANCY.CYCLES_OVER_HALF_FULL");
    CHECK(sandy.msr(0x3B2) == 0x0A400180);
    sandy.open("UNC_CLOCK.SOCKET");
    CHECK(sandy.msr(0x394) == 0x400000);
    CHECK(sandy.open_outcome("UNC_ARB_TRK_OCCUPANCY.DATA_READ") == "ENOENT");

    IntelRig skylake;
    CHECK(skylake.open_outcome("UNC_ARB_TRK_OCCUPANCY.DATA_READ") == "ok");
    CHECK(skylake.open_outcome("UNC_ARB_TRK_OCCUPANCY.CYCLES_OVER_HALF_FULL") == "ENOENT");
}

TEST_CASE("A CPU model that the driver does not know is refused") {
    const Scratch files;
    const unsigned nehalem = 0x1A;
    const auto machine =
        files.write("machine.toml", package_machine(nehalem, 4, "generation = 'sandybridge'"));
    const Finished run = run_perfcored({"--emulate", machine, "--socket", files.root() / "sock"});
    CHECK(run.status != 0);
    CHECK_THAT(run.output(), has_text("CPU model 0x1a"));
}

TEST_CASE("Each server channel has a fixed counter beside its four others") {
    IntelRig rig("sandybridge-ep");
    CHECK(rig.call("resolve", {{"event", "clockticks"}})["matches"].size() == 4);
    const Handle clock = rig.open("uncore_imc_2/clockticks/");
    for (const char* terms : {"cas_count_read", "cas_count_write", "event=1,thresh=0xff,inv", "event=2"})
        rig.open(fmt::format("uncore_imc_2/{}/", terms), {{"leader", clock}});
    CHECK(rig.open_outcome("uncore_imc_2/event=3/", {{"leader", clock}}) == "EINVAL");

    const std::map<unsigned, unsigned> expected{{0x00, 0x3CB48086}, {0xF4, 0x10000},  {0xF0, 0x400000},
                                                {0xD8, 0x400304},   {0xDC, 0x400C04}, {0xE0, 0xFFC00001},
                                                {0xE4, 0x400002}};
    for (const auto& [offset, value] : expected) CHECK(rig.peek("uncore_imc_2", offset) == value);
    rig.advance(10s);
    CHECK(rig.value(clock) == 8'000'000'000);
    CHECK(((rig.peek("uncore_imc_2", 0xD4) << 32) | rig.peek("uncore_imc_2", 0xD0)) == 8'000'000'000 - 0x100);
}

TEST_CASE("A server channel counts on the socket of the CPU that is asked for, even if left frozen") {
    IntelRig rig("sandybridge-ep", "[emulator]\njunk = true\n");
    const Handle handle = rig.open("uncore_imc_0/cas_count_write/", {{"cpu", 6}});
    rig.advance(1s);
    CHECK(rig.value(handle) == rig.truth("uncore_imc_0/cas_count_write/", 6));
    CHECK(rig.call("emulator.inspect", {{"pmu", "uncore_imc_0"}, {"cpu", 4}})["registers"]["0xd8"] ==
          "0x400c04");
    CHECK(rig.inspect("uncore_imc_0")["write_times"].empty());
}

}  // namespace perfcore::testing

// Counters that freeze, are written to or fall into step with the workload, as `perfcore stat` shows them.

#include <fmt/ranges.h>

#include "tests/support/needs.hpp"
#include "tests/support/perfcore_runs.hpp"

namespace perfcore::testing {
namespace {

std::vector<Json> json_rows(const std::string& text) {
    UNSCOPED_INFO(text);
    std::vector<Json> rows;
    for (const std::string& line : lines_of(text)) {
        if (line.starts_with('{')) rows.push_back(Json::parse(line));
    }
    return rows;
}

double value_of(const Json& row) { return std::stod(row.at("counter-value").get<std::string>()); }

TEST_CASE("The time for which a neighbour's samples freeze POWER's counters is not running time") {
    Connected rig({"power9", "", false});
    rig.set_rate("cycles", 1e9);
    // A sanitized daemon takes longer than the shorter period to thaw the counters, so nothing would be
    // counted.
    rig.open("instructions", {{"cpu", 0}, {"sample_period", is_sanitized ? 2'000'000 : 100'000}});
    const Json row =
        json_rows(run(rig.perfcore({"stat", "-j", "-C0", "-e", "cycles", "sleep", "0.2"})).err).at(0);
    CHECK(row["flags"] == Json{"gap"});
    CHECK(row["margin"].is_null());
    // A slice is some microseconds long, so the moment that a reading takes is a good part of it.
    CHECK(value_of(row) * row["pcnt-running"].get<double>() / 100 <=
          row["event-runtime"].get<double>() * 1.1);
    CHECK(row["pcnt-running"] < 99);
}

TEST_CASE("Nor is a stall in which a CXL counter has overflowed") {
    Connected rig({"cxl", "emulator.models.cpmu.bits = 32"});
    rig.set_rate("cxl_pmu_mem0.0/ddr_act/", 1e9);
    ManualStat stat(rig, {"-j", "-e", "cxl_pmu_mem0.0/ddr_act/"});
    rig.call("emulator.fault", {{"kind", "stall"}, {"ns", Duration{20s}.count()}});
    const Json row = json_rows(stat.interrupt_after(0s).err).at(0);
    CHECK(value_of(row) == 20e9);
    CHECK(row["event-runtime"] == 1ULL << 32);
    CHECK(row["flags"] == Json{"gap"});
}

TEST_CASE("A write to a running counter's select, enable or value is reported by its register") {
    const auto [machine, pmu, event, address, value] =
        GENERATE(table<std::string, std::string, std::string, std::string, int>({
            {"thunderx2", "uncore_l3c_0", "read_hit", "0xa8", 0x68},
            {"thunderx2", "uncore_l3c_0", "read_hit", "0xa8", 0},
            {"thunderx2", "uncore_l3c_0", "read_hit", "0xac", 0},
            {"skylake", "uncore_cbox_0", "event=0x34", "0x700", 0x400022},
            {"skylake", "uncore_cbox_0", "event=0x34", "0xe01", 0},
            {"skylake", "uncore_cbox_0", "event=0x34", "0x706", 0},
            {"grace", "nvidia_scf_pmu_0", "cmem_rd_data", "0x400", 1},
            {"grace", "nvidia_scf_pmu_0", "cmem_rd_data", "0xe04", 0},
            {"grace", "nvidia_scf_pmu_0", "cmem_rd_data", "0x0", 0},
            {"sandybridge-ep", "uncore_imc_0", "event=4", "0xd8", 0x400001},
            {"sandybridge-ep", "uncore_imc_0", "event=4", "0xf4", 0x10100},
            {"sandybridge-ep", "uncore_imc_0", "event=4", "0xa0", 0},
        }));
    Connected rig({machine});
    const std::string name = fmt::format("{}/{}/", pmu, event);
    rig.set_rate(name, 1e7);
    ManualStat stat(rig, {"-j", "-C0", "-e", name});
    rig.advance(1s);
    rig.call("emulator.access", {{"pmu", pmu}, {"register", address}, {"value", value}});
    const Json row = json_rows(stat.interrupt_after(1100ms).err).at(0);
    CHECK(row["counter-value"] == "<not counted>");
    CHECK_THAT(row.value("reason", ""), has_text(" at " + address + " "));
}

TEST_CASE("A block that begins to read all ones is an error") {
    const Scratch folder;
    const auto registers = folder.write("l3c", std::string(0x1000, '\0'));
    const TestDaemon daemon(
        {.config = fmt::format("[[device]]\ndriver = 'thunderx2'\nblock = 'l3c'\nsocket = 0\n"
                               "bus = {{ type = 'file', path = '{}' }}",
                               registers.native())});
    const Json row =
        json_rows(run(daemon.perfcore({"stat", "-j", "-e", "uncore_l3c_0/read_hit/", "dd", "conv=notrunc",
                                       "if=" + folder.write("ones", std::string(0x1000, '\xff')).native(),
                                       "of=" + registers.native()}))
                      .err)
            .at(0);
    CHECK(row["counter-value"] == "<not counted>");
    CHECK_THAT(row.value("reason", ""), has_text("L3C_COUNTER_CTL at 0xa8 reads all ones"));
}

TEST_CASE("A count that passes 2^64 is flagged") {
    Connected rig(
        {"[emulator]\nsockets = ['0']\n"
         "models.cpmu = { type = 'cxl_cpmu', bits = 64, peak_per_second = 1e13 }\n"
         "[[device]]\ndriver = 'cxl'\nsocket = 0\npolled = true\n"
         "bus = { type = 'emulator', model = 'cpmu' }\n"});
    rig.set_rate("cxl_pmu_mem0.0/ddr_act/", 1e13);
    const int days = GENERATE(21, 22);
    ManualStat stat(rig, {"-j", "-e", "cxl_pmu_mem0.0/ddr_act/"});
    for (int day = 0; day < days; ++day) rig.advance(24h);
    const Json row = json_rows(stat.interrupt_after(0s).err).at(0);
    CHECK(row.value("flags", Json()) == (days == 21 ? Json() : Json{"late_poll"}));
    if (days == 21) CHECK(value_of(row) == 21 * 86'400 * 1e13);
}

/// Each event happens in the first tick of every period.
std::vector<Json> rows_for_pulses(const std::string& policy, int events, int period, int pulses) {
    Connected rig({"generic", "[[policy]]\npmu = 'emu_cpu'\ncounters = 4\n" + policy});
    Words names;
    for (int n = 1; n <= events; ++n) names.push_back(fmt::format("r{:x}", n));
    ManualStat stat(rig, {"-j", "-C0", "-e", fmt::format("{}", fmt::join(names, ","))});
    for (int pulse = 0; pulse < pulses; ++pulse) {
        Json batch = Json::array();
        for (const auto& [rate, ticks] : {std::pair{2.5e8, 1}, std::pair{0.0, period - 1}}) {
            const auto add = [&](const char* method, const Json& params) {
                batch.push_back({{"jsonrpc", "2.0"}, {"id", 0}, {"method", method}, {"params", params}});
            };
            for (const auto& name : names) add("emulator.set_rate", {{"event", name}, {"per_second", rate}});
            add("emulator.advance", {{"ns", ticks * 4'000'000}});
        }
        rig.send(batch.dump() + "\n");
        rig.receive();
    }
    return json_rows(stat.interrupt_after(0s).err);
}

TEST_CASE("No period locks on to spread, with or without a write limit") {
    const auto [events, period, limit] = GENERATE(table<int, int, std::string>({
        {8, 16, ""},
        {16, 64, ""},
        {8, 8, "write_limit = { writes = 10, per = '40ms' }"},
        {8, 32, "write_limit = { writes = 16, per = '256ms' }"},
    }));
    CAPTURE(events, period, limit);
    int covered = 0;
    for (const Json& row : rows_for_pulses("mux = 'spread'\n" + limit, events, period, 600)) {
        CHECK(value_of(row) == Approx(600e6).epsilon(0.25));
        if (std::abs(value_of(row) - 600e6) <= row.at("margin").get<double>()) ++covered;
    }
    CHECK(covered >= events * 3 / 4);  // Four events at a time have the same luck.
}

TEST_CASE("Under rotate, an event that waited and saw nothing has no margin") {
    const auto rows = rows_for_pulses("mux = 'rotate'", 8, 8, 50);
    CHECK(std::ranges::count(rows, 0, value_of) == 4);
    for (const Json& row : rows) CHECK(row.at("margin").is_null() == (value_of(row) == 0));
}

TEST_CASE("Margins on many busy threads cover the truth, or are unknown") {
    const TestDaemon daemon(
        {.config = "[[policy]]\npmu = 'software'\ncounters = 2\nmux = 'spread'\nshare = false"});
    NEEDS_KERNEL(daemon)
    int given = 0;
    int missed = 0;
    for (int runs = 0; runs < 5; ++runs) {
        const Finished stat =
            run(daemon.perfcore({"stat", "-j", "-e", "faults,minor-faults,faults:u,minor-faults:u",
                                 built("test-workload"), "crowd"}));
        const double truth = std::stod(stat.out);
        for (const Json& row : json_rows(stat.err)) {
            if (!row.value("margin", Json()).is_number()) continue;
            ++given;
            // The kernel does not fault in user mode alone, and some faults come before main.
            if (std::abs(value_of(row) - truth) > row["margin"].get<double>() + 200) ++missed;
        }
    }
    CAPTURE(given);
    CHECK(missed <= 6);  // Of 20, in pairs that have the same luck.
}

}  // namespace
}  // namespace perfcore::testing

#pragma once

// Debian's perf under `perfcore exec`.

#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

#include "tests/support/catch.hpp"
#include "tests/support/test_daemon.hpp"

namespace perfcore::testing {

/// Gives a machine of two sockets the PMU `emu_cpu` too, and no more CPUs than this one has.
inline const std::string cpu_pmu_config =
    "[emulator]\nsockets = ['0', '1']\n"
    "[emulator.models]\ncore = { type = 'emu_cpu', counters = 6 }\n"
    "[[device]]\ndriver = 'emu_cpu'\nbus = { type = 'emulator', model = 'core' }\n";

inline DaemonSetup real_time_grace() { return {"grace", "", false}; }

/// What perf calls a family of the daemon's PMUs on this machine.
inline std::string as_offered(const std::string& family) {
    const std::string kernels = "/sys/bus/event_source/devices/" + family;
    const bool taken = std::filesystem::exists(kernels) || std::filesystem::exists(kernels + "_0");
    return taken ? "perfcore_" + family : family;
}

inline Words shell(const std::string& line) { return {"sh", "-c", line}; }

inline Finished exec_on(const TestDaemon& daemon, const std::string& line) {
    return run(daemon.perfcore(Words{"exec", "--"} + shell(line)));
}

/// A command that sends the daemon one request.
inline std::string request_command(const std::string& method, const Json& params) {
    return fmt::format("/usr/bin/python3 -BS " PERFCORE_SOURCE_DIR "/tests/client/exec/daemon.py {} '{}'",
                       method, params.dump());
}

/// A workload that lasts exactly this long on the manual clock.
inline std::string lasting(Duration time) {
    return request_command("emulator.advance", {{"ns", time.count()}});
}

/// A row of `perf stat -x';'`.
struct CsvRow {
    Words prefix;  ///< the time, the CPU, or the socket and its number of CPUs
    std::string value;
    std::string unit;
    std::string label;
    double seconds_running = 0;
    double percent = 0;

    double number() const { return std::stod(value); }
    double rate() const { return number() / seconds_running; }
};

inline std::vector<CsvRow> csv_rows(const Finished& run, int prefix_fields = 0) {
    INFO(run.output());
    REQUIRE(run.status == 0);
    std::vector<CsvRow> rows;
    for (const Words& fields : rows_in(run.err)) {
        if (std::ssize(fields) < prefix_fields + 5) continue;
        const auto rest = fields.begin() + prefix_fields;
        rows.push_back({Words(fields.begin(), rest), rest[0], rest[1], rest[2], std::stod(rest[3]) / 1e9,
                        std::stod(rest[4])});
    }
    REQUIRE(!rows.empty());
    return rows;
}

inline Words values_of(const std::vector<CsvRow>& rows) {
    Words values;
    for (const CsvRow& row : rows) values.push_back(row.value);
    return values;
}

/// "P/event=1/,P/event=2/" and so on.
inline std::string numbered_events(const std::string& pmu, int count) {
    std::string list;
    for (int n = 1; n <= count; ++n) list += fmt::format("{}{}/event={}/", n > 1 ? "," : "", pmu, n);
    return list;
}

}  // namespace perfcore::testing

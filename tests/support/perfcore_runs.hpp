#pragma once

// What the tests of perfcore have in common.

#include <csignal>

#include <fmt/format.h>

#include "perfcore/client.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/test_daemon.hpp"

namespace perfcore::testing {

inline const Words thunderx2{"--emulate", "thunderx2"};
inline const std::string rotate_freely = "[[policy]]\npmu = \"*\"\nmux = \"rotate\"\nwrite_limit = false\n";

inline DaemonSetup real_time_thunderx2(const std::string& config = "") {
    return {"thunderx2", config, false};
}

/// `perfcore stat` on a daemon whose time passes only when the test says so.
class ManualStat {
public:
    ManualStat(const TestDaemon& daemon, const Words& options, const Words& before = {})
        : client_(daemon.socket()),
          stat_(daemon.perfcore(before + Words{"stat"} + options +
                                Words{"sh", "-c", "echo counting; exec sleep 600"})) {
        stat_.await("counting");
    }

    Finished interrupt_after(std::chrono::nanoseconds time) {
        client_.call("emulator.advance", fmt::format(R"({{"ns": {}}})", time.count()));
        kill(-stat_.pid(), SIGINT);
        return stat_.finish();
    }

private:
    client::Client client_;
    Process stat_;
};

/// What `perfcore stat` prints when it is interrupted after this long on the manual clock.
inline std::string stat_for(const TestDaemon& daemon, const Words& options, Duration time) {
    return ManualStat(daemon, options).interrupt_after(time).err;
}

/// The rows of `perfcore stat -x';'`, on the real clock or for a command that needs no time.
inline std::vector<Words> stat_rows(const TestDaemon& daemon, const Words& arguments) {
    return rows_in(run(daemon.perfcore(Words{"stat", "-x;"} + arguments)).err);
}

inline std::uint64_t open_events(client::Client& client) {
    std::uint64_t total = 0;
    for (const auto& pmu : client.status()) total += pmu.open_events;
    return total;
}

inline void set_rate(const TestDaemon& daemon, const std::string& event, double per_second) {
    daemon.connect().set_rate(event, per_second);
}

}  // namespace perfcore::testing

// Counts an event system-wide for a while, on each PMU and CPU that it stands for.
//
//     PERFCORE_SOCKET=/tmp/perfcored.sock example-count uncore_dmc/data_transfers/ 1.5

#include <chrono>
#include <iomanip>
#include <iostream>
#include <string>
#include <thread>
#include <vector>

#include <perfcore/client.hpp>

namespace {

using namespace perfcore;

struct Counter {
    proto::Match match;
    int cpu = 0;
    client::Event event;
};

// A count that never ran is not zero, and a flagged one is not to be trusted.
void print(const Counter& counter, const proto::Count& count) {
    std::cout << counter.match.event << " on CPU " << counter.cpu << ": ";
    if (!count.scaled || count.state == proto::State::error) {
        std::cout << "not counted. " << count.reason << '\n';
        return;
    }
    const double amount = static_cast<double>(*count.scaled) * counter.match.scale;
    std::cout << std::fixed << std::setprecision(2) << amount << ' '
              << (counter.match.unit.empty() ? "events" : counter.match.unit) << " in "
              << std::chrono::duration<double>(count.time_enabled).count() << " s";
    if (count.time_running < count.time_enabled) std::cout << " (estimated)";
    for (const std::string& flag : count.flags) std::cout << " (" << flag << ')';
    std::cout << '\n';
}

}  // namespace

int main(int argc, char** argv) try {
    if (argc != 3) {
        std::cerr << "usage: example-count EVENT SECONDS\n";
        return 2;
    }
    const std::chrono::duration<double> time(std::stod(argv[2]));

    client::Client daemon;
    std::vector<Counter> counters;
    for (const proto::Match& match : daemon.resolve(argv[1])) {
        if (!match.warning.empty()) std::cerr << match.warning << '\n';
        for (const int cpu : match.cpus)
            counters.push_back({match, cpu, daemon.open({.event = match.event, .cpu = cpu})});
    }
    std::this_thread::sleep_for(time);
    for (const Counter& counter : counters) print(counter, counter.event.read());
} catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
}

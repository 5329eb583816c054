// What rotation does to a busy program, and what a busy machine does to rotation.

#include <csignal>

#include "bench/cost/measures.hpp"
#include "bench/cost/rig.hpp"

namespace perfcore::bench {
namespace {

constexpr Duration mux_interval = 4ms;
constexpr std::size_t rotating_events = 24;

// One long chain of multiplications, which neither the compiler nor the processor can shorten.
void compute() {
    static volatile std::uint64_t result = 1;
    std::uint64_t state = result;
    for (int i = 0; i < 20'000'000; ++i) state = (state * 6364136223846793005U) ^ (state >> 29);
    result = state;
}

// Runs come in pairs, since the machine's speed drifts by more than the effect.
void measure_slowdown_at(Report& report, Place place, std::string_view name, std::optional<Target> target) {
    Rig rig(place);
    rig.open(rotating_events, distinct_event);
    std::vector<Span> without;
    std::vector<Span> losses;
    for (int pair = 0; pair < 200; ++pair) {
        ::kill(rig.daemon.pid(), SIGSTOP);
        std::this_thread::sleep_for(1ms);  // for it to stop
        without.push_back(time_of(compute));
        ::kill(rig.daemon.pid(), SIGCONT);
        rig.client.hello();
        losses.push_back(time_of(compute) - without.back());
    }
    const Span baseline = percentile(without, 50);
    report.ratio(name, baseline + percentile(losses, 50), baseline, target);
}

/// From the emulated PMU's own log: how long after its deadline each tick wrote its register.
std::vector<Span> lateness_of_ticks(Rig& rig) {
    constexpr std::size_t counters = 6;
    const client::Events events = rig.open(rotating_events, distinct_event);
    // The first event that has to wait starts the ticks.
    const proto::Counts waiting = rig.client.read({events[counters]});
    Duration due = waiting.timestamp - waiting.counts.front().time_enabled + mux_interval;
    std::this_thread::sleep_for(8s);

    const auto log =
        testing::Json::parse(rig.client.call("emulator.inspect", R"({"pmu":"emu_cpu","cpu":0})"));
    std::vector<Duration> writes;
    for (const auto& time : log.at("write_times")) {
        if (Duration(time.get<Duration::rep>()) >= due) writes.emplace_back(time.get<Duration::rep>());
    }

    std::vector<Span> lateness;
    for (const Duration write : writes) {
        ensure(write >= due, "a tick makes one write, and never early");
        lateness.emplace_back(write - due);
        // After a tick that is a whole interval late, the daemon counts afresh.
        due = (write >= due + mux_interval ? write : due) + mux_interval;
    }
    return lateness;
}

}  // namespace

void measure_slowdown(Report& report) {
    Report::heading("A CPU-bound program while 24 events rotate at 4 ms, against a stopped daemon");
    measure_slowdown_at(report, Place::other, "with the daemon on another CPU", under(1.01));
    measure_slowdown_at(report, Place::ours, "with the daemon on the program's CPU", std::nullopt);
}

void measure_lateness(Report& /*report*/) {
    Report::heading("How late ticks are, with 24 events rotating at 4 ms");
    const auto note = [](std::string_view name, Rig& rig) {
        const std::vector<Span> lateness = lateness_of_ticks(rig);
        Report::note(
            name,
            fmt::format("median {}, 99th percentile {}, worst {}", format_span(percentile(lateness, 50)),
                        format_span(percentile(lateness, 99)), format_span(percentile(lateness, 100))));
    };
    const auto among_readers = [&](std::string_view name, std::size_t clients, std::size_t events_each) {
        Rig rig(Place::other);
        const Readers readers(rig.daemon.socket(), clients, events_each);
        note(name, rig);
    };
    among_readers("with nothing else to do", 0, 0);
    among_readers("10 clients reading one event", 10, 1);
    among_readers("1,000 clients reading one event", 1000, 1);
    among_readers("10 clients reading 1,000 events", 10, 1000);

    Rig rig(Place::ours);
    const std::jthread hog([](const std::stop_token& stop) {
        while (!stop.stop_requested()) compute();
    });
    note("a CPU-bound program on the daemon's CPU", rig);
}

}  // namespace perfcore::bench

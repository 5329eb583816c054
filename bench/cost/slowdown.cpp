// What rotation does to a busy program.

#include <csignal>

#include "bench/cost/measures.hpp"
#include "bench/cost/rig.hpp"

namespace perfcore::bench {
namespace {

// Runs come in pairs, since the machine's speed drifts by more than the effect.
void measure_slowdown_at(Place place, std::string_view name) {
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
    print_ratio(name, baseline + percentile(losses, 50), baseline, under(1.01));
}

}  // namespace

void measure_slowdown() {
    print_heading("A CPU-bound program while 24 events rotate at 4 ms, against a stopped daemon");
    measure_slowdown_at(Place::other, "with the daemon on another CPU");
    measure_slowdown_at(Place::ours, "with the daemon on the program's CPU");
}

}  // namespace perfcore::bench

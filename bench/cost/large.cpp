// What an emulated machine of many CPUs costs.

#include <cstdlib>

#include "bench/cost/measures.hpp"
#include "bench/cost/rig.hpp"

namespace perfcore::bench {
namespace {

struct Rotation {
    Span cpu_time_per_tick;
    double share_of_cpu;
    double share_of_ticks;  ///< of those that were due
};

Rotation rotation_of(const testing::DaemonSetup& setup, std::size_t cpus) {
    Rig rig(Place::other, setup);
    rotate_on_all(rig, cpus);
    const auto ticks = [&] { return static_cast<double>(rig.client.stats().at("emu_cpu").rotations); };
    double made = -ticks();
    Span used = -cpu_time_of(rig.daemon.pid());
    const Span passed = time_of([] { std::this_thread::sleep_for(3s); });
    made += ticks();
    used += cpu_time_of(rig.daemon.pid());
    return {used / made, used / passed, made / (static_cast<double>(cpus) * (passed / 4ms))};
}

}  // namespace

void measure_large_rotation() {
    print_heading("Emulated: 24 events rotating on each CPU, the daemon's CPU time for each tick");
    const auto note = [](std::string_view name, const Rotation& rotation) {
        print_note(name, fmt::format("{}; {:.0f}% of a CPU for {:.0f}% of the ticks",
                                     format_span(rotation.cpu_time_per_tick), 100 * rotation.share_of_cpu,
                                     100 * rotation.share_of_ticks));
    };
    note("on 1,024 CPUs", rotation_of(large_machine(1024), 1024));
    testing::DaemonSetup setup = large_machine(256);
    const Rotation ours = rotation_of(setup, 256);
    note("on 256 CPUs", ours);

    const char* const first_release = std::getenv("PERFCORE_FIRST_RELEASE");
    if (first_release == nullptr)
        return print_note("against the first release",
                          "not measured: set PERFCORE_FIRST_RELEASE to its perfcored");
    setup.launcher = {"sh", "-c", R"(shift; exec "$0" "$@")", first_release};
    const Rotation theirs = rotation_of(setup, 256);
    note("the first release there", theirs);
    print_ratio("against that, for each second", ours.share_of_cpu * 1s, theirs.share_of_cpu * 1s,
                at_most(0.5));
    print_ratio("and for each tick", ours.cpu_time_per_tick, theirs.cpu_time_per_tick, at_most(0.5));
}

void measure_large_open() {
    print_heading("Emulated: opening 24 events on each CPU, per event");
    const auto time_on = [](std::size_t cpus) {
        return [cpus] {
            Rig rig(Place::other, large_machine(cpus));
            return time_of([&] { rotate_on_all(rig, cpus); }) / (rotating_events * cpus);
        };
    };
    const auto times = medians({time_on(1024), time_on(16)}, 5, 1);
    print_ratio("1,024 CPUs against 16", times[0], times[1], at_most(3));
}

}  // namespace perfcore::bench

// Measures how far multiplexed counts are from the truth, and fails if a promised bound is missed.

#include <algorithm>
#include <cstdlib>
#include <numeric>
#include <random>

#include <CLI/CLI.hpp>
#include <fmt/format.h>

#include "bench/replay.hpp"

namespace perfcore::bench {
namespace {

/// Outcomes, pooled. An unknown margin covers nothing.
class Score {
public:
    void add(const std::vector<Outcome>& outcomes) {
        for (const auto& [error, margin] : outcomes) {
            ++counts_;
            errors_ += error;
            margins_ += margin.value_or(0);
            if (margin && error <= *margin) ++covered_;
            worst_error_ = std::max(worst_error_, error);
        }
    }

    double mean_error() const { return errors_ / counts_; }
    double worst_error() const { return worst_error_; }
    double coverage() const { return covered_ / counts_; }
    double margin_per_error() const { return margins_ / errors_; }

private:
    double counts_ = 0;
    double errors_ = 0;
    double margins_ = 0;
    double covered_ = 0;
    double worst_error_ = 0;
};

struct Comparison {
    void add(const Trace& trace, std::span<const std::size_t> order, Comparison* pool = nullptr) {
        for (const auto& [mux, score] :
             {std::pair(Mux::rotate, &Comparison::rotate), std::pair(Mux::spread, &Comparison::spread)}) {
            const auto outcomes = replay(trace, order, mux);
            (this->*score).add(outcomes);
            if (pool != nullptr) (pool->*score).add(outcomes);
        }
    }
    double ratio() const { return spread.mean_error() / rotate.mean_error(); }

    Score rotate;
    Score spread;
};

std::vector<std::size_t> in_order(std::size_t events) {
    std::vector<std::size_t> order(events);
    std::iota(order.begin(), order.end(), 0);
    return order;
}

void print_row(const std::string& name, const Comparison& row) {
    fmt::print("{:<18} {:>7.2f}% {:>7.2f}% {:>6.2f} {:>8.1f}% {:>6.1f}% {:>8.2f} {:>7.2f}\n", name,
               100 * row.rotate.mean_error(), 100 * row.spread.mean_error(), row.ratio(),
               100 * row.rotate.coverage(), 100 * row.spread.coverage(), row.rotate.margin_per_error(),
               row.spread.margin_per_error());
}

Comparison compare_on(const std::vector<Trace>& traces, unsigned orders) {
    fmt::print("{} counters, one interval for each tick, {} orders of the events\n\n", counters, orders);
    fmt::print("{:<18} {:^24}   {:^15}   {}\n", "", "mean error", "margin covers", "margin / error");
    fmt::print("{:<18}   rotate   spread  ratio    rotate  spread   rotate  spread\n", "trace");
    Comparison pooled;
    for (const Trace& trace : traces) {
        Comparison alone;
        for (unsigned seed = 0; seed < orders; ++seed) {
            auto order = in_order(trace.events());
            std::ranges::shuffle(order, std::mt19937(seed));
            alone.add(trace, order, &pooled);
        }
        print_row(trace.name, alone);
    }
    print_row("pooled", pooled);
    return pooled;
}

constexpr std::size_t periodic_events = 16;

// For ten seconds, each event happens in `busy` ticks of every `period`, at a phase of its own.
Comparison compare_on_wave(std::size_t period, std::size_t busy) {
    constexpr std::size_t ticks = 2500;
    constexpr double per_busy_tick = 1e6;
    Comparison comparison;
    for (std::size_t shift = 0; shift < periodic_events; shift += counters) {
        Trace wave;
        for (std::size_t tick = 0; tick < ticks; ++tick) {
            auto& interval = wave.intervals.emplace_back();
            for (std::size_t event = 0; event < periodic_events; ++event)
                interval.push_back((tick + event + shift) % period < busy ? per_busy_tick : 0);
        }
        comparison.add(wave, in_order(periodic_events));
    }
    fmt::print("{:>2} of every {:<6} {:>7.1f}% {:>7.1f}%\n", busy, period,
               100 * comparison.rotate.worst_error(), 100 * comparison.spread.worst_error());
    return comparison;
}

// Returns spread's worst error at the periods of its own lap and of rotate's.
double compare_on_waves() {
    constexpr std::size_t spread_lap = periodic_events / counters;
    fmt::print("\n{:<18} {:^18}\n{:<18}   rotate   spread\n", "", "worst error", "busy ticks");
    double worst = 0;
    for (const std::size_t period : {spread_lap, periodic_events}) {
        for (const std::size_t busy : {std::size_t{1}, period / 2})
            worst = std::max(worst, compare_on_wave(period, busy).spread.worst_error());
    }
    return worst;
}

// Each event has 600 pulses of one tick. This takes every `stride`-th period, and a different few for each
// number of events.
Score spread_on_pulses(std::size_t stride) {
    constexpr std::size_t pulses = 600;
    fmt::print("\n{} pulses, periods of 2 to 128 ticks\nevents   worst error   margin covers\n", pulses);
    Score pooled;
    for (std::size_t events = 6; events <= periodic_events; ++events) {
        Score score;
        for (std::size_t period = 2 + (events * 5 % stride); period <= 128; period += stride) {
            Trace trace{.intervals{period, std::vector<double>(events)}};
            for (std::size_t event = 0; event < events; ++event) trace.intervals[event % period][event] = 1e6;
            const auto outcomes = replay(trace, in_order(events), Mux::spread, pulses);
            score.add(outcomes);
            pooled.add(outcomes);
        }
        fmt::print("{:>6} {:>12.1f}% {:>14.1f}%\n", events, 100 * score.worst_error(),
                   100 * score.coverage());
    }
    return pooled;
}

bool run(const std::vector<Trace>& traces, unsigned orders, double most_ratio, std::size_t stride) {
    const Comparison pooled = compare_on(traces, orders);
    const double periodic_error = compare_on_waves();
    const Score pulses = spread_on_pulses(stride);

    bool all_met = true;
    const auto judge = [&](bool met, const std::string& bound) {
        fmt::print("{:<7} {}\n", met ? "met" : "MISSED", bound);
        all_met = all_met && met;
    };
    fmt::print("\n");
    judge(pooled.ratio() <= most_ratio, fmt::format("spread has at most {} of rotate's error", most_ratio));
    judge(std::min(pooled.rotate.coverage(), pooled.spread.coverage()) >= 0.9,
          "margin covers the truth at least 90% of the time");
    judge(std::max(pooled.rotate.margin_per_error(), pooled.spread.margin_per_error()) < 5,
          "the mean margin is under five times the mean error");
    judge(periodic_error < 0.1, "spread stays under 10% on a workload with the period of a lap");
    judge(pulses.worst_error() < 0.25 && pulses.coverage() >= 0.9,
          "spread stays under 25% on pulses of any period, and its margin covers 90% of them");
    return all_met;
}

int run_command_line(int argc, char** argv) {
    std::vector<std::string> files;
    unsigned orders = 64;
    CLI::App app("Replays traces through perfcored's core, and compares rotate and spread with the truth.");
    app.add_option("traces", files,
                   "Output of 'perf stat -I 4 -x,', or its .xz; by default the shipped ones");
    app.add_option("--orders", orders, "How many seeded orders of the events to try")
        ->check(CLI::Range(1, 4096));
    bool every_period = false;
    app.add_flag("--every-period", every_period, "Try pulses of every period, which takes minutes");
    CLI11_PARSE(app, argc, argv);

    const double most_ratio = files.empty() ? 0.65 : 0.8;  // spread was tuned on the shipped traces
    if (files.empty()) {
        for (const char* name : {"compile", "git", "python", "sort"})
            files.push_back(fmt::format("{}/{}.csv.xz", PERFCORE_TRACE_DIR, name));
    }
    std::vector<Trace> traces;
    std::ranges::transform(files, std::back_inserter(traces), read_trace);
    return run(traces, orders, most_ratio, every_period ? 1 : 64) ? EXIT_SUCCESS : EXIT_FAILURE;
}

}  // namespace
}  // namespace perfcore::bench

int main(int argc, char** argv) {
    try {
        return perfcore::bench::run_command_line(argc, argv);
    } catch (const std::exception& error) {
        std::fprintf(stderr, "bench-multiplexing: %s\n", error.what());
        return EXIT_FAILURE;
    }
}

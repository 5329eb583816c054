#pragma once

// What the measures have in common: two CPUs, a daemon on one of them, and medians.

#include <atomic>
#include <deque>
#include <functional>
#include <thread>
#include <vector>

#include "bench/cost/report.hpp"
#include "perfcore/client.hpp"
#include "tests/support/test_daemon.hpp"

namespace perfcore::bench {

using namespace std::chrono_literals;

/// The benchmark runs on `ours`.
enum class Place { ours, other, either };

int cpu_of(Place place);

/// A pid of 0 is the calling thread, and those that it starts afterwards.
void pin(int pid, Place place);

/// The CPU time that a process has used.
Span cpu_time_of(int pid);

/// A daemon, by default of the `generic` machine, and a client of it.
struct Rig {
    explicit Rig(Place place, const std::string& config = "", bool manual_clock = false);
    Rig(Place place, const testing::DaemonSetup& setup);

    /// Opens this many events, and keeps them until the connection ends.
    client::Events open(std::size_t count, const std::function<proto::OpenRequest(std::size_t)>& request);

    testing::TestDaemon daemon;
    std::deque<client::Event> events;  // before the client, so that they close with it and not one by one
    client::Client client;
};

/// Events of emu_cpu that differ, so that each needs a counter.
proto::OpenRequest distinct_event(std::size_t number);
proto::OpenRequest same_event(std::size_t number);
proto::OpenRequest disabled_event(std::size_t number);
/// With `unshared`, each of these runs by itself.
proto::OpenRequest clock_event(std::size_t number);
constexpr const char* unshared = "[[policy]]\npmu = 'software'\nshare = false\n";

/// Clients that read `events_each` events over and over, each in a thread, while this lives.
class Readers {
public:
    Readers(const std::string& socket, std::size_t clients, std::size_t events_each);
    ~Readers();

    void set_paused(bool paused);
    std::uint64_t reads() const { return reads_; }

private:
    std::atomic<std::uint64_t> reads_ = 0;
    std::atomic<bool> paused_ = false;
    std::vector<std::jthread> threads_;
};

constexpr std::size_t rotating_events = 24;

/// Like `generic`, with this many CPUs.
testing::DaemonSetup large_machine(std::size_t cpus);
/// Opens `rotating_events` on each CPU.
void rotate_on_all(Rig& rig, std::size_t cpus);

/// Keeps a CPU busy for some tens of milliseconds.
void compute();

template <typename Work>
Span time_of(Work&& work) {
    const auto start = std::chrono::steady_clock::now();
    std::forward<Work>(work)();
    return std::chrono::steady_clock::now() - start;
}

Span percentile(std::vector<Span> samples, double percent);

/// The median of each sampler's results. They take turns, so that a change in the machine's speed hits all
/// alike.
std::vector<Span> medians(const std::vector<std::function<Span()>>& samplers, int turns,
                          int samples_per_turn);

}  // namespace perfcore::bench

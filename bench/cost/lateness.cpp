// What busy clients and a busy machine do to rotation, and to another client's answers.

#include "bench/cost/measures.hpp"
#include "bench/cost/rig.hpp"

namespace perfcore::bench {
namespace {

constexpr Duration mux_interval = 4ms;

/// From the emulated PMU's own log: how long after its deadline each tick wrote its register.
std::vector<Span> lateness_of_ticks(Rig& rig) {
    constexpr std::size_t counters = 6;
    const client::Events events = rig.open(rotating_events, distinct_event);
    // The first event that has to wait starts the ticks.
    const proto::Counts waiting = rig.client.read({events[counters]});
    Duration due = waiting.timestamp - waiting.counts.front().time_enabled + mux_interval;
    std::this_thread::sleep_for(4s);

    const auto log =
        testing::Json::parse(rig.client.call("emulator.inspect", R"({"pmu":"emu_cpu","cpu":0})"));
    std::vector<Duration> writes;
    for (const auto& time : log.at("write_times")) {
        if (Duration(time.get<Duration::rep>()) >= due) writes.emplace_back(time.get<Duration::rep>());
    }

    std::vector<Span> lateness;
    for (const Duration write : writes) {
        due = std::min(due, write);  // The first is too late if the daemon was preempted while it read.
        lateness.emplace_back(write - due);
        // After a tick that is a whole interval late, the daemon counts afresh.
        due = (write >= due + mux_interval ? write : due) + mux_interval;
    }
    return lateness;
}

void note_answers(Rig& rig) {
    client::Client other(rig.daemon.socket());
    std::vector<Span> waits;
    for (const Time end = Time::clock::now() + 3s; Time::clock::now() < end; std::this_thread::sleep_for(2ms))
        waits.push_back(time_of([&] { other.call("hello"); }));
    print_ratio("  hello's 99th percentile, against a tick", percentile(waits, 99), mux_interval, at_most(5));
}

void note_lateness(std::string_view name, Rig& rig) {
    const std::vector<Span> lateness = lateness_of_ticks(rig);
    const auto at = [&](double percent) { return format_span(percentile(lateness, percent)); };
    print_note(name, fmt::format("median {}, 99th percentile {}, worst {}", at(50), at(99), at(100)));
    note_answers(rig);
}

void note_among_readers(std::string_view name, std::size_t clients, std::size_t events_each) {
    Rig rig(Place::other);
    const Readers readers(rig.daemon.socket(), clients, events_each);
    note_lateness(name, rig);
}

std::jthread repeating(std::function<void()> work) {
    return std::jthread([work = std::move(work)](const std::stop_token& stop) {
        while (!stop.stop_requested()) work();
    });
}

/// A client that sends `first`, and then `again` for each line that it gets.
std::jthread flooding(testing::Wire& wire, const std::string& first, const std::string& again) {
    wire.send(first);
    return repeating([&wire, again, received = std::vector<char>(std::size_t{1} << 20)]() mutable {
        const ssize_t size = ::read(wire.fd(), received.data(), received.size());
        ensure(size > 0, "the daemon keeps a flooding client");
        if (received[static_cast<std::size_t>(size) - 1] == '\n') wire.send(again);
    });
}

/// The flood can use an event that is open as handle 1.
void note_beside_a_flood(std::string_view name, const std::string& first, const std::string& again) {
    Rig rig(Place::other);
    testing::Wire wire = rig.daemon.connect();
    wire.open("cycles", {{"cpu", 1}});
    const std::jthread load = flooding(wire, first, again);
    note_lateness(name, rig);
}

std::string repeated(std::string_view text, std::size_t times) {
    std::string all;
    while (times-- > 0) all += text;
    return all;
}

}  // namespace

void measure_lateness() {
    print_heading("How late ticks are, with 24 events rotating at 4 ms");
    note_among_readers("with nothing else to do", 0, 0);
    note_among_readers("10 clients reading one event", 10, 1);
    note_among_readers("1,000 clients reading one event", 1000, 1);
    note_among_readers("10 clients reading 1,000 events", 10, 1000);

    const std::string read = R"({"jsonrpc":"2.0","id":1,"method":"read","params":{"handles":[1)" +
                             repeated(",1", 59'999) + "]}}\n";
    note_beside_a_flood("a client reading 60,000 handles", read, read);
    const std::string subscribe =
        R"({"jsonrpc":"2.0","method":"subscribe","params":{"handles":[1],"interval":1000000}})";
    note_beside_a_flood("1,000 subscriptions at 1 ms", repeated(subscribe + '\n', 1000), "");
    const std::string objects = R"({"a":[)" + repeated("{},", 340'000) + "1]}\n";
    note_beside_a_flood("1 MiB lines of empty objects", objects, objects);

    const auto sampler = [](const testing::Json& leader) {
        return testing::request_line(
            "open", {{"event", "cpu-clock"}, {"cpu", 1}, {"sample_period", 10'000}, {"leader", leader}});
    };
    note_beside_a_flood("a group of 30 that each sample every 10 us",
                        sampler(nullptr) + repeated(sampler(2), 29), "");
    {
        Rig rig(Place::ours);
        const std::jthread load = repeating(compute);
        note_lateness("a CPU-bound program on the daemon's CPU", rig);
    }
    {
        Rig rig(Place::other, testing::DaemonSetup{});
        testing::Wire wire = rig.daemon.connect();
        const std::string mistyped = testing::request_line("open", {{"event", "sched:sched_swtich"}});
        const std::jthread load = flooding(wire, repeated(mistyped, 10), mistyped);
        print_note("mistyped tracepoints, on the host backend", "");
        note_answers(rig);
    }
    Rig rig(Place::other, large_machine(1024));
    rotate_on_all(rig, 1024);
    print_note("24 events rotating on each of 1,024 CPUs", "");
    note_answers(rig);
}

}  // namespace perfcore::bench

// What busy clients and a busy machine do to rotation.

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

void note_lateness(std::string_view name, Rig& rig) {
    const std::vector<Span> lateness = lateness_of_ticks(rig);
    const auto at = [&](double percent) { return format_span(percentile(lateness, percent)); };
    print_note(name, fmt::format("median {}, 99th percentile {}, worst {}", at(50), at(99), at(100)));
}

void note_among_readers(std::string_view name, std::size_t clients, std::size_t events_each) {
    Rig rig(Place::other);
    const Readers readers(rig.daemon.socket(), clients, events_each);
    note_lateness(name, rig);
}

void note_while_repeating(std::string_view name, Rig& rig, const std::function<void()>& work) {
    const std::jthread load([&](const std::stop_token& stop) {
        while (!stop.stop_requested()) work();
    });
    note_lateness(name, rig);
}

/// The client opens an event as handle 1, sends `first` once, and then sends `again` for each line that it
/// gets.
void note_beside_a_flood(std::string_view name, const std::string& first, const std::string& again) {
    Rig rig(Place::other);
    testing::Wire wire = rig.daemon.connect();
    wire.open("cycles", {{"cpu", 1}});
    wire.send(first);
    std::vector<char> received(std::size_t{1} << 20);
    note_while_repeating(name, rig, [&] {
        const ssize_t size = ::read(wire.fd(), received.data(), received.size());
        ensure(size > 0, "the daemon keeps a flooding client");
        if (received[static_cast<std::size_t>(size) - 1] == '\n') wire.send(again);
    });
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

    Rig rig(Place::ours);
    note_while_repeating("a CPU-bound program on the daemon's CPU", rig, compute);
}

}  // namespace perfcore::bench

// For how long a takeover keeps clients waiting.

#include "bench/cost/measures.hpp"
#include "bench/cost/rig.hpp"

namespace perfcore::bench {
namespace {

constexpr std::size_t takeover_clients = 1000;
constexpr std::size_t events_of_each = 10;

using RequestFor = std::function<proto::OpenRequest(std::size_t)>;

struct Clients {
    /// Each connects, and opens its events in one round trip.
    Clients(const std::string& socket, const RequestFor& request) {
        for (std::size_t first = 0; clients.size() < takeover_clients; first += events_of_each) {
            std::vector<proto::OpenRequest> requests;
            for (std::size_t i = 0; i < events_of_each; ++i) requests.push_back(request(first + i));
            for (auto& outcome : clients.emplace_back(socket).open_all(requests)) {
                if (const auto* refusal = std::get_if<client::Error>(&outcome)) throw *refusal;
                events.push_back(std::get<client::Event>(std::move(outcome)));
            }
        }
    }

    std::deque<client::Event> events;  // before the clients, so that they close with those
    std::deque<client::Client> clients;
};

/// The longest that a client which reads every millisecond waits for an answer.
Span pause_of_takeover(testing::TestDaemon& daemon, const client::Event& event) {
    Span longest{};
    {
        const std::jthread reader([&](const std::stop_token& stop) {
            for (; !stop.stop_requested(); std::this_thread::sleep_for(1ms))
                longest = std::max(longest, time_of([&] { event.read(); }));
        });
        daemon.take_over();
        std::this_thread::sleep_for(50ms);
    }
    return longest;
}

void compare_pause(std::string_view name, const testing::DaemonSetup& setup, const RequestFor& request) {
    std::vector<Span> pauses;
    std::vector<Span> openings;
    for (int run = 0; run < 7; ++run) {
        testing::TestDaemon daemon(setup);
        std::optional<Clients> clients;
        openings.push_back(time_of([&] { clients.emplace(daemon.socket(), request); }));
        pauses.push_back(pause_of_takeover(daemon, clients->events.back()));
    }
    print_ratio(name, percentile(pauses, 50), percentile(openings, 50), at_most(2));
}

}  // namespace

void measure_takeover() {
    print_heading("The pause of a takeover with 10,000 events of 1,000 clients, against opening them");
    pin(0, Place::either);
    compare_pause("emulated, taking turns", {.machine = "generic", .manual_clock = false}, distinct_event);
    // This event never happens. With 10,000 on a CPU, one that did would slow the whole machine.
    compare_pause("the kernel's, on a CPU", {.config = unshared}, [](std::size_t number) {
        return proto::OpenRequest{.event = "emulation-faults",
                                  .cpu = cpu_of(number % 2 == 0 ? Place::ours : Place::other)};
    });
    const testing::Process task({"sleep", "600"});
    compare_pause("the kernel's, inherited in a task", {}, [&](std::size_t /*number*/) {
        return proto::OpenRequest{.event = "emulation-faults", .pid = task.pid(), .inherit = true};
    });
}

}  // namespace perfcore::bench

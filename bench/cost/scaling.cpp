// Whether costs stay the same as events and clients grow in number.

#include "bench/cost/measures.hpp"
#include "bench/cost/rig.hpp"

namespace perfcore::bench {
namespace {

using Request = proto::OpenRequest (*)(std::size_t);

/// Twelve events that want six counters, and a crowd of others.
class Crowd {
public:
    Crowd(const std::string& config, std::size_t size, Request request)
        : rig_(Place::ours, config, /*manual_clock=*/true), newcomer_(request(size)) {
        constexpr std::size_t after_the_crowd = 20'000;
        rig_.open(12, [](std::size_t number) { return distinct_event(after_the_crowd + number); });
        rig_.open(size, request);
    }

    /// Leaves one counter free, and adds pairs that wait for two.
    void add_pairs(std::size_t pairs) {
        for (std::size_t event = 5; event < 12; ++event) rig_.events[event].close();
        const client::Events leaders =
            rig_.open(pairs, [](std::size_t number) { return disabled_event(100 + number); });
        rig_.open(pairs, [&](std::size_t number) {
            return proto::OpenRequest{.event = "cycles", .leader = leaders[number].get().handle()};
        });
        rig_.client.enable(leaders);
    }

    Span tick() {
        constexpr int ticks = 100;
        const std::string step = fmt::format(R"({{"ns":{}}})", Duration(ticks * 4ms).count());
        return time_of([&] { rig_.client.call("emulator.advance", step); }) / ticks;
    }

    Span open() {
        client::Event event;
        return time_of([&] { event = rig_.client.open(newcomer_); });
    }

    Span close() {
        client::Event event = rig_.client.open(newcomer_);
        return time_of([&] { event.close(); });
    }

private:
    Rig rig_;
    proto::OpenRequest newcomer_;
};

Span time_per_read(Readers& readers) {
    readers.set_paused(false);
    std::this_thread::sleep_for(60ms);
    const std::uint64_t before = readers.reads();
    const Span time = time_of([] { std::this_thread::sleep_for(120ms); });
    const std::uint64_t reads = readers.reads() - before;
    readers.set_paused(true);
    return time / static_cast<double>(reads);
}

}  // namespace

void measure_many_events() {
    print_heading("With 10,000 other events, against 10");
    const auto measure = [&](std::string_view state, Request request, bool rotates = true,
                             bool in_pairs = false) {
        const std::string config = rotates ? "" : "[[policy]]\npmu = 'emu_cpu'\nmux = 'off'\n";
        Crowd large(config, in_pairs ? 0 : 10'000, request);
        Crowd small(config, in_pairs ? 0 : 10, request);
        if (in_pairs) {
            large.add_pairs(5000);
            small.add_pairs(5);
        }
        const auto compare = [&](std::string_view name, Span (Crowd::*work)(), int samples_per_turn) {
            const auto times = medians({[&] { return (large.*work)(); }, [&] { return (small.*work)(); }}, 50,
                                       samples_per_turn);
            print_ratio(fmt::format("{}: {}", state, name), times[0], times[1], at_most(2));
        };
        if (rotates) compare("a tick", &Crowd::tick, 5);
        compare("an open", &Crowd::open, 50);
        compare("a close", &Crowd::close, 50);
    };
    measure("waiting", distinct_event);
    measure("waiting with mux off", distinct_event, false);
    measure("pairs beside a free counter", distinct_event, false, true);
    measure("disabled", disabled_event);
    measure("sharing", same_event);
}

void measure_many_clients() {
    print_heading("Requests a second from 1,000 clients, against 10");
    const Rig rig(Place::other);
    Readers many(rig.daemon.socket(), 1000, 1);
    Readers few(rig.daemon.socket(), 10, 1);
    const auto times =
        medians({[&] { return time_per_read(many); }, [&] { return time_per_read(few); }}, 40, 1);
    print_rates("each reads one event, over and over", 1s / times[0], 1s / times[1], at_least(0.8));
}

}  // namespace perfcore::bench

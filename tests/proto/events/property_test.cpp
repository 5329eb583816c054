#include <random>

#include "tests/support/catch.hpp"
#include "tests/support/sample_catalogs.hpp"

namespace perfcore::events {
namespace {

/// Mostly well-formed events, a third of them with one byte changed.
class RandomEvents {
public:
    explicit RandomEvents(unsigned seed) : random_(seed) {}

    std::string next() {
        std::string text =
            pick({"cpu", "nv_scf", "nv_scf_1", "nv_*", "*", "software", "tracepoint", "cycles", "cs", "BW",
                  "edge", "l1d-miss", "r1a5", "sched:sched_switch", "sys*:*read*"});
        if (below(3) != 0) {
            text += '/';
            for (std::size_t left = below(4); left > 0; --left) {
                text += pick({"bw", "event=3", "event=edge", "edge", "filter = 0x7f", "split=9", "by_port",
                              "r0x2", "config3=010", "period=99", "name=a:b", "name='x,/'", "faults",
                              "9p:9p_client_req"});
                if (left > 1) text += ',';
            }
            text += '/';
        }
        text += pick({"", "", ":u", ":kD", " :GHIW"});
        if (below(3) == 0) {
            const char any_byte = static_cast<char>(below(256));
            text.replace(below(text.size()), below(2),
                         pick({"", "/", ",", ":", "=", "'", "{", "}", {&any_byte, 1}}));
        }
        return text;
    }

private:
    std::size_t below(std::size_t limit) { return random_() % limit; }

    std::string pick(std::initializer_list<std::string_view> choices) {
        return std::string(choices.begin()[below(choices.size())]);
    }

    std::mt19937 random_;
};

/// What `action` returns, or nothing if it refuses the input as a mistake.
template <typename Action>
auto unless_refused(Action action) -> decltype(action()) {
    try {
        return action();
    } catch (const Refusal& refusal) {
        CHECK((refusal.code() == EINVAL || refusal.code() == ENOENT));
        return {};
    }
}

}  // namespace

TEST_CASE("A random string is refused, or else its spellings mean the same as it does") {
    const unsigned seed = GENERATE(1U, 2U, 3U);
    const SampleCatalogs machine;
    RandomEvents random(seed);
    int resolved_events = 0;

    for (int round = 0; round < 1000; ++round) {
        const std::string text = random.next();
        CAPTURE(seed, text);
        for (const GroupSyntax& group : unless_refused([&] { return parse_event_list(text); })) {
            for (const EventSyntax& event : group.events) {
                const EventSyntax again = parse_event(event.spelling());
                CHECK((again.head == event.head && again.terms == event.terms && again.label == event.label &&
                       again.modifiers == event.modifiers));
            }
        }
        for (const ResolvedEvent& event : unless_refused([&] { return resolve(text, machine.all); })) {
            CHECK(describe(event.spelling, machine.all) == describe(event, machine.all));
            ++resolved_events;
        }
    }
    CHECK(resolved_events > 200);
}

}  // namespace perfcore::events

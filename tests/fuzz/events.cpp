#include "tests/fuzz/targets.hpp"
#include "tests/support/sample_catalogs.hpp"

namespace perfcore::fuzz {
namespace {

/// What `action` returns, or nothing if it refuses the input as a mistake.
template <typename Action>
auto unless_mistaken(Action action) -> decltype(action()) {
    try {
        return action();
    } catch (const Refusal& refusal) {
        require(refusal.code() == EINVAL || refusal.code() == ENOENT, "a mistake is EINVAL or ENOENT",
                refusal.what());
        require(std::string_view(refusal.what()).find('\n') == std::string_view::npos,
                "a refusal is one line", refusal.what());
        return {};
    }
}

}  // namespace

// The client sends the daemon spellings, and the daemon answers with others, so each must mean what was
// typed.
void events(std::string_view input) {
    using namespace events;
    static const SampleCatalogs machine;

    for (const GroupSyntax& group : unless_mistaken([&] { return parse_event_list(input); })) {
        for (const EventSyntax& event : group.events) {
            const EventSyntax again = parse_event(event.spelling());
            require(again.head == event.head && again.terms == event.terms && again.label == event.label &&
                        again.modifiers == event.modifiers,
                    "a spelling parses to the same event", event.spelling());
        }
    }
    for (const ResolvedEvent& event : unless_mistaken([&] { return resolve(input, machine.all); })) {
        require(describe(event.spelling, machine.all) == describe(event, machine.all),
                "a spelling resolves to its event alone", event.spelling);
    }
}

}  // namespace perfcore::fuzz

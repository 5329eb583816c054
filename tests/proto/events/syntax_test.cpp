#include "proto/events/syntax.hpp"

#include <algorithm>

#include <fmt/ranges.h>

#include "tests/support/catch.hpp"
#include "tests/support/refusal.hpp"

namespace perfcore::events {
namespace {

/// Like "a | {b c:u} weak".
std::string outline(std::string_view list) {
    std::vector<std::string> groups;
    for (const GroupSyntax& group : parse_event_list(list)) {
        std::vector<std::string> members;
        std::ranges::transform(group.events, std::back_inserter(members), &EventSyntax::spelling);
        const std::string joined = fmt::format("{}", fmt::join(members, " "));
        groups.push_back((group.braced ? "{" + joined + "}" : joined) + (group.weak ? " weak" : ""));
    }
    return fmt::format("{}", fmt::join(groups, " | "));
}

}  // namespace

TEST_CASE("Lists, groups, terms and modifiers parse") {
    const auto [list, expected] = GENERATE(table<std::string, std::string>({
        {"a,b", "a | b"},
        {" a , b\t", "a | b"},
        {"P/event=1,filter=2/,b", "P/event=1,filter=2/ | b"},
        {"P/event = 1 , filter = 3/", "P/event=1,filter=3/"},
        {"P//", "P//"},
        {"P/a=010,b=0x1A5,c=0x1a5,d=18446744073709551615/", "P/a=0xa,b=0x1a5,c=0x1a5,d=0xffffffffffffffff/"},
        {"P/event=word,flag,period=0x10/", "P/event=word,flag,period=16/"},
        {"P/name=a.b-c:d,ev/", "P/ev,name=a.b-c:d/"},
        {"P/ev,name='a,b=c/{}'/,b", "P/ev,name='a,b=c/{}'/ | b"},
        {"P/ev,name=rd/", "P/ev,name=rd/"},
        {"P/ev/u,P/ev/:u,P / ev / u", "P/ev/u | P/ev/u | P/ev/u"},
        {"a:WeDHGIhku", "a:ukhIGHDeW weak"},
        {"nv_*/ev/,nv_?_[01]/ev/", "nv_*/ev/ | nv_?_[01]/ev/"},
        {"{a,b},c,{d}", "{a b} | c | {d}"},
        {"mine{a,P/x,y/}", "{a P/x,y/}"},
        {" { a , b } : u ", "{a:u b:u}"},
        {"{a:k,b:u,s:t}:u", "{a:uk b:u s:t:u}"},
        {"{a,b}:De", "{a:De b}"},
        {"{a,b}:W", "{a:W b:W} weak"},
        {"{a,b:W}", "{a b:W} weak"},
    }));
    CAPTURE(list);
    CHECK(outline(list) == expected);
}

TEST_CASE("The part after a colon is modifiers only if it is made of their letters") {
    const auto [text, head, letters] = GENERATE(table<std::string, std::string, std::string>({
        {"cycles:u", "cycles", "u"},
        {"syscalls:sys_enter_read", "syscalls:sys_enter_read", ""},
        {"sched:sched_switch:u", "sched:sched_switch", "u"},
        {"9p:9p_client_req", "9p:9p_client_req", ""},
        {"xhci-hcd:xhci_dbg_init/period=1/k", "xhci-hcd:xhci_dbg_init", "k"},
    }));
    CHECK(parse_event(text).head == head);
    CHECK(parse_event(text).modifiers.letters() == letters);
}

TEST_CASE("An event keeps its text as typed, and its label apart from its terms") {
    const auto events = parse_event_list("{ P/event = 1,name='a,b'/ , b:k }:u").at(0).events;
    REQUIRE(events.size() == 2);
    CHECK(events[0].typed == "P/event = 1,name='a,b'/");
    CHECK(events[0].label == "a,b");
    CHECK(events[0].terms == std::vector<Term>{{"event", std::uint64_t{1}}});
    CHECK(events[1].typed == "b:k");
    CHECK_FALSE(events[1].terms);
    CHECK_FALSE(events[1].label);
}

TEST_CASE("Bad syntax is refused with its cause") {
    const auto [list, cause] = GENERATE(table<std::string, std::string>({
        {"", "needs an event"},
        {"a,", "needs an event such as cycles or PMU/EVENT/ at its end"},
        {"a,,b", "needs an event"},
        {"a b", "needs a comma before the next event at 'b'"},
        {"a}", "at '}'"},
        {std::string("a\0b", 3), "at '\\x00b'"},
        {"{}", "needs an event"},
        {"{a,}", "needs an event"},
        {"{a,b", "closing '}'"},
        {"{a,{b}}", "cannot be nested"},
        {"{a,inner{b}}", "cannot be nested"},
        {"{a}u", "needs a comma"},
        {"{a}:", "needs modifiers"},
        {"{a}:x", "no modifier 'x'"},
        {"P/ev", "closing '/' at its end"},
        {"P/ev,/", "needs a term"},
        {"P/a b/", "closing '/' at 'b/'"},
        {"P/event=/", "needs a value"},
        {"P/event=0X1a5/", "'0X1a5' of 'event' is not an unsigned 64-bit number"},
        {"P/event=1a5/", "'1a5' of 'event' is not"},
        {"P/event=-1/", "'-1' of 'event' is not"},
        {"P/event=0x/", "'0x' of 'event' is not"},
        {"P/event=1.5/", "'1.5' of 'event' is not"},
        {"P/event=18446744073709551616/", "is not an unsigned 64-bit number"},
        {"P/name/", "needs '=' and a label"},
        {"P/name=a b/", "closing '/'"},
        {"P/name='a b'/", "without spaces"},
        {"P/name=''/", "needs a label"},
        {"P/name='a/", "closing quote"},
        {"a:", "needs modifiers"},
        {"a:uu", "modifier 'u' is repeated"},
        {"a/b/u:k", "at ':k'"},
        {"P/ev/U", "no modifier 'U'"},
        {"s:t/a/x", "no modifier 'x'"},
    }));
    const std::string refusal = testing::refusal_of([&text = list] { parse_event_list(text); });
    CAPTURE(list);
    CHECK_THAT(refusal, testing::has_text("EINVAL: ") && testing::has_text(cause));
}

TEST_CASE("One event is neither a list nor a group") {
    const std::string text = GENERATE("a,b", "{a}");
    CHECK_THAT(testing::refusal_of([&] { parse_event(text); }), testing::has_text("one event at a time"));
}

TEST_CASE("The length limit is on each event, not on the list") {
    const std::string longest(longest_event, 'a');
    CHECK(parse_event(longest).head == longest);
    CHECK(parse_event_list(longest + "," + longest).size() == 2);
    CHECK_THAT(testing::refusal_of([&] { parse_event(longest + "{"); }), testing::has_text("at most 4096"));
    CHECK_THAT(testing::refusal_of([&] { parse_event_list("b,a" + longest); }),
               testing::has_text("at most 4096"));
}

TEST_CASE("Modifiers become exclude flags") {
    const auto [letters, exclude] = GENERATE(table<std::string, Exclude>({
        {"", {}},
        {"DeW", {}},
        {"u", {.kernel = true, .hv = true}},
        {"k", {.user = true, .hv = true}},
        {"h", {.user = true, .kernel = true}},
        {"uk", {.hv = true}},
        {"ukh", {}},
        {"I", {.idle = true}},
        {"G", {.host = true}},
        {"H", {.guest = true}},
        {"GH", {}},
    }));
    CAPTURE(letters);
    CHECK(Modifiers::parse(letters).exclude() == exclude);
}

TEST_CASE("A name that ends in modifier letters keeps them in its spelling") {
    CHECK(parse_event(parse_event("L2_LINES_IN:S:p").spelling()).head == "L2_LINES_IN:S");
    CHECK(parse_event("L2_LINES_IN:S:u").spelling() == "L2_LINES_IN:S:u");
    CHECK(parse_event("skl::e").spelling() == "skl::e");
}

}  // namespace perfcore::events

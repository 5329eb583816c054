#include "client/cli/counting/plan.hpp"

#include "tests/support/catch.hpp"
#include "tests/support/refusal.hpp"

namespace perfcore::cli {
namespace {

using testing::has_text;

Selected on_cpus(const std::string& name, std::optional<std::size_t> group = {}) {
    return {.row = {.label = name},
            .matches = {{.pmu = "cpu", .event = name, .cpus = {0, 1}, .serves = {{0}, {1}}}},
            .group = group};
}

Selected on_sockets(const std::string& name, std::optional<std::size_t> group = {}) {
    return {
        .row = {.label = name},
        .matches = {{.pmu = "l3_0", .event = name + "0", .uncore = true, .cpus = {0}, .serves = {{0, 1}}},
                    {.pmu = "l3_1", .event = name + "1", .uncore = true, .cpus = {2}, .serves = {{2, 3}}}},
        .group = group};
}

/// Such as "{a@0 b@0}{a@1 b@1}", with the CPU or task after the @.
std::string outline(const Plan& plan) {
    std::string text;
    for (const auto& group : plan.groups) {
        for (const Part& part : group) {
            const auto& request = part.request;
            text += fmt::format("{}{}@{}", &part == &group.front() ? "{" : " ", request.event,
                                request.pid ? *request.pid : *request.cpu);
        }
        text += '}';
    }
    return text;
}

const Target one_task{.tasks = {77}, .inherit = true, .from_exec = true};

TEST_CASE("a group is opened on each CPU, and on each uncore PMU") {
    std::vector selection{on_cpus("a", 0), on_cpus("b", 0), on_sockets("u", 1), on_sockets("v", 1),
                          on_cpus("c")};
    const Plan plan = make_plan(selection, {});
    CHECK(outline(plan) == "{a@0 b@0}{a@1 b@1}{u0@0 v0@0}{u1@2 v1@2}{c@0}{c@1}");
    CHECK(plan.notes.empty());
}

TEST_CASE("a group of uncore and other events is split, with a note") {
    std::vector selection{on_sockets("u", 0), on_cpus("a", 0)};
    const Plan plan = make_plan(selection, {});
    CHECK(outline(plan) == "{u0@0}{u1@2}{a@0}{a@1}");
    REQUIRE(plan.notes.size() == 1);
    CHECK_THAT(plan.notes.front(), has_text("split"));
}

TEST_CASE("-C counts an uncore PMU at most once, and says what it left out") {
    std::vector selection{on_sockets("u")};
    CHECK(outline(make_plan(selection, {.cpus = {0, 1, 2, 3}})) == "{u0@0}{u1@2}");
    const Plan one_socket = make_plan(selection, {.cpus = {0, 1}});
    CHECK(outline(one_socket) == "{u0@0}");
    CHECK(one_socket.notes.size() == 1);

    CHECK(outline(make_plan(selection, {.cpus = {3}})) == "{u1@2}");
    CHECK(make_plan(selection, {.cpus = {4}}).groups.empty());
    CHECK(selection.front().row.outcome == Outcome::not_supported);
    CHECK_THAT(selection.front().row.reason, has_text("CPUs 0-3"));
}

TEST_CASE("uncore events imply -a only when they are alone") {
    std::vector<Selected> selection{on_sockets("u"), {.row = {.tool = cli::ToolEvent::duration_time}}};
    CHECK(only_uncore(selection));
    selection.push_back(on_cpus("a"));
    CHECK_FALSE(only_uncore(selection));
    CHECK(outline(make_plan(selection, one_task)) == "{a@77}");
    CHECK_THAT(selection.front().row.reason, has_text("-a"));
}

TEST_CASE("only leaders wait for the exec") {
    std::vector selection{on_cpus("a", 0), on_cpus("b", 0)};
    const auto group = make_plan(selection, one_task).groups.at(0);
    CHECK((group[0].request.disabled && group[0].request.enable_on_exec && group[0].request.inherit));
    CHECK((!group[1].request.disabled && !group[1].request.enable_on_exec && group[1].request.inherit));
}

TEST_CASE("a refused member sinks a strong group and scatters a weak one") {
    const bool weak = GENERATE(false, true);
    std::vector selection{on_cpus("a", 0), on_cpus("b", 0), on_cpus("c")};
    selection[0].weak = selection[1].weak = weak;
    Part member = make_plan(selection, one_task).groups.at(0).at(1);
    member.request.leader = proto::Handle{1};
    absorb_refusal(selection, member, {EINVAL, "Too big."});  // which exclude_guest may have caused
    absorb_refusal(selection, member, {EINVAL, "Too big."});
    CHECK(selection[1].with_guests.has_value() == !weak);

    CHECK(outline(make_plan(selection, one_task)) == (weak ? "{a@77}{b@77}{c@77}" : "{c@77}"));
    CHECK(selection[0].row.outcome == (weak ? Outcome::counted : Outcome::not_counted));
    CHECK(selection[1].row.outcome == (weak ? Outcome::counted : Outcome::not_supported));
}

TEST_CASE("an unsupported leader is fatal") {
    std::vector selection{on_cpus("a", 0), on_cpus("b", 0)};
    selection[0].give_up(Outcome::not_supported, "No PMU.");
    CHECK_THAT(testing::refusal_of([&] { make_plan(selection, {}); }), has_text("'a' leads a group"));
}

TEST_CASE("the errno of a refusal decides between not supported and fatal") {
    std::vector selection{on_cpus("a")};
    const Part part = make_plan(selection, {}).groups.at(0).at(0);
    for (const int code : {EACCES, EPERM, EBUSY, ENODEV, ENOSPC, EMFILE, EIO}) {
        CHECK_THROWS_WITH(absorb_refusal(selection, part, {code, "Fatal."}), "Fatal.");
    }
    selection[0].with_guests = "Why.";
    absorb_refusal(selection, part, {GENERATE(ENOENT, ENXIO, ENOSYS, EOPNOTSUPP, EINVAL), "Why."});
    CHECK(selection[0].row.outcome == Outcome::not_supported);
    CHECK(selection[0].row.reason == "Why.");
}

TEST_CASE("a CPU's events leave out guests, unless they say otherwise or their PMU cannot") {
    std::vector selection{on_cpus("a"), on_cpus("a:G"), on_cpus("a:H"), on_cpus("a:k"), on_sockets("b")};
    const auto leaving_out = [&] {
        std::set<std::string> events;
        for (const auto& group : make_plan(selection, {}).groups) {
            if (!group[0].request.exclude.empty()) events.insert(group[0].request.event);
        }
        return events;
    };
    CHECK(leaving_out() == std::set<std::string>{"a", "a:k"});
    absorb_refusal(selection, make_plan(selection, {}).groups.at(0).at(0), {EINVAL, "No exclude."});
    CHECK(leaving_out() == std::set<std::string>{"a:k"});
    CHECK(selection[0].wants_counters());
}

TEST_CASE("EACCES on a task is retried once as user-only, unless the levels were chosen") {
    const auto [typed, label] = GENERATE(table<std::string, std::string>(
        {{"cs", "cs:u"}, {"cs:D", "cs:Du"}, {"p/e/", "p/e/u"}, {"sched:sched_wake", "sched:sched_wake:u"}}));
    std::vector selection{on_cpus(typed), on_cpus("cs:k")};
    absorb_refusal(selection, make_plan(selection, one_task).groups.at(0).at(0), {EACCES, "Paranoid."});
    CHECK(selection[0].row.label == label);

    const Plan retry = make_plan(selection, one_task);
    CHECK(retry.groups[0][0].request.exclude == std::vector<std::string>{"kernel", "hv", "guest"});
    CHECK_THROWS_WITH(absorb_refusal(selection, retry.groups[0][0], {EACCES, "Paranoid."}), "Paranoid.");
    CHECK_THROWS_WITH(absorb_refusal(selection, retry.groups[1][0], {EACCES, "Paranoid."}), "Paranoid.");
}

}  // namespace
}  // namespace perfcore::cli

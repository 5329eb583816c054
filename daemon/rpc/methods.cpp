#include "daemon/rpc/methods.hpp"

#include <array>

#include <nlohmann/json.hpp>

#include "base/text.hpp"
#include "core/admission.hpp"
#include "daemon/session/notifier.hpp"
#include "daemon/session/publisher.hpp"
#include "proto/counts_text.hpp"
#include "proto/json.hpp"

namespace perfcore::daemon {
namespace {

Reach reach_of(const Params& params) { return params.flag("group") ? Reach::group : Reach::event; }
Event& event_of(Session& session, const Params& params) { return session.event(params.handle("handle")); }
OpenEvents events_of(Session& session, const Params& params) {
    return session.handles().find_all(params.handles("handles"), reach_of(params));
}

constexpr std::array exclude_flags{&Exclude::user, &Exclude::kernel, &Exclude::hv,
                                   &Exclude::idle, &Exclude::host,   &Exclude::guest};

/// The parameters of `open` and `open_direct`. `attr` lacks what the event string and the target have to say.
struct Opening {
    std::string event;
    int pid = -1;
    std::optional<int> cpu;
    std::optional<std::string> cgroup;
    std::optional<std::int64_t> leader;
    EventAttr attr;
};

void add_event_string(const events::ResolvedEvent& event, EventAttr& attr) {
    check_sample_period(event.period);
    if (attr.sample_period != 0 && event.period != 0 && attr.sample_period != event.period) {
        throw Refusal(EINVAL, "sample_period is {} and the event string's period is {}; give only one.",
                      attr.sample_period, event.period);
    }
    attr.code = event.code;
    attr.sample_period = std::max(attr.sample_period, event.period);
    attr.pinned = attr.pinned || event.modifiers.pinned;
    attr.exclusive = attr.exclusive || event.modifiers.exclusive;
    const Exclude typed = event.modifiers.exclude();
    for (const auto flag : exclude_flags) attr.exclude.*flag = attr.exclude.*flag || typed.*flag;
}

/// Fills in `opening.attr`. The checks come in Linux's order, so that a request with two faults gets Linux's
/// errno.
Steps<events::ResolvedEvent> look_up(Session& session, Opening& opening) {
    Service& service = session.service();
    EventAttr& attr = opening.attr;
    const bool has_target = opening.pid != -1 || opening.cpu;
    if (opening.cgroup && (opening.pid != -1 || !opening.cpu))
        throw Refusal(
            EINVAL, "A cgroup is counted on one CPU; give a cpu and no pid, and open one event on each CPU.");
    co_await session.account().make_room_for_event();
    if (has_target) attr.target = co_await session.find_target(opening.pid, opening.cpu.value_or(-1));

    auto matches = co_await session.resolve(opening.event);
    events::ResolvedEvent event = only_match(opening.event, std::move(matches));
    add_event_string(event, attr);
    service.require_countable(event.pmu);
    if (!has_target) attr.target.cpu = service.core().default_cpu(service.core().pmus()[event.pmu]);
    if (opening.cgroup) attr.target.cgroup = session.find_cgroup(*opening.cgroup);
    co_return event;
}

std::string opened_text(const char* key, std::uint64_t number, const events::ResolvedEvent& event) {
    return event.warning.empty() ? proto::json_of(key, number)
                                 : proto::text_of({{key, number}, {"warning", event.warning}});
}

Steps<std::string> open_event(Session& session, Opening opening) {
    check_sample_period(opening.attr.sample_period);
    if (opening.leader) session.event_to_regroup(*opening.leader);
    const events::ResolvedEvent event = co_await look_up(session, opening);
    const proto::Handle handle = session.open(session.service().core().pmus()[event.pmu], opening.attr,
                                              Pid{opening.pid}, opening.leader, event.spelling);
    co_return opened_text("handle", fmt::underlying(handle), event);
}

Steps<std::string> open_direct(Session& session, Opening opening, DirectAttr direct) {
    if (session.service().hardware().emulated() != nullptr) {
        throw Refusal(
            EOPNOTSUPP,
            "This daemon's machine is emulated, so the kernel has no descriptor for its events; count "
            "through the daemon, or use one of the real machine.");
    }
    FileDescriptor leader;
    if (opening.leader) leader = session.passed_leader().take(static_cast<std::uint64_t>(*opening.leader));
    direct.leader_fd = leader.get();
    co_await session.prepare_for_direct();
    const events::ResolvedEvent event = co_await look_up(session, opening);
    const std::uint64_t id = session.open_direct(session.service().core().pmus()[event.pmu], opening.attr,
                                                 direct, Pid{opening.pid});
    co_return opened_text("id", id, event);
}

Ref<const Filter> filter_of(const std::string& text) {
    constexpr std::size_t longest = 4095;
    if (trimmed(text).empty() || text.size() > longest || text.find('\0') != std::string::npos)
        throw Refusal(EINVAL, "A filter has 1 to {} bytes and no NUL; write one like 'fd == 1'.", longest);
    return new Filter(text);
}

std::vector<std::string> opening_parameters(std::vector<std::string> more) {
    more.insert(more.begin(), {"event", "cpu", "pid", "leader", "disabled", "pinned", "exclusive", "inherit",
                               "enable_on_exec", "exclude", "sample_period", "cgroup", "filter"});
    return more;
}

Opening opening_of(const Params& params) {
    Opening opening{.event = params.text("event"),
                    .attr = {.disabled = params.flag("disabled"),
                             .pinned = params.flag("pinned"),
                             .exclusive = params.flag("exclusive"),
                             .inherit = params.flag("inherit"),
                             .enable_on_exec = params.flag("enable_on_exec")}};
    if (params.has("sample_period")) opening.attr.sample_period = params.count("sample_period");
    if (params.has("leader")) opening.leader = params.handle("leader");
    if (params.has("pid")) opening.pid = params.id("pid");
    if (params.has("cpu")) opening.cpu = params.id("cpu");
    if (params.has("cgroup")) opening.cgroup = params.text("cgroup");
    if (params.has("filter")) opening.attr.filter = filter_of(params.text("filter"));
    if (params.has("exclude")) {
        for (const std::size_t flag :
             params.choices("exclude", {"user", "kernel", "hv", "idle", "host", "guest"}))
            opening.attr.exclude.*exclude_flags[flag] = true;
    }
    return opening;
}

Steps<std::string> begin_open(Session& session, const Params& params, const WriteEarly& /*write_early*/) {
    return open_event(session, opening_of(params));
}

Steps<std::string> begin_open_direct(Session& session, const Params& params,
                                     const WriteEarly& /*write_early*/) {
    DirectAttr direct{.rdpmc = params.flag("rdpmc")};
    if (params.has("read_format")) {
        for (const std::size_t bit :
             params.choices("read_format", {proto::read_formats.begin(), proto::read_formats.end()}))
            direct.read_format |= std::uint64_t{1} << bit;
    }
    return open_direct(session, opening_of(params), direct);
}

Json enable_event(Session& session, const Params& params) {
    session.service().core().enable(session.event_to_regroup(params.handle("handle")), reach_of(params));
    return {};
}

Json disable_event(Session& session, const Params& params) {
    session.disable(params.handle("handle"), reach_of(params));
    return {};
}

Json reset_event(Session& session, const Params& params) {
    session.service().core().reset(event_of(session, params), reach_of(params));
    return {};
}

Json close_event(Session& session, const Params& params) {
    session.close(params.handle("handle"));
    return {};
}

Steps<std::string> read_events(Service& service, OpenEvents events, const WriteEarly& write_early) {
    proto::CountsText text(events.size(), write_early);
    const UseCount add = [&](const OpenEvent& event, Count&& count) {
        text.add(describe(event, std::move(count)));
    };
    const Time read_at = co_await read_counts(service, events, add);
    co_return std::move(text).finish(proto::Counts{.timestamp = read_at.time_since_epoch()});
}

Steps<std::string> begin_read(Session& session, const Params& params, const WriteEarly& write_early) {
    return read_events(session.service(), events_of(session, params), write_early);
}

Json list_pending(Session& session, const Params& params) {
    std::vector<std::int64_t> handles;
    for (const OpenEvent* open : events_of(session, params)) {
        if (open->event != nullptr && is_pending(*open->event)) handles.push_back(open->number());
    }
    return {{"handles", handles}};
}

Json set_period(Session& session, const Params& params) {
    session.service().core().set_period(event_of(session, params), params.count("sample_period"));
    return {};
}

Json refresh(Session& session, const Params& params) {
    const auto overflows =
        static_cast<std::uint64_t>(params.integer("overflows", 1, std::numeric_limits<int>::max()));
    session.service().core().refresh(session.event_to_regroup(params.handle("handle")), overflows);
    return {};
}

Duration interval_of(const Session& session, const Params& params) {
    constexpr Duration longest = std::chrono::hours{24};
    const Duration interval{params.integer("interval", 0, longest.count())};
    if (const Duration shortest = session.service().limits().min_interval; interval < shortest) {
        throw RpcError(RpcCode::invalid_params, EINVAL,
                       "The parameter 'interval' of {} must be at least {} ({} nanoseconds), which is "
                       "min_interval in [limits].",
                       params.method(), format_duration(shortest), shortest.count());
    }
    return interval;
}

Steps<std::string> announce_subscription(Steps<std::int64_t> start) {
    const std::int64_t number = co_await start;
    co_return proto::json_of("subscription", number);
}

template <typename Kind>
Steps<std::string> begin_subscribe(Session& session, const Params& params,
                                   const WriteEarly& /*write_early*/) {
    const Duration interval = interval_of(session, params);
    return announce_subscription(session.subscribe<Kind>(events_of(session, params), interval));
}

Json unsubscribe(Session& session, const Params& params) {
    const std::int64_t subscription = params.handle("subscription");
    if (session.unsubscribe(subscription)) return {};
    throw Refusal(EBADF,
                  "There is no subscription {} on this connection; it ends by itself with its last handle.",
                  subscription);
}

Json greet_successor(Session& session, const Params& /*params*/) {
    if (!session.peer().is_trusted())
        throw Refusal(EACCES, "Only root and the daemon's own user, {}, may take it over.", ::geteuid());
    if (!session.service().greet_successor)
        throw Refusal(EOPNOTSUPP,
                      "This daemon ends with the command that it serves, so it cannot be taken over.");
    auto [greeting, socket] = session.service().greet_successor();
    session.enclose(std::move(socket));
    return Json::parse(greeting);
}

Steps<std::string> begin_resolve(Session& session, const Params& params, const WriteEarly& write_early) {
    return report_matches(session, params.text("event"), write_early);
}

template <auto Report>
Steps<std::string> begin_report(Session& session, const Params& /*params*/, const WriteEarly& write_early) {
    return Report(session, write_early);
}

Steps<std::string> at_once(std::string result) { co_return result; }

[[noreturn]] void refuse_method(const std::string& method) {
    if (emulator_methods().contains(method)) {
        throw RpcError(RpcCode::no_method, ENOSYS,
                       "{} exists only on an emulated machine; start perfcored with --emulate.", method);
    }
    std::vector<std::string> names;
    for (const Methods* methods : {&counting_methods(), &emulator_methods()}) {
        for (const auto& [name, entry] : *methods) names.push_back(name);
    }
    throw RpcError(RpcCode::no_method, ENOSYS, "There is no method {}.{}", quote(method),
                   did_you_mean(method, names));
}

}  // namespace

const Methods& counting_methods() {
    static const Methods methods{
        {"hello", {{}, nullptr, begin_report<report_hello>}},
        {"list", {{}, nullptr, begin_report<report_pmus>}},
        {"cpus", {{}, nullptr, begin_report<report_cpus>}},
        {"machine", {{}, nullptr, begin_report<report_machine>}},
        {"cgroups", {{}, nullptr, begin_report<report_cgroups>}},
        {"resolve", {{"event"}, nullptr, begin_resolve}},
        {"open", {opening_parameters({}), nullptr, begin_open}},
        {"open_direct", {opening_parameters({"read_format", "rdpmc"}), nullptr, begin_open_direct}},
        {"enable", {{"handle", "group"}, enable_event}},
        {"disable", {{"handle", "group"}, disable_event}},
        {"reset", {{"handle", "group"}, reset_event}},
        {"close", {{"handle"}, close_event}},
        {"read", {{"handles", "group"}, nullptr, begin_read}},
        {"pending", {{"handles"}, list_pending}},
        {"set_period", {{"handle", "sample_period"}, set_period}},
        {"refresh", {{"handle", "overflows"}, refresh}},
        {"subscribe", {{"handles", "interval", "group"}, nullptr, begin_subscribe<Notifier>}},
        {"publish", {{"handles", "interval", "group"}, nullptr, begin_subscribe<Publisher>}},
        {"unsubscribe", {{"subscription"}, unsubscribe}},
        {"registers", {{"pmu"}, report_registers}},
        {"stats", {{}, nullptr, begin_report<report_stats>}},
        {"status", {{}, nullptr, begin_report<report_status>}},
        {"takeover", {{}, greet_successor}},
    };
    return methods;
}

Steps<std::string> call_method(Session& session, const std::string& method, const Json& params,
                               const WriteEarly& write_early) {
    session.service().core().notice_changes();
    const bool is_for_emulator =
        method.starts_with("emulator.") && session.service().hardware().emulated() != nullptr;
    const Methods& methods = is_for_emulator ? emulator_methods() : counting_methods();
    const auto found = methods.find(method);
    if (found == methods.end()) refuse_method(method);
    if (is_for_emulator && !session.peer().is_trusted()) {
        throw Refusal(EACCES,
                      "{} is only for root and the daemon's own user, and no [[access]] key grants it; run "
                      "an emulator of your own.",
                      method);
    }

    const Method& entry = found->second;
    const Params checked(method, params, entry.parameters);
    if (entry.begin != nullptr) return entry.begin(session, checked, write_early);
    const Json result = entry.handle(session, checked);
    return at_once(result.is_null() ? "{}" : proto::text_of(result));
}

}  // namespace perfcore::daemon

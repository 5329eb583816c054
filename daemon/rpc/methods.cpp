#include "daemon/rpc/methods.hpp"

#include <array>

#include <nlohmann/json.hpp>

#include "base/text.hpp"
#include "core/admission.hpp"
#include "daemon/rpc/reports.hpp"
#include "daemon/service/findings.hpp"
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

Exclude with_listed_flags(Exclude exclude, const Params& params) {
    if (!params.has("exclude")) return exclude;
    constexpr std::array flags{&Exclude::user, &Exclude::kernel, &Exclude::hv,
                               &Exclude::idle, &Exclude::host,   &Exclude::guest};
    for (const std::size_t flag :
         params.choices("exclude", {"user", "kernel", "hv", "idle", "host", "guest"}))
        exclude.*flags[flag] = true;
    return exclude;
}

// The checks come in Linux's order, so that a request with two faults gets Linux's errno.
Json open_event(Session& session, const Params& params) {
    Service& service = session.service();
    const std::string& name = params.text("event");
    const std::uint64_t period = params.has("sample_period") ? params.count("sample_period") : 0;
    check_sample_period(period);
    const auto leader = params.has("leader") ? std::optional(params.handle("leader")) : std::nullopt;
    if (leader) session.event_to_regroup(*leader);

    const int pid = params.has("pid") ? params.id("pid") : -1;
    std::optional<Target> target;
    if (pid != -1 || params.has("cpu"))
        target = session.find_target(pid, params.has("cpu") ? params.id("cpu") : -1);

    const events::ResolvedEvent event = service.hardware().resolve_one(name, session.hidden_pmu(name));
    check_sample_period(event.period);
    if (period != 0 && event.period != 0 && period != event.period) {
        throw Refusal(EINVAL, "sample_period is {} and the event string's period is {}; give only one.",
                      period, event.period);
    }

    ManagedPmu& pmu = service.core().pmus()[event.pmu];
    service.require_countable(event.pmu);
    const EventAttr attr{.code = event.code,
                         .exclude = with_listed_flags(event.modifiers.exclude(), params),
                         .target = target ? *target : Target{.cpu = service.core().default_cpu(pmu)},
                         .sample_period = std::max(period, event.period),
                         .disabled = params.flag("disabled"),
                         .pinned = params.flag("pinned") || event.modifiers.pinned,
                         .exclusive = params.flag("exclusive") || event.modifiers.exclusive,
                         .inherit = params.flag("inherit"),
                         .enable_on_exec = params.flag("enable_on_exec")};
    Json result{{"handle", session.open(pmu, attr, Pid{pid}, leader, event.spelling)}};
    if (!event.warning.empty()) result["warning"] = event.warning;
    return result;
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

// With one buffer for the whole of a long answer, page faults would cost more than writing the counts does.
std::string read_events(Session& session, const Params& params, const WriteEarly& write_early) {
    constexpr std::size_t counts_per_part = 128;
    const OpenEvents events = events_of(session, params);
    proto::CountsText text(std::min(events.size(), counts_per_part));
    const Time read_at = read_counts(session.service(), events, [&](std::size_t i, Count&& count) {
        if (i > 0 && i % counts_per_part == 0) text.flush(write_early);
        text.add(describe(*events[i], std::move(count)));
    });
    return std::move(text).finish(proto::Counts{.timestamp = read_at.time_since_epoch()});
}

Json list_pending(Session& session, const Params& params) {
    std::vector<proto::Handle> handles;
    for (const OpenEvent* open : events_of(session, params)) {
        if (open->event != nullptr && is_pending(*open->event)) handles.push_back(open->handle());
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

template <typename Kind>
Json subscribe(Session& session, const Params& params) {
    const Duration interval = interval_of(session, params);
    return {{"subscription", session.subscribe<Kind>(events_of(session, params), interval)}};
}

Json unsubscribe(Session& session, const Params& params) {
    session.unsubscribe(params.handle("subscription"));
    return {};
}

Json hello(Session& session, const Params& /*params*/) {
    return proto::Hello{.protocol = proto::protocol_version,
                        .version = PERFCORE_VERSION,
                        .instance = session.service().instance(),
                        .emulated = session.service().hardware().emulated() != nullptr};
}

Json resolve_event(Session& session, const Params& params) {
    return {{"matches", list_matches(session, params.text("event"))}};
}

template <auto Report>
Json report_pmus(Session& session, const Params& /*params*/) {
    return {{"pmus", Report(session)}};
}

Json report_status(Session& session, const Params& /*params*/) {
    return proto::Status{list_status(session), all_findings(session.service(), session.peer()), ::getpid()};
}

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
        {"hello", {{}, hello}},
        {"list", {{}, report_pmus<list_pmus>}},
        {"resolve", {{"event"}, resolve_event}},
        {"open",
         {{"event", "cpu", "pid", "leader", "disabled", "pinned", "exclusive", "inherit", "enable_on_exec",
           "exclude", "sample_period"},
          open_event}},
        {"enable", {{"handle", "group"}, enable_event}},
        {"disable", {{"handle", "group"}, disable_event}},
        {"reset", {{"handle", "group"}, reset_event}},
        {"close", {{"handle"}, close_event}},
        {"read", {{"handles", "group"}, nullptr, read_events}},
        {"pending", {{"handles"}, list_pending}},
        {"set_period", {{"handle", "sample_period"}, set_period}},
        {"refresh", {{"handle", "overflows"}, refresh}},
        {"subscribe", {{"handles", "interval", "group"}, subscribe<Notifier>}},
        {"publish", {{"handles", "interval", "group"}, subscribe<Publisher>}},
        {"unsubscribe", {{"subscription"}, unsubscribe}},
        {"stats", {{}, report_pmus<list_stats>}},
        {"status", {{}, report_status}},
    };
    return methods;
}

std::string call_method(Session& session, const std::string& method, const Json& params,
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
    if (entry.handle == nullptr) return entry.handle_as_text(session, checked, write_early);
    const Json result = entry.handle(session, checked);
    session.service().keep_time();
    return result.is_null() ? "{}" : proto::text_of(result);
}

}  // namespace perfcore::daemon

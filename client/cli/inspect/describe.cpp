#include "client/cli/inspect/describe.hpp"

#include <algorithm>
#include <set>
#include <vector>

#include <fmt/ranges.h>

#include "base/error.hpp"
#include "base/text.hpp"

namespace perfcore::cli {
namespace {

std::string field(std::string_view name, std::string_view value) {
    return fmt::format("  {:<10}{}\n", name, value);
}

std::string title(const std::string& pmu, bool emulated) { return pmu + (emulated ? " (emulated)\n" : "\n"); }

std::string counted(std::uint64_t count, std::string_view noun) {
    return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

std::string policy_text(const proto::Policy& policy) {
    std::string text = "mux " + policy.mux;
    if (policy.mux != "off") text += " every " + format_duration(policy.mux_interval);
    if (policy.counters) text += ", at most " + counted(*policy.counters, "counter");
    if (policy.write_limit.empty()) text += ", no write limit";
    for (const auto& limit : policy.write_limit) {
        text +=
            fmt::format(", at most {} per {}", counted(limit.writes, "write"), format_duration(limit.per));
    }
    return text + (policy.share ? ", sharing on" : ", sharing off");
}

bool is_tracepoint(const proto::NamedEvent& event) { return event.name.find(':') != std::string::npos; }

/// What to give to `perfcore stat -e`.
std::string event_string(const proto::Pmu& pmu, const proto::NamedEvent& event) {
    return is_tracepoint(event) || pmu.name == "software" ? event.name
                                                          : fmt::format("{}/{}/", pmu.name, event.name);
}

std::string pmu_heading(const proto::Pmu& pmu) {
    std::vector<Cpu> cpus(pmu.cpus.size());
    std::ranges::transform(pmu.cpus, cpus.begin(), [](int cpu) { return Cpu{cpu}; });
    std::string where = format_cpu_list(cpus);
    if (pmu.uncore) where += pmu.socket ? fmt::format(" (uncore, socket {})", *pmu.socket) : " (uncore)";

    std::string text = title(pmu.name, pmu.emulated) + field("driver", pmu.driver) + field("cpus", where) +
                       field("counters", pmu.counters ? std::to_string(*pmu.counters) : "unlimited") +
                       field("policy", policy_text(pmu.policy));
    std::string_view name = "terms";
    for (const auto& [term, bits] : pmu.formats)
        text += field(std::exchange(name, ""), fmt::format("{} = {}", term, bits));
    return text;
}

std::string event_lines(const proto::Pmu& pmu, std::span<const proto::NamedEvent> events) {
    std::size_t width = 0;
    for (const auto& event : events) width = std::max(width, event_string(pmu, event).size());

    std::string text;
    std::string_view name = "events";
    for (const auto& event : events) {
        std::string line = fmt::format("{:<{}}", event_string(pmu, event), width);
        if (!event.encoding.empty()) line += "  " + event.encoding;
        if (!event.unit.empty()) line += fmt::format("  [{}]", event.unit);
        if (!event.description.empty()) line += "  " + event.description;
        text += field(std::exchange(name, ""), trimmed(line));
    }
    return text;
}

std::string tracepoint_summary(const proto::Pmu& pmu) {
    std::set<std::string> subsystems;
    for (const auto& event : pmu.events) subsystems.insert(event.name.substr(0, event.name.find(':')));
    return field(
        "events",
        fmt::format("{} in {}; see 'perfcore list {}', or one subsystem as in 'perfcore list {}:'",
                    counted(pmu.events.size(), "tracepoint"), counted(subsystems.size(), "subsystem"),
                    pmu.name, subsystems.contains("sched") ? "sched" : *subsystems.begin()));
}

[[noreturn]] void refuse_pattern(std::span<const proto::Pmu> pmus, const std::string& pattern) {
    std::set<std::string> names;
    for (const auto& pmu : pmus) {
        names.insert(pmu.name);
        for (const auto& event : pmu.events) names.insert(event.name);
    }
    throw Refusal(ENOENT, "No PMU or event matches {}.{} 'perfcore list' shows them all.", quote(pattern),
                  did_you_mean(pattern, std::vector(names.begin(), names.end())));
}

std::string event_status(const proto::EventStatus& event) {
    std::string text = event.event;
    if (event.pinned) text += ", pinned";
    if (event.pid && *event.pid >= 0) text += fmt::format(", counting pid {}", *event.pid);
    if (event.sharers > 1) text += fmt::format(", shared by {} events", event.sharers);
    std::vector<std::string> clients;
    for (const auto& peer : event.clients)
        clients.push_back(fmt::format("pid {} (uid {})", peer.pid, peer.uid));
    if (!clients.empty()) text += fmt::format(", opened by {}", fmt::join(clients, ", "));
    return event.reason.empty() ? text : text + ": " + event.reason;
}

std::string instance_status(const proto::InstanceStatus& instance) {
    std::string text = instance.cpu ? fmt::format("  CPU {}\n", *instance.cpu) : "  tasks\n";
    const auto add = [&](std::string_view name, std::string_view value) {
        text += fmt::format("    {:<12}{}\n", name, value);
    };
    for (const auto& budget : instance.budget) {
        add("budget", fmt::format("{} of {} used in the last {}", budget.used,
                                  counted(budget.writes, "write"), format_duration(budget.per)));
    }
    for (const auto& event : instance.running) {
        add(event.counter ? fmt::format("counter {}", *event.counter) : "running", event_status(event));
    }
    for (const auto& event : instance.waiting) add("waiting", event_status(event));
    if (instance.waiting_groups > instance.waiting.size()) {
        add("waiting", counted(instance.waiting_groups, "group") + " in all");
    }
    return text;
}

}  // namespace

bool selects(const std::string& pattern, const std::string& name) {
    const bool is_glob = pattern.find_first_of("*?[") != std::string::npos;
    return glob_matches(lower_case(is_glob ? pattern : "*" + pattern + "*"), lower_case(name));
}

std::string describe_pmus(std::span<const proto::Pmu> pmus, const std::string& pattern) {
    std::vector<std::string> sections;
    for (const auto& pmu : pmus) {
        if (pattern.empty() && !pmu.events.empty() && std::ranges::all_of(pmu.events, is_tracepoint)) {
            sections.push_back(pmu_heading(pmu) + tracepoint_summary(pmu));
            continue;
        }
        const bool whole = selects(pattern, pmu.name);
        std::vector<proto::NamedEvent> events;
        std::ranges::copy_if(pmu.events, std::back_inserter(events), [&](const auto& event) {
            return whole || selects(pattern, event.name) || selects(pattern, event_string(pmu, event));
        });
        if (whole || !events.empty()) sections.push_back(pmu_heading(pmu) + event_lines(pmu, events));
    }
    if (sections.empty() && !pattern.empty()) refuse_pattern(pmus, pattern);
    return fmt::format("{}", fmt::join(sections, "\n"));
}

std::string describe_status(std::span<const proto::PmuStatus> pmus) {
    std::vector<std::string> sections;
    for (const auto& pmu : pmus) {
        const auto& stats = pmu.stats;
        std::string text =
            title(pmu.name, pmu.emulated) + field("policy", policy_text(pmu.policy)) +
            field("open", counted(pmu.open_events, "event")) +
            field("totals", fmt::format("{}, {}, {}, {}, {}, {} deferred", counted(stats.adds, "add"),
                                        counted(stats.dels, "del"), counted(stats.reads, "read"),
                                        counted(stats.writes, "write"), counted(stats.rotations, "rotation"),
                                        stats.deferred));
        for (const auto& instance : pmu.instances) text += instance_status(instance);
        sections.push_back(std::move(text));
    }
    return fmt::format("{}", fmt::join(sections, "\n"));
}

std::string describe_findings(std::span<const proto::Finding> findings) {
    std::string text;
    for (const auto& finding : findings)
        text += fmt::format("{:<9}{}\n{:<9}{}\n", finding.problem ? "problem:" : "note:", finding.text, "",
                            finding.remedy);
    return text;
}

}  // namespace perfcore::cli

#include "client/cli/exec/translation.hpp"

#include <algorithm>
#include <array>
#include <cstring>

#include "base/error.hpp"
#include "proto/events/generic_names.hpp"
#include "proto/events/syntax.hpp"

namespace perfcore::cli::exec {
namespace {

/// PERF_FORMAT_LOST, the last of the formats, which headers before Linux 6.0 lack.
constexpr std::uint64_t format_lost = 1U << 4U;

std::string generic_event(const perf_event_attr& attr, const proto::Pmu& pmu) {
    using Numbering = EventCode::Numbering;
    const auto numbering =
        attr.type == PERF_TYPE_HARDWARE ? Numbering::generic_hardware : Numbering::generic_cache;
    const std::uint64_t config = attr.config & PERF_HW_EVENT_MASK;
    for (const events::Alias& alias : events::generic_cpu_aliases()) {
        if (alias.numbering == numbering &&
            std::get<std::uint64_t>(events::parse_terms(alias.terms).front().value) == config)
            return fmt::format("{}/{}/", pmu.name, alias.name);
    }
    throw Refusal(ENOENT, "{} has no generic event {:#x}; see 'perfcore list'.", pmu.name, config);
}

std::string coded_event(const std::array<std::uint64_t, 4>& config, const proto::Pmu& pmu) {
    std::string terms = fmt::format("config={:#x}", config[0]);
    for (std::size_t word = 1; word < config.size(); ++word) {
        if (config[word] != 0) terms += fmt::format(",config{}={:#x}", word, config[word]);
    }
    return fmt::format("{}/{}/", pmu.name, terms);
}

std::vector<std::string> excludes_of(const perf_event_attr& attr) {
    std::vector<std::string> modes;
    if (attr.exclude_user) modes.emplace_back("user");
    if (attr.exclude_kernel) modes.emplace_back("kernel");
    if (attr.exclude_hv) modes.emplace_back("hv");
    if (attr.exclude_idle) modes.emplace_back("idle");
    if (attr.exclude_host) modes.emplace_back("host");
    if (attr.exclude_guest) modes.emplace_back("guest");
    return modes;
}

void refuse_all_but_counting(const preload::Open& open, const perf_event_attr& attr, const proto::Pmu& pmu) {
    const bool follows_tasks = pmu.driver == "host" && !pmu.uncore;
    if ((open.flags & PERF_FLAG_PID_CGROUP) != 0 || (open.pid != -1 && !follows_tasks)) {
        throw Refusal(EOPNOTSUPP, "{} cannot follow {} here; count system-wide, with -a.", pmu.name,
                      follows_tasks ? "a cgroup" : "a task or a cgroup");
    }
    const bool wants_records = attr.mmap || attr.mmap_data || attr.mmap2 || attr.comm || attr.task ||
                               attr.context_switch || attr.namespaces || attr.ksymbol || attr.bpf_event ||
                               attr.cgroup || attr.text_poke;
    if (attr.sample_period != 0 || wants_records) {
        throw Refusal(EOPNOTSUPP, "{} cannot sample here; count at an interval, with 'perf stat -I'.",
                      pmu.name);
    }
    if (open.cpu < 0 && open.pid == -1)
        throw Refusal(EINVAL, "An event of {} needs a CPU; give one.", pmu.name);
    if ((open.flags & ~PERF_FLAG_FD_CLOEXEC) != 0 || attr.read_format >= format_lost * 2) {
        throw Refusal(EINVAL, "{} cannot be opened with flags {:#x} and read_format {:#x}; use plainer ones.",
                      pmu.name, open.flags, attr.read_format);
    }
    // To leave either out would count more than was asked for.
    if (attr.inherit_thread || attr.remove_on_exec)
        throw Refusal(EINVAL, "{} cannot have inherit_thread or remove_on_exec here; leave it out.",
                      pmu.name);
}

}  // namespace

perf_event_attr attr_of(const preload::Open& open) {
    perf_event_attr attr{};
    std::memcpy(&attr, open.attr, std::min(sizeof attr, sizeof open.attr));
    return attr;
}

// `inherit` and `enable_on_exec` mean nothing without a task, and would keep the event from being shared.
proto::OpenRequest request_for(const preload::Open& open, const proto::Pmu& pmu, int caller) {
    const perf_event_attr attr = attr_of(open);
    refuse_all_but_counting(open, attr, pmu);
    const std::uint64_t config3 = std::end(open.attr)[-1];
    const bool in_task = open.pid != -1;
    if (in_task && open.caller != caller) {
        throw Refusal(
            EINVAL,
            "A program in a pid namespace of its own cannot name its tasks; run perfcore exec in that "
            "namespace.");
    }
    return {.event = preload::is_generic(attr)
                         ? generic_event(attr, pmu)
                         : coded_event({attr.config, attr.config1, attr.config2, config3}, pmu),
            .pid = in_task ? std::optional(open.pid) : std::nullopt,
            .disabled = attr.disabled != 0,
            .pinned = attr.pinned != 0,
            .exclusive = attr.exclusive != 0,
            .inherit = in_task && attr.inherit != 0,
            .enable_on_exec = in_task && attr.enable_on_exec != 0,
            .exclude = excludes_of(attr)};
}

ResultWords lay_out(std::uint64_t read_format, std::span<const Shown> events) {
    ResultWords words;
    const auto add_if = [&](std::uint64_t format, auto word) {
        if ((read_format & format) != 0) words.push_back(static_cast<std::uint64_t>(word));
    };
    const bool group = (read_format & PERF_FORMAT_GROUP) != 0;
    words.push_back(group ? events.size() : events.front().value);
    add_if(PERF_FORMAT_TOTAL_TIME_ENABLED, events.front().enabled.count());
    add_if(PERF_FORMAT_TOTAL_TIME_RUNNING, events.front().running.count());
    for (const Shown& event : events) {
        add_if(PERF_FORMAT_GROUP, event.value);
        add_if(PERF_FORMAT_ID, event.id);
        add_if(format_lost, 0);
    }
    return words;
}

}  // namespace perfcore::cli::exec

#include "proto/events/generic_names.hpp"

#include <algorithm>
#include <array>
#include <span>

#include <linux/perf_event.h>

#include <fmt/format.h>

namespace perfcore::events {
namespace {

struct NamedEvent {
    unsigned config;
    std::string_view name;
    std::string_view synonym;
    std::string_view description;
};

constexpr NamedEvent hardware_events[] = {
    {PERF_COUNT_HW_CPU_CYCLES, "cpu-cycles", "cycles", "CPU cycles"},
    {PERF_COUNT_HW_INSTRUCTIONS, "instructions", "", "Instructions retired"},
    {PERF_COUNT_HW_CACHE_REFERENCES, "cache-references", "", "Cache accesses, usually at the last level"},
    {PERF_COUNT_HW_CACHE_MISSES, "cache-misses", "", "Cache misses, usually at the last level"},
    {PERF_COUNT_HW_BRANCH_INSTRUCTIONS, "branch-instructions", "branches", "Branches retired"},
    {PERF_COUNT_HW_BRANCH_MISSES, "branch-misses", "", "Branches mispredicted"},
    {PERF_COUNT_HW_BUS_CYCLES, "bus-cycles", "", "Bus cycles"},
    {PERF_COUNT_HW_STALLED_CYCLES_FRONTEND, "stalled-cycles-frontend", "idle-cycles-frontend",
     "Cycles in which the front end stalled"},
    {PERF_COUNT_HW_STALLED_CYCLES_BACKEND, "stalled-cycles-backend", "idle-cycles-backend",
     "Cycles in which the back end stalled"},
    {PERF_COUNT_HW_REF_CPU_CYCLES, "ref-cycles", "", "CPU cycles at a constant reference frequency"},
};

constexpr NamedEvent software_events[] = {
    {PERF_COUNT_SW_CPU_CLOCK, "cpu-clock", "", "Time by the CPU's clock"},
    {PERF_COUNT_SW_TASK_CLOCK, "task-clock", "", "Time that the task spent on a CPU"},
    {PERF_COUNT_SW_PAGE_FAULTS, "page-faults", "faults", "Page faults"},
    {PERF_COUNT_SW_CONTEXT_SWITCHES, "context-switches", "cs", "Context switches"},
    {PERF_COUNT_SW_CPU_MIGRATIONS, "cpu-migrations", "migrations", "Moves of a task to another CPU"},
    {PERF_COUNT_SW_PAGE_FAULTS_MIN, "minor-faults", "", "Page faults served without I/O"},
    {PERF_COUNT_SW_PAGE_FAULTS_MAJ, "major-faults", "", "Page faults that needed I/O"},
    {PERF_COUNT_SW_ALIGNMENT_FAULTS, "alignment-faults", "", "Unaligned accesses that the kernel fixed up"},
    {PERF_COUNT_SW_EMULATION_FAULTS, "emulation-faults", "", "Instructions that the kernel emulated"},
    {PERF_COUNT_SW_DUMMY, "dummy", "", "Counts nothing, but keeps time"},
    {PERF_COUNT_SW_BPF_OUTPUT, "bpf-output", "", "Carries the output of BPF programs"},
    {PERF_COUNT_SW_CGROUP_SWITCHES, "cgroup-switches", "", "Context switches into another cgroup"},
};

/// One part of a cache event's name, CACHE[-OPERATION][-RESULT], with the main word first.
using Words = std::array<std::string_view, 4>;

struct Cache {
    unsigned id;
    Words words;
    std::string_view description;
    bool stores = true;
    bool prefetches = true;
};
constexpr Cache caches[] = {
    {PERF_COUNT_HW_CACHE_L1D, {"L1-dcache", "l1-d", "l1d", "L1-data"}, "Level 1 data cache"},
    {PERF_COUNT_HW_CACHE_L1I,
     {"L1-icache", "l1-i", "l1i", "L1-instruction"},
     "Level 1 instruction cache",
     false},
    {PERF_COUNT_HW_CACHE_LL, {"LLC", "L2"}, "Last-level cache"},
    {PERF_COUNT_HW_CACHE_DTLB, {"dTLB", "d-tlb", "Data-TLB"}, "Data TLB"},
    {PERF_COUNT_HW_CACHE_ITLB, {"iTLB", "i-tlb", "Instruction-TLB"}, "Instruction TLB", false, false},
    {PERF_COUNT_HW_CACHE_BPU, {"branch", "bpu", "btb", "bpc"}, "Branch predictor", false, false},
    {PERF_COUNT_HW_CACHE_NODE, {"node"}, "Local memory"},
};

struct CachePart {
    unsigned id;
    Words words;
};
// A name may leave out the first entry of either table. An operation's second word is its plural.
constexpr CachePart cache_operations[] = {
    {PERF_COUNT_HW_CACHE_OP_READ, {"load", "loads", "read"}},
    {PERF_COUNT_HW_CACHE_OP_WRITE, {"store", "stores", "write"}},
    {PERF_COUNT_HW_CACHE_OP_PREFETCH, {"prefetch", "prefetches", "speculative-read", "speculative-load"}},
};
constexpr CachePart cache_results[] = {
    {PERF_COUNT_HW_CACHE_RESULT_ACCESS, {"refs", "Reference", "ops", "access"}},
    {PERF_COUNT_HW_CACHE_RESULT_MISS, {"misses", "miss"}},
};

std::optional<Alias> cache_alias(const Cache& cache, const CachePart& operation, const CachePart& result) {
    if (operation.id == PERF_COUNT_HW_CACHE_OP_WRITE && !cache.stores) return std::nullopt;
    if (operation.id == PERF_COUNT_HW_CACHE_OP_PREFETCH && !cache.prefetches) return std::nullopt;
    const bool misses = result.id == PERF_COUNT_HW_CACHE_RESULT_MISS;
    const std::string_view what = operation.words[misses ? 0 : 1];
    return Alias{.name = fmt::format("{}-{}{}", cache.words[0], what, misses ? "-misses" : ""),
                 .terms = fmt::format("config={:#x}", cache.id | operation.id << 8 | result.id << 16),
                 .description = fmt::format("{} {}{}", cache.description, what, misses ? " misses" : ""),
                 .numbering = EventCode::Numbering::generic_cache};
}

/// The entry of `table` with whose word and a dash `rest` starts. Both are taken off `rest`.
template <typename Entry, std::size_t size>
const Entry* take_part(std::string_view& rest, const Entry (&table)[size]) {
    for (const Entry& entry : table) {
        for (const std::string_view word : entry.words) {
            if (word.empty() || !rest.starts_with(word) || !rest.substr(word.size()).starts_with('-'))
                continue;
            rest.remove_prefix(word.size() + 1);
            return &entry;
        }
    }
    return nullptr;
}

std::optional<Alias> parse_cache_name(std::string_view name) {
    const std::string dashed = std::string(name) + '-';
    std::string_view rest = dashed;
    const Cache* cache = take_part(rest, caches);
    const CachePart* result = take_part(rest, cache_results);  // perf takes the two in either order
    const CachePart* operation = take_part(rest, cache_operations);
    if (result == nullptr) result = take_part(rest, cache_results);
    if (cache == nullptr || !rest.empty()) return std::nullopt;
    return cache_alias(*cache, operation != nullptr ? *operation : cache_operations[0],
                       result != nullptr ? *result : cache_results[0]);
}

std::vector<std::string> names_of(const NamedEvent& event) {
    std::vector<std::string> names{std::string(event.name)};
    if (!event.synonym.empty()) names.emplace_back(event.synonym);
    return names;
}

const NamedEvent* find_named(std::span<const NamedEvent> events, std::string_view name) {
    const auto found = std::ranges::find_if(events, [&](const NamedEvent& event) {
        return name == event.name || (name == event.synonym && !name.empty());
    });
    return found != events.end() ? &*found : nullptr;
}

Alias alias_of(const NamedEvent& event, EventCode::Numbering numbering) {
    return {.name = std::string(event.name),
            .terms = fmt::format("config={}", event.config),
            .description = std::string(event.description),
            .numbering = numbering};
}

}  // namespace

std::vector<Alias> generic_cpu_aliases() {
    std::vector<Alias> aliases;
    for (const NamedEvent& event : hardware_events) {
        aliases.push_back(alias_of(event, EventCode::Numbering::generic_hardware));
    }
    for (const Cache& cache : caches) {
        for (const CachePart& operation : cache_operations) {
            for (const CachePart& result : cache_results) {
                if (auto alias = cache_alias(cache, operation, result)) aliases.push_back(std::move(*alias));
            }
        }
    }
    return aliases;
}

std::vector<Alias> software_aliases() {
    std::vector<Alias> aliases;
    for (const NamedEvent& event : software_events) {
        Alias& alias = aliases.emplace_back(alias_of(event, EventCode::Numbering::pmu));
        if (event.config == PERF_COUNT_SW_CPU_CLOCK || event.config == PERF_COUNT_SW_TASK_CLOCK) {
            alias.unit = "msec";
            alias.scale = 1e-6;
        }
    }
    return aliases;
}

std::optional<GenericName> find_generic_name(std::string_view name) {
    if (const auto* event = find_named(software_events, name)) return GenericName{true, names_of(*event)};
    // Before the caches, whose grammar would read branch-misses as another event.
    if (const auto* event = find_named(hardware_events, name)) return GenericName{false, names_of(*event)};
    if (const auto alias = parse_cache_name(name))
        return GenericName{false, {alias->name, std::string(name)}};
    return std::nullopt;
}

std::vector<std::string> generic_names() {
    std::vector<std::string> names;
    for (const auto& aliases : {generic_cpu_aliases(), software_aliases()}) {
        for (const Alias& alias : aliases) {
            std::ranges::copy(find_generic_name(alias.name)->names, std::back_inserter(names));
        }
    }
    return names;
}

}  // namespace perfcore::events

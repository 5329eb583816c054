#include <algorithm>
#include <array>
#include <set>

#include <fmt/ranges.h>

#include "base/text.hpp"
#include "client/cli/import/conversion.hpp"
#include "client/cli/import/fields.hpp"
#include "proto/events/syntax.hpp"

namespace perfcore::cli::importer {
namespace {

using Pair = std::pair<std::string_view, std::string_view>;

/// perf's keys, and the terms of Linux's drivers that they fill in. SampleAfterValue is only for sampling.
constexpr auto term_keys = std::to_array<Pair>({
    {"UMask", "umask"},
    {"CounterMask", "cmask"},
    {"EdgeDetect", "edge"},
    {"Invert", "inv"},
    {"AnyThread", "any"},
    {"Equal", "eq"},
    {"PortMask", "ch_mask"},
    {"FCMask", "fc_mask"},
    {"NodeType", "type"},
    {"RdWrMask", "rdwrmask"},
    {"EnAllCores", "enallcores"},
    {"EnAllSlices", "enallslices"},
    {"SliceId", "sliceid"},
    {"ThreadMask", "threadmask"},
});

/// These change no count. Any other key might, so an event that has one is left out.
constexpr auto harmless_keys = std::to_array<std::string_view>({"EventName",      "EventCode",
                                                                "ConfigCode",     "EventidCode",
                                                                "ExtSel",         "Filter",
                                                                "MSRIndex",       "MSRValue",
                                                                "Unit",           "ScaleUnit",
                                                                "Deprecated",     "Counter",
                                                                "CounterHTOff",   "CounterType",
                                                                "Data_LA",        "Errata",
                                                                "Experimental",   "L1_Hit_Indication",
                                                                "Offcore",        "PEBS",
                                                                "PEBScounters",   "CollectPEBSRecord",
                                                                "PerPkg",         "SampleAfterValue",
                                                                "Speculative",    "TakenAlone",
                                                                "AggregationMode"});
constexpr auto harmless_starts =
    std::to_array<std::string_view>({"Brief", "Public", "Metric", "DefaultMetric", "RetirementLatency"});

/// Intel gives its fixed counters' events codes that Linux does not take.
constexpr auto fixed_counters = std::to_array<Pair>({
    {"inst_retired.any", "event=0xc0"},
    {"inst_retired.any_p", "event=0xc0"},
    {"cpu_clk_unhalted.ref", "event=0,umask=0x3"},
    {"cpu_clk_unhalted.thread", "event=0x3c"},
    {"cpu_clk_unhalted.core", "event=0x3c"},
    {"cpu_clk_unhalted.thread_any", "event=0x3c,any=1"},
});

void check_keys(const Entry& entry) {
    if (entry.has("ArchStdEvent")) throw Refusal(ENOENT, "Its architecture has no such standard event.");
    if (entry.has("Compat"))
        throw Refusal(EINVAL, "It is only for PMUs with the identifier {}.", quote(entry["Compat"]));
    for (const auto& field : entry.fields) {
        const std::string& key = field.first;
        if (std::ranges::count(term_keys, key, &Pair::first) + std::ranges::count(harmless_keys, key) == 0 &&
            field.second != "0" && std::ranges::none_of(harmless_starts, [&](std::string_view start) {
                return key.starts_with(start);
            }))
            throw Refusal(EINVAL, "It has the key {}, whose meaning is unknown.", quote(key));
    }
}

std::string register_term(std::uint64_t msr) {
    if (msr == 0x1A6 || msr == 0x1A7) return "offcore_rsp";
    if (msr == 0x3F6) return "ldlat";
    if (msr == 0x3F7) return "frontend";
    throw Refusal(EINVAL, "It needs the register {:#x}, for which no term is known.", msr);
}

std::string terms_of(const Entry& entry, const std::string& name) {
    if (const auto* fixed = std::ranges::find(fixed_counters, name, &Pair::first);
        fixed != fixed_counters.end())
        return std::string(fixed->second);
    std::vector<std::string> terms;
    const auto add = [&](std::string_view term, std::uint64_t value) {
        terms.push_back(fmt::format("{}={:#x}", term, value));
    };
    if (entry.has("ConfigCode")) {
        add("config", number_at(entry, "ConfigCode"));
    } else if (entry.has("EventidCode")) {
        add("eventid", number_at(entry, "EventidCode"));
    } else {
        add("event", number_at(entry, "EventCode") | number_at(entry, "ExtSel") << 8);
    }
    for (const auto& [key, term] : term_keys) {
        if (const std::uint64_t value = number_at(entry, key); value != 0) add(term, value);
    }
    if (!entry["Filter"].empty()) terms.push_back(entry["Filter"]);
    if (const std::uint64_t msr = number_at(entry, "MSRIndex"); msr != 0)
        add(register_term(msr), number_at(entry, "MSRValue"));
    return fmt::format("{}", fmt::join(terms, ","));
}

std::string event_line(const Entry& entry, const std::string& name) {
    check_keys(entry);
    const std::string terms = terms_of(entry, name);
    events::check_alias(name, terms);
    std::string line = fmt::format("{} = {{ terms = {}", toml_text(name), toml_text(terms));
    // Where the entry is a metric too, its ScaleUnit serves both.
    const ScaleUnit scaled(entry);
    if (!scaled.unit.empty()) line += ", unit = " + toml_text(scaled.unit);
    if (scaled.scale != 1) line += fmt::format(", scale = {}", scaled.scale);
    if (number_at(entry, "Deprecated") != 0) line += ", listed = false";
    return line + fmt::format(", about = {} }}\n", toml_text(description_of(entry)));
}

}  // namespace

Converted convert_events(const Model& model, std::span<const Entry> entries) {
    Converted converted{.text = heading_for(model)};
    std::map<std::string, std::map<std::string, std::string>> lines;  // by PMU and name
    for (const Entry& entry : entries) {
        if (!entry.has("EventName") && (!entry.has("ArchStdEvent") || entry.has("MetricExpr"))) continue;
        const std::string name = lower_case(entry[entry.has("EventName") ? "EventName" : "ArchStdEvent"]);
        ++converted.found;
        try {
            std::string line = event_line(entry, name);
            if (!lines[pmu_of(entry)].emplace(name, std::move(line)).second)
                throw Refusal(EEXIST, "An earlier event has this name.");
            ++converted.written;
        } catch (const Refusal& refusal) {
            converted.remarks.push_back(fmt::format("{} is left out. {}", quote(name), refusal.what()));
        }
    }
    for (const auto& [pmu, by_name] : lines) {
        converted.text += fmt::format("\n[[table]]\n{}\n[table.events]\n",
                                      pmu.empty() ? "" : "pmu = " + toml_text(pmu) + '\n');
        for (const auto& [name, line] : by_name) converted.text += line;
    }
    return converted;
}

}  // namespace perfcore::cli::importer

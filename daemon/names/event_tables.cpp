#include "daemon/names/event_tables.hpp"

#include <algorithm>

#include "base/data/shipped.hpp"
#include "base/data/toml_file.hpp"
#include "base/text.hpp"
#include "proto/events/event_table.hpp"
#include "proto/events/syntax.hpp"

namespace perfcore::daemon {
namespace {

EventTable table_of(std::string pmu, const Setting& events, CpuFilter cpus = {}) {
    EventTable table{std::move(cpus), std::move(pmu)};
    for (const Setting& entry : events.entries()) {
        events::Alias alias = data::alias_from(entry);
        try {
            events::check_alias(alias.name, alias.terms);
        } catch (const Refusal& refusal) {
            entry.reject(refusal.what());
        }
        if (!table.aliases.emplace(lower_case(entry.key()), std::move(alias)).second)
            entry.reject("the table has this name already, in another case.");
    }
    return table;
}

void add_intel_tables(std::vector<EventTable>& tables) {
    const Setting file = data::shipped_file("events/intel_uncore.toml");
    for (const Setting& names : file.tables("names")) {
        CpuFilter cpus;
        for (const Setting& generation : names.at("generations").list())
            cpus.patterns.push_back(file.at("cpuids").at(generation.text()).text());
        for (const std::string box : {"arb", "cbox"}) {
            if (const Setting* more = names.find(box))
                tables.push_back(table_of("uncore_" + box, more->at("events"), cpus));
        }
    }
    // Linux counts the clock through the first cache box, until Ice Lake gave it a PMU.
    CpuFilter early;
    for (const Setting& generation : file.at("cpuids").entries()) early.patterns.push_back(generation.text());
    tables.push_back(table_of("uncore_cbox_0", file.at("clock").at("events"), early));
    tables.push_back(table_of("uncore_clock", file.at("clock").at("events")));
}

}  // namespace

std::vector<EventTable> read_event_tables(const std::filesystem::path& file) {
    constexpr std::size_t most_mebibytes = 8;
    const Setting top = data::read_toml(file, most_mebibytes);
    top.allow_only({"cpuid", "except_cpuid", "table"});
    const CpuFilter cpus = CpuFilter::from(top);
    std::vector<EventTable> tables;
    for (const Setting& table : top.tables("table")) {
        table.allow_only({"pmu", "events"});
        const Setting* pmu = table.find("pmu");
        tables.push_back(table_of(pmu != nullptr ? pmu->text() : "", table.at("events"), cpus));
    }
    return tables;
}

std::vector<EventTable> tables_of_our_drivers() {
    std::vector<EventTable> tables;
    add_intel_tables(tables);

    const Setting thunderx2 = data::shipped_file("events/thunderx2.toml");
    for (const Setting& block : thunderx2.entries())
        tables.push_back(table_of("uncore_" + block.key(), block.at("events")));

    const Setting nvidia = data::shipped_file("events/coresight-nvidia.toml");
    for (const Setting& product : nvidia.tables("product")) {
        if (const Setting* block = product.find("block"))
            tables.push_back(table_of(product.at("name").text(), nvidia.at(block->text()).at("events")));
    }

    // Linux lists what a CXL device can count, of the events that it knows, and refuses the rest at open.
    tables.push_back(table_of("cxl_pmu_*", data::shipped_file("events/cxl.toml").at("events")));
    for (auto& [name, alias] : tables.back().aliases) alias.listed = false;
    return tables;
}

}  // namespace perfcore::daemon

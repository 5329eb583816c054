#pragma once

#include <string>
#include <vector>

#include <fmt/ranges.h>

#include "proto/events/generic_names.hpp"
#include "proto/events/resolver.hpp"

namespace perfcore::events {

/// Like the host's: it lists names without their terms, and refuses everything when tracefs is unreadable.
class FakeTracepoints : public Catalog {
public:
    FakeTracepoints()
        : Catalog({}, {{"syscalls:sys_enter_read", "config=700"},
                       {"syscalls:sys_enter_readv", "config=701"},
                       {"syscalls:sys_enter_write", "config=702"},
                       {"sched:sched_switch", "config=300"},
                       {"9p:9p_client_req", "config=90"},
                       {"xhci-hcd:xhci_dbg_init", "config=91"},
                       {"node:attach", "config=92"}}) {}

    std::vector<Alias> aliases() const override {
        ++listings;
        check_readable();
        std::vector<Alias> all = Catalog::aliases();
        for (Alias& alias : all) alias.terms.clear();
        return all;
    }

    std::optional<Alias> find(std::string_view name) const override {
        check_readable();
        return Catalog::find(name);
    }

    bool readable = true;
    mutable int listings = 0;

private:
    void check_readable() const {
        if (!readable) throw Refusal(EACCES, "Cannot read tracefs.");
    }
};

/// A machine with every kind of PMU.
struct SampleCatalogs {
    static std::vector<Format> uncore_formats() {
        return {Format::parse("event", "config:0-11"), Format::parse("split", "config:32-33,36-37"),
                Format::parse("filter", "config1:0-7"), Format::parse("edge", "config2:4")};
    }

    SampleCatalogs() = default;
    SampleCatalogs(const SampleCatalogs&) = delete;

    void remove(std::string_view pmu) {
        std::erase_if(all, [&](const NamedCatalog& c) { return c.pmu == pmu; });
    }

    Catalog cpu{{Format::parse("event", "config:0-7"), Format::parse("umask", "config:8-15")},
                generic_cpu_aliases()};
    Catalog software{{}, software_aliases()};
    FakeTracepoints tracepoints;
    Catalog scf{uncore_formats(),
                {{"cmem_rd_data", "event=0x1a5"},
                 {"bw", "event=0x2,edge\n", "MiB", 0.5},
                 {"cycles", "event=0x100"},
                 {"by_port", "event=0x3,filter=?"},
                 {"read", "event=0x4"},
                 {"edge", "event=0x5"},
                 {"3abc", "event=0x6"},
                 {.name = "secret_event", .terms = "event=0x7", .listed = false}}};
    Catalog pcie{{Format::parse("event", "config:0-7")}, {{"bw", "event=0x9"}, {"UPPER_ev", "event=0xa"}}};

    std::vector<NamedCatalog> all{{"cpu", &cpu, true},  {"software", &software}, {"tracepoint", &tracepoints},
                                  {"nv_scf_0", &scf},   {"nv_scf_1", &scf},      {"nv_pcie_0", &pcie},
                                  {"cxl_mem0.0", &pcie}};
};

/// All of an event but its spelling, like "cpu hardware 0x1 :u", leaving out whatever is at its default.
inline std::string describe(const ResolvedEvent& event, std::span<const NamedCatalog> catalogs) {
    std::string text = catalogs[event.pmu].pmu;
    if (event.code.numbering == EventCode::Numbering::generic_hardware) text += " hardware";
    if (event.code.numbering == EventCode::Numbering::generic_cache) text += " cache";
    text += fmt::format(" {:#x}", event.code.config[0]);
    for (std::size_t word = 1; word < event.code.config.size(); ++word) {
        if (event.code.config[word] != 0)
            text += fmt::format(" config{}={:#x}", word, event.code.config[word]);
    }
    if (event.period != 0) text += fmt::format(" period={}", event.period);
    if (!event.unit.empty() || event.scale != 1) text += fmt::format(" x{} {}", event.scale, event.unit);
    if (event.modifiers != Modifiers{}) text += " :" + event.modifiers.letters();
    return text;
}

inline std::string describe(std::string_view event, std::span<const NamedCatalog> catalogs) {
    std::vector<std::string> each;
    for (const ResolvedEvent& resolved : resolve(event, catalogs))
        each.push_back(describe(resolved, catalogs));
    return fmt::format("{}", fmt::join(each, "; "));
}

}  // namespace perfcore::events

#include <algorithm>
#include <array>
#include <cctype>
#include <map>
#include <set>

#include <fmt/format.h>

#include "backends/discovery/apmt.hpp"
#include "backends/discovery/searches.hpp"
#include "base/error.hpp"
#include "base/text.hpp"
#include "base/text_file.hpp"

namespace perfcore::discovery {
namespace {

/// Turns the nodes of one APMT into tables.
class CoresightSearch {
public:
    // The APMT names processors by _UID. Sysfs mirrors the ACPI namespace, where containers hold them.
    explicit CoresightSearch(const Survey& survey) : survey_(survey) {
        for (const Cpu cpu : survey.present_cpus()) {
            std::error_code unknown_to_acpi;
            auto object =
                std::filesystem::canonical(survey.folder_of(cpu) / "firmware_node", unknown_to_acpi);
            if (unknown_to_acpi) continue;
            if (const auto uid = read_number<std::uint32_t>(object / "uid")) processors_[*uid].push_back(cpu);
            while (const auto hid = read_text((object = object.parent_path()) / "hid")) {
                const auto uid = read_number<std::uint32_t>(object / "uid");
                if (*hid == "ACPI0010" && uid) containers_[*uid].push_back(cpu);
                if (!object.has_relative_path()) break;
            }
        }
    }

    Finding describe(const ApmtNode& node) {
        Finding finding(fmt::format("APMT node {}.", node.id));
        finding.set_text("driver", "coresight");
        set_name(finding, node);
        set_cpus(finding, node);
        if (node.identity != 0) finding.set("identity", fmt::format("{:#x}", node.identity));
        if (node.atomic) finding.set("atomic", "true");
        set_pages(finding, node);
        return finding;
    }

private:
    void set_name(Finding& finding, const ApmtNode& node) {
        constexpr std::array types{"mc", "smmu", "pcie", "acpi", "cache"};
        const auto type = static_cast<std::size_t>(node.type);
        const auto is_alphanumeric = [](unsigned char c) { return std::isalnum(c) != 0; };
        if (type >= types.size()) {
            finding.note(fmt::format("Its type, {}, is unknown, and is left out of its name.", type));
        } else if (node.type != ApmtNode::Type::acpi_device) {
            finding.set_text("node", types.at(type));
        } else if (node.hid.empty() || !std::ranges::all_of(node.hid, is_alphanumeric) ||
                   !acpi_names_.emplace(node.hid, node.uid).second) {
            finding.note(fmt::format("Its _HID {} and _UID {} make no name of its own, and are left out.",
                                     quote(node.hid), node.uid));
        } else {
            finding.set_text("node", "acpi");
            finding.set_text("hid", node.hid);
            finding.set("index", std::to_string(node.uid));
        }
    }

    void set_cpus(Finding& finding, const ApmtNode& node) const {
        const auto& known = node.affinity_is_container ? containers_ : processors_;
        const auto found = known.find(node.affinity);
        if (found == known.end()) {
            finding.note(fmt::format("It belongs to the {} with _UID {}, which sysfs does not show.",
                                     node.affinity_is_container ? "processor container" : "processor",
                                     node.affinity));
            finding.set_socket(survey_.only_socket_of(survey_.machine().cpus()));
            return;
        }
        // Events move to the first that is online, so its socket is the PMU's.
        const std::vector<Cpu>& cpus = found->second;
        const auto owner = std::ranges::find_first_of(cpus, survey_.machine().cpus());
        finding.set_socket(owner != cpus.end() ? std::optional(survey_.machine().socket_of(*owner))
                                               : std::nullopt);
        finding.set_text("cpus", format_cpu_list(cpus));
    }

    void set_pages(Finding& finding, const ApmtNode& node) {
        constexpr std::uint64_t farthest_page1 = 0x7FFF'F000;
        if (const std::uint64_t page1 = node.page1.value_or(node.page0); page1 != node.page0) {
            const std::uint64_t offset = page1 - node.page0;
            const bool reachable = is_page_address(offset) && offset <= farthest_page1;
            finding.set("page1", reachable ? fmt::format("{:#x}", offset) : Finding::unknown);
            if (!reachable) {
                finding.withhold(fmt::format(
                    "Its page 1 is at {:#x}, and the driver needs it on a page in the "
                    "2 GiB above page 0. Only Linux's arm_cspmu, if the kernel has it, can drive this one.",
                    page1));
            }
        }
        const bool plausible = is_page_address(node.page0);
        finding.set_devmem_bus(plausible ? std::optional(node.page0) : std::nullopt);
        if (!plausible) {
            finding.withhold(
                fmt::format("Its page 0 is at {:#x}, where no page can be; check the firmware.", node.page0));
        } else if (!pages_.insert(node.page0).second) {
            finding.withhold("An earlier node has the same address; check the firmware.");
        }
    }

    const Survey& survey_;
    std::map<std::uint32_t, std::vector<Cpu>> processors_;
    std::map<std::uint32_t, std::vector<Cpu>> containers_;
    std::set<std::pair<std::string, std::uint32_t>> acpi_names_;
    std::set<std::uint64_t> pages_;
};

}  // namespace

Findings find_coresight(const Survey& survey) {
    Apmt apmt;
    try {
        apmt = parse_apmt(read_whole(survey.sources().sysfs / "firmware/acpi/tables/APMT"));
    } catch (const Refusal& refusal) {
        if (refusal.code() == ENOENT) return {Finding("None: the firmware has no ACPI table APMT.")};
        return {Finding(refusal.what())};
    }

    Findings findings;
    if (apmt.damage)
        findings.emplace_back(fmt::format("The APMT is refused: {}. Check the firmware.", *apmt.damage));
    const auto holder = survey.holder_of_pmus({"arm_cspmu_*", "nvidia_*_pmu_*", "ampere_mcu_pmu_*"});
    CoresightSearch search(survey);
    for (const ApmtNode& node : apmt.nodes) {
        Finding& finding = findings.emplace_back(search.describe(node));
        if (apmt.damage) finding.withhold("It comes from a damaged table; confirm its address before use.");
        if (holder) finding.withhold(*holder);
    }
    if (findings.empty()) findings.emplace_back("None: the APMT has no nodes.");
    return findings;
}

}  // namespace perfcore::discovery

#include "client/cli/import/fields.hpp"

#include <algorithm>
#include <charconv>
#include <cmath>

#include <fmt/ranges.h>
#include <nlohmann/json.hpp>

#include "base/number.hpp"
#include "base/text.hpp"

namespace perfcore::cli::importer {

// Without control characters, JSON's strings are also TOML's.
std::string toml_text(std::string_view text) {
    std::string line(text);
    std::ranges::replace_if(line, [](unsigned char c) { return std::iscntrl(c) != 0; }, ' ');
    return nlohmann::json(trimmed(line)).dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
}

std::string toml_list(const std::vector<std::string>& texts) {
    std::vector<std::string> quoted;
    std::ranges::transform(texts, std::back_inserter(quoted), toml_text);
    return fmt::format("[{}]", fmt::join(quoted, ", "));
}

std::string heading_for(const Model& model) {
    std::string text = fmt::format(
        "# 'perfcore import' made this from perf's tables for {}, whose licence applies, and replaces it "
        "each time.\n\n"
        "cpuid = {}\n",
        toml_text(model.name), toml_list(model.cpus.patterns));
    if (!model.cpus.exceptions.empty())
        text += fmt::format("except_cpuid = {}\n", toml_list(model.cpus.exceptions));
    return text;
}

std::string pmu_of(const Entry& entry) {
    static const std::map<std::string, std::string> irregular{{"", ""},
                                                              {"CBO", "uncore_cbox"},
                                                              {"QPI LL", "uncore_qpi"},
                                                              {"SBO", "uncore_sbox"},
                                                              {"iMPH-U", "uncore_arb"},
                                                              {"UPI LL", "uncore_upi"},
                                                              {"L3PMC", "amd_l3"},
                                                              {"DFPMC", "amd_df"},
                                                              {"UMCPMC", "amd_umc"},
                                                              {"CPU-M-CF", "cpum_cf"},
                                                              {"CPU-M-SF", "cpum_sf"},
                                                              {"PAI-CRYPTO", "pai_crypto"},
                                                              {"PAI-EXT", "pai_ext"}};
    const std::string unit = entry["Unit"];
    if (const auto found = irregular.find(unit); found != irregular.end()) return found->second;
    // "hisi_sccl,ddrc" stands for PMUs like hisi_sccl1_ddrc0.
    if (const auto parts = split_at(',', unit); parts.size() > 1)
        return fmt::format("{}*", fmt::join(parts, "*_"));
    return unit.starts_with("cpu") ? unit : "uncore_" + lower_case(unit);
}

std::string description_of(const Entry& entry) {
    return entry[entry.has("BriefDescription") ? "BriefDescription" : "PublicDescription"];
}

std::uint64_t number_at(const Entry& entry, std::string_view key) {
    const std::string field = entry[std::string(key)];
    const std::string text = lower_case(trimmed(split_at(',', field).front()));
    if (text.empty()) return 0;
    if (const auto number = integer_in(text)) return *number;
    throw Refusal(EINVAL, "Its {}, {}, is not a number.", key, quote(field));
}

ScaleUnit::ScaleUnit(const Entry& entry) {
    const std::string text = entry["ScaleUnit"];
    unit = trimmed(std::from_chars(text.data(), text.data() + text.size(), scale).ptr);
    if (!std::isfinite(scale) || scale < 1e-30 || scale > 1e30)
        throw Refusal(EINVAL, "Its ScaleUnit, {}, has no positive scale.", quote(text));
}

}  // namespace perfcore::cli::importer

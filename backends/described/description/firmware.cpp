#include "backends/described/description/firmware.hpp"

#include <algorithm>

#include "backends/described/description/description.hpp"

namespace perfcore::described {
namespace {

std::vector<std::string> texts_of(const Setting& table, const char* key) {
    const Setting* const given = table.find(key);
    if (given == nullptr) return {};
    if (!given->is<Setting::List>()) return {given->text()};
    std::vector<std::string> texts;
    for (const Setting& each : given->list()) texts.push_back(each.text());
    return texts;
}

std::string filled_in(std::string name, const Whereabouts& device, unsigned index) {
    const std::uint64_t address = device.address.value_or(0);
    for (const auto& [blank, value] :
         {std::pair<std::string_view, std::string>{"{socket}", std::to_string(device.socket)},
          {"{index}", std::to_string(index)},
          {"{address}", fmt::format("{:x}", address)},
          {"{page}", fmt::format("{:x}", address >> 12U)}}) {
        if (const auto at = name.find(blank); at != std::string::npos) name.replace(at, blank.size(), value);
    }
    return name;
}

}  // namespace

Firmware firmware_from(const Setting& file) {
    const Setting* const table = file.find("firmware");
    if (table == nullptr) return {};
    table->allow_only({"compatible", "not_compatible", "acpi", "properties", "note"});
    Firmware firmware{texts_of(*table, "compatible"), texts_of(*table, "not_compatible"),
                      texts_of(*table, "acpi")};
    if (const Setting* properties = table->find("properties")) {
        for (const Setting& each : properties->entries())
            firmware.properties[each.key()] = static_cast<std::uint32_t>(each.integer(0, UINT32_MAX));
    }
    if (const Setting* note = table->find("note")) firmware.note = note->text();
    return firmware;
}

const std::string& name_pattern_from(const Setting& pattern) {
    pmu_name_from({pattern.key(), pattern.origin(), filled_in(pattern.text(), {}, 0)});
    return pattern.text();
}

std::optional<std::string> name_from(const std::string& pattern, const Whereabouts& device) {
    const auto has = [&](const char* blank) { return pattern.find(blank) != std::string::npos; };
    if (pattern.empty() || (!device.address && (has("{address}") || has("{page}")))) return std::nullopt;
    unsigned index = 0;
    while (has("{index}") && std::ranges::count(device.names_taken, filled_in(pattern, device, index)) > 0)
        ++index;
    return filled_in(pattern, device, index);
}

}  // namespace perfcore::described

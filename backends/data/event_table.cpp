#include "backends/data/event_table.hpp"

#include "core/base/error.hpp"

namespace perfcore::data {
namespace {

events::Format format_from(const Setting& entry) {
    const std::string& layout = entry.text();
    try {
        return events::Format::parse(entry.key(), layout);
    } catch (const Refusal& refusal) {
        entry.reject(refusal.what());
    }
}

events::Alias alias_from(const Setting& entry) {
    entry.allow_only({"terms", "about", "unit", "scale", "listed"});
    events::Alias alias{.name = entry.key(), .terms = entry.at("terms").text()};
    if (const Setting* about = entry.find("about")) alias.description = about->text();
    if (const Setting* unit = entry.find("unit")) alias.unit = unit->text();
    if (const Setting* scale = entry.find("scale")) alias.scale = scale->number(1e-30, 1e30);
    if (const Setting* listed = entry.find("listed")) alias.listed = listed->boolean();
    return alias;
}

}  // namespace

events::Catalog catalog_from(const Setting& table) {
    std::vector<events::Format> formats;
    for (const Setting& entry : table.at("formats").entries()) formats.push_back(format_from(entry));
    std::vector<events::Alias> aliases;
    for (const Setting& entry : table.at("events").entries()) aliases.push_back(alias_from(entry));
    return {std::move(formats), std::move(aliases)};
}

}  // namespace perfcore::data

#include "proto/events/event_table.hpp"

#include "base/error.hpp"

namespace perfcore::data {
namespace {

events::Format format_of(const Setting& entry, const std::string& layout) {
    try {
        return events::Format::parse(entry.key(), layout);
    } catch (const Refusal& refusal) {
        entry.reject(refusal.what());
    }
}

events::Format format_from(const Setting& entry) {
    if (!entry.is<Setting::Table>()) return format_of(entry, entry.text());
    entry.allow_only({"bits", "formerly"});
    events::Format format = format_of(entry, entry.at("bits").text());
    for (const Setting& name : entry.at("formerly").list()) format.former_names.push_back(name.text());
    return format;
}

}  // namespace

events::Alias alias_from(const Setting& entry) {
    entry.allow_only({"terms", "about", "unit", "scale", "listed", "withdrawn"});
    events::Alias alias{.name = entry.key(), .terms = entry.at("terms").text()};
    if (const Setting* about = entry.find("about")) alias.description = about->text();
    if (const Setting* unit = entry.find("unit")) alias.unit = unit->text();
    if (const Setting* scale = entry.find("scale")) alias.scale = scale->number(1e-30, 1e30);
    if (const Setting* listed = entry.find("listed")) alias.listed = listed->boolean();
    if (entry.flag("withdrawn")) {
        alias.listed = false;
        alias.warning = fmt::format(
            "The vendor has withdrawn {} as unsupported, so its count may mean nothing; choose an event from "
            "'perfcore list'.",
            alias.name);
    }
    return alias;
}

events::Catalog catalog_from(const Setting& table) {
    return catalog_from(table.at("formats"), table.at("events"));
}

events::Catalog catalog_from(const Setting& formats, const Setting& events) {
    std::vector<events::Format> fields;
    for (const Setting& entry : formats.entries()) fields.push_back(format_from(entry));
    std::vector<events::Alias> aliases;
    for (const Setting& entry : events.entries()) aliases.push_back(alias_from(entry));
    return {std::move(fields), std::move(aliases)};
}

}  // namespace perfcore::data

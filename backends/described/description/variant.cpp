#include "backends/described/description/variant.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <set>

#include "base/error.hpp"
#include "base/text.hpp"
#include "proto/events/syntax.hpp"

namespace perfcore::described {
namespace {

// The grammar of terms reads the name and the number, once the operator has been made an equals sign.
NamedComparison comparison_from(const Setting& where, std::string text) {
    const std::size_t start = std::min(text.find_first_of("<>!="), text.size());
    const std::string sign = text.substr(start, text.find_first_not_of("<>!=", start) - start);
    const std::map<std::string, Comparison> known{{"", {}},
                                                  {"=", {}},
                                                  {"!=", {true, false, true}},
                                                  {"<", {true, false, false}},
                                                  {"<=", {true, true, false}},
                                                  {">", {false, false, true}},
                                                  {">=", {false, true, true}}};
    if (!known.contains(sign))
        where.reject(fmt::format("{} is no comparison; use =, !=, <, <=, > or >=.", quote(sign)));
    std::vector<events::Term> terms;
    try {
        terms = events::parse_terms(text.replace(start, sign.size(), sign.empty() ? "" : "="));
    } catch (const Refusal& refusal) {
        where.reject(refusal.what());
    }
    if (terms.size() != 1 || std::holds_alternative<std::string>(terms.front().value))
        where.reject(R"(give a number for each name, as in "event=7" or "port!=0".)");
    NamedComparison named{terms.front().name, known.at(sign)};
    const auto* number = std::get_if<std::uint64_t>(&terms.front().value);
    named.comparison.value = number != nullptr ? *number : 1;
    return named;
}

class Specialiser {
public:
    Specialiser(const Setting& file, const Ids& ids) : ids_(ids) {
        const Setting* const windows = file.find("windows");
        if (windows == nullptr) return;
        for (const Setting& window : windows->entries()) {
            if (!is_wanted(window)) absent_windows_.insert(window.key());
        }
    }

    /// In a table such as `[events]` the keys are names, which may be any word.
    Setting copy(const Setting& setting, bool keys_are_names = false) const {
        if (setting.is<Setting::List>()) {
            Setting::List items;
            for (const Setting& item : setting.list()) {
                if (is_wanted(item)) items.push_back(copy(item));
            }
            return {setting.key(), setting.origin(), std::move(items)};
        }
        if (!setting.is<Setting::Table>()) return setting;

        Setting::Table table;
        for (const Setting& entry : setting.entries()) {
            if (!is_wanted(entry)) continue;
            if (keys_are_names) {
                table.entries.push_back(copy(entry));
            } else if (auto own = copy_of_key(setting, entry)) {
                table.entries.push_back(std::move(*own));
            }
        }
        if (!keys_are_names && needs_wide_access(setting))
            table.entries.emplace_back("access", setting.at("width").origin(), std::int64_t{64});
        return {setting.key(), setting.origin(), std::move(table)};
    }

private:
    std::uint64_t id_named(const Setting& where, const std::string& name) const {
        if (const auto found = ids_.find(name); found != ids_.end()) return found->second;
        std::vector<std::string> names;
        for (const auto& [known, value] : ids_) names.push_back(known);
        where.reject(fmt::format("[id] has no field {}.{}", quote(name), did_you_mean(name, names)));
    }

    bool is_wanted(const Setting& setting) const {
        const bool has_condition =
            setting.is<Setting::Table>() && !has_names(setting) && setting.find("if") != nullptr;
        if (!has_condition) return true;
        const Setting& condition = setting.at("if");
        bool any = false;
        for (const auto& tests : alternatives_from(condition)) {
            const auto fails = [&](const NamedComparison& test) {
                return !test.comparison.holds_for(id_named(condition, test.name));
            };
            any = std::ranges::count_if(tests, fails) == 0 || any;  // Every name is looked up.
        }
        return any;
    }

    bool needs_wide_access(const Setting& bank) const {
        const Setting* const width = bank.find("width");
        return width != nullptr && width->is<std::string>() && !ids_.empty() &&
               bank.find("access") == nullptr && bank.find("high") == nullptr &&
               id_named(*width, width->text()) > 32;
    }

    static bool has_names(const Setting& table) {
        constexpr std::array keys{"events", "formats", "id", "windows", "properties"};
        return std::ranges::count(keys, table.key()) > 0;
    }

    std::optional<Setting> copy_of_key(const Setting& table, const Setting& entry) const {
        const auto with = [&](const std::string& key, auto value) {
            return Setting(key, entry.origin(), value);
        };
        const std::string& key = entry.key();
        if (key == "if" || (key == "scale" && table.find("scale_shift") != nullptr)) return std::nullopt;
        if (key == "scale_shift") {
            const double scale = table.find("scale") != nullptr ? table.at("scale").number(1e-30, 1e30) : 1;
            return with("scale", scale / std::exp2(static_cast<double>(id_named(entry, entry.text()))));
        }
        if (!entry.is<std::string>()) return copy(entry, has_names(entry));
        if (key == "window" && absent_windows_.contains(entry.text())) return std::nullopt;
        const bool may_be_an_id = !ids_.empty() && (key == "count" || key == "width");
        return may_be_an_id ? with(key, static_cast<std::int64_t>(id_named(entry, entry.text()))) : entry;
    }

    const Ids& ids_;
    std::set<std::string> absent_windows_;
};

}  // namespace

std::vector<std::vector<NamedComparison>> alternatives_from(const Setting& condition) {
    constexpr std::size_t most = 16;
    const auto texts = condition.is<Setting::List>() ? std::span(condition.list()) : std::span(&condition, 1);
    if (texts.empty() || texts.size() > most)
        condition.reject(fmt::format("give 1 to {} alternatives.", most));
    std::vector<std::vector<NamedComparison>> alternatives;
    for (const Setting& text : texts) {
        auto& tests = alternatives.emplace_back();
        if (trimmed(text.text()).empty()) continue;
        for (const std::string_view test : split_at(',', text.text()))
            tests.push_back(comparison_from(text, std::string(test)));
    }
    return alternatives;
}

Setting variant_of(const Setting& file, const Ids& ids) { return Specialiser(file, ids).copy(file); }

}  // namespace perfcore::described

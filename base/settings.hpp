#pragma once

#include <algorithm>
#include <cstdint>
#include <filesystem>
#include <initializer_list>
#include <limits>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "base/error.hpp"
#include "base/units.hpp"

namespace perfcore {

/// The refusal of a setting that is well written, and names something that the machine does not have now.
class UnmetSetting : public Refusal {
public:
    using Refusal::Refusal;
};

/// One value of a configuration or data file, and where it was written.
///
/// Drivers and models read their own keys through this class, so they need no TOML library, and every
/// complaint names the file, line and key. Complaints are Refusals with EINVAL.
class Setting {
public:
    struct Table {
        std::vector<Setting> entries;
        bool operator==(const Table& other) const { return entries == other.entries; }
    };
    using List = std::vector<Setting>;
    using Value = std::variant<Table, List, bool, std::int64_t, double, std::string>;

    Setting() = default;
    Setting(std::string key, std::string origin, Value value)
        : key_(std::move(key)), origin_(std::move(origin)), value_(std::move(value)) {}

    const std::string& key() const { return key_; }
    /// "file:line"
    const std::string& origin() const { return origin_; }

    template <typename Kind>
    bool is() const {
        return std::holds_alternative<Kind>(value_);
    }

    bool boolean() const;
    std::int64_t integer(std::int64_t least, std::int64_t most) const;
    double number(double least, double most) const;
    const std::string& text() const;
    Duration duration(Duration least, Duration most) const;
    std::vector<Cpu> cpus() const;
    /// A relative one starts at the folder of the file that gives it.
    std::filesystem::path path() const;
    /// The index of the word that this is, in any case.
    std::size_t choice(const std::vector<std::string>& words) const;
    /// The item whose `name` this is. Refuses a name that two of them have.
    template <typename Item>
    const Item& choose_from(const std::vector<Item>& items) const {
        std::vector<std::string> names;
        for (const Item& item : items) names.push_back(item.name);
        const Item& chosen = items[choice(names)];
        if (std::ranges::count(names, chosen.name) > 1)
            reject("a plug-in has taken the name '" + chosen.name + "' a second time; rename it there.");
        return chosen;
    }
    const List& list() const;

    /// A table's entries, in the order written.
    const std::vector<Setting>& entries() const;
    /// Refuses a table with any other key, suggesting the nearest.
    void allow_only(const std::vector<std::string>& keys) const;
    const Setting* find(std::string_view key) const;
    /// Refuses a table without this key.
    const Setting& at(std::string_view key) const;
    /// The value of a key that may be absent.
    bool flag(std::string_view key, bool otherwise = false) const {
        return find(key) != nullptr ? at(key).boolean() : otherwise;
    }
    template <std::integral T>
    T integer_or(std::string_view key, T otherwise, std::int64_t least = 0,
                 std::int64_t most = std::numeric_limits<T>::max()) const {
        return find(key) != nullptr ? static_cast<T>(at(key).integer(least, most)) : otherwise;
    }
    /// The tables of `[[key]]`, which may be absent.
    const List& tables(std::string_view key) const;

    /// Lays a later table over this one: tables merge, `[[tables]]` add up, and other values are replaced.
    void overlay(const Setting& later);

    /// The same key and value, wherever they were written.
    bool operator==(const Setting& other) const;

    [[noreturn]] void reject(std::string_view problem) const;
    /// The same, with an UnmetSetting.
    [[noreturn]] void reject_as_unmet(std::string_view problem) const;

private:
    template <typename Kind>
    const Kind& as(std::string_view expected) const;

    std::string key_;
    std::string origin_;
    Value value_;
};

}  // namespace perfcore

#include "base/settings.hpp"

#include <algorithm>

#include <fmt/ranges.h>

#include "base/error.hpp"
#include "base/text.hpp"

namespace perfcore {

template <typename Kind>
const Kind& Setting::as(std::string_view expected) const {
    if (!is<Kind>()) reject(fmt::format("expected {}.", expected));
    return std::get<Kind>(value_);
}

void Setting::reject(std::string_view problem) const {
    if (key_.empty() && is<Table>()) throw Refusal(EINVAL, "{}: {}", origin_, problem);  // a whole file
    throw Refusal(EINVAL, "{}: key {}: {}", origin_, quote(key_), problem);
}

void Setting::reject_as_unmet(std::string_view problem) const {
    throw UnmetSetting(EINVAL, "{}: key {}: {}", origin_, quote(key_), problem);
}

bool Setting::operator==(const Setting& other) const { return key_ == other.key_ && value_ == other.value_; }

bool Setting::boolean() const { return as<bool>("true or false, without quotes"); }

std::int64_t Setting::integer(std::int64_t least, std::int64_t most) const {
    const std::int64_t value = as<std::int64_t>("a whole number, without quotes");
    if (value < least || value > most)
        reject(fmt::format("{} is not between {} and {}.", value, least, most));
    return value;
}

double Setting::number(double least, double most) const {
    const double value = is<std::int64_t>() ? static_cast<double>(std::get<std::int64_t>(value_))
                                            : as<double>("a number, without quotes");
    if (value >= least && value <= most) return value;
    reject(fmt::format("{} is not between {} and {}.", value, least, most));
}

const std::string& Setting::text() const { return as<std::string>("text in quotes"); }

Duration Setting::duration(Duration least, Duration most) const {
    const auto& written = as<std::string>("a duration with its unit (ns, us, ms, s, min or h), like \"4ms\"");
    Duration value{};
    try {
        value = parse_duration(written);
    } catch (const Refusal& refusal) {
        reject(refusal.what());
    }
    if (value >= least && value <= most) return value;
    reject(fmt::format("{} is not between {} and {}.", quote(written), format_duration(least),
                       format_duration(most)));
}

std::vector<Cpu> Setting::cpus() const {
    const auto& written = as<std::string>("a list of CPUs in quotes, like \"0,2-3\"");
    try {
        return parse_cpu_list(written);
    } catch (const Refusal& refusal) {
        reject(refusal.what());
    }
}

std::filesystem::path Setting::path() const {
    const std::filesystem::path file = origin_.substr(0, origin_.rfind(':'));
    return file.parent_path() / text();
}

std::size_t Setting::choice(const std::vector<std::string>& words) const {
    const std::string expected = fmt::format("one of \"{}\"", fmt::join(words, "\", \""));
    const auto& written = as<std::string>(expected);
    const auto found = std::ranges::find(words, lower_case(trimmed(written)));
    if (found == words.end()) reject(fmt::format("{} is not {}.", quote(written), expected));
    return static_cast<std::size_t>(found - words.begin());
}

const Setting::List& Setting::list() const { return as<List>("a list in [brackets]"); }

const std::vector<Setting>& Setting::entries() const { return as<Table>("a table").entries; }

void Setting::allow_only(const std::vector<std::string>& keys) const {
    for (const Setting& entry : entries()) {
        if (std::ranges::find(keys, entry.key_) != keys.end()) continue;
        entry.reject(fmt::format("unknown key; the keys here are {}.{}", fmt::join(keys, ", "),
                                 did_you_mean(entry.key_, keys)));
    }
}

const Setting* Setting::find(std::string_view key) const {
    const auto found = std::ranges::find(entries(), key, &Setting::key_);
    return found != entries().end() ? &*found : nullptr;
}

const Setting& Setting::at(std::string_view key) const {
    const Setting* entry = find(key);
    if (entry == nullptr) reject(fmt::format("the key '{}' is missing.", key));
    return *entry;
}

const Setting::List& Setting::tables(std::string_view key) const {
    static const List none;
    const Setting* entry = find(key);
    return entry != nullptr ? entry->as<List>(fmt::format("[[{}]], in double brackets", key)) : none;
}

void Setting::overlay(const Setting& later) {
    auto& mine = std::get<Table>(value_).entries;
    const auto holds_tables = [](const Setting& setting) {
        return setting.is<List>() && std::ranges::all_of(setting.list(), &Setting::is<Table>);
    };
    for (const Setting& entry : later.entries()) {
        const auto earlier = std::ranges::find(mine, entry.key_, &Setting::key_);
        if (earlier == mine.end()) {
            mine.push_back(entry);
        } else if (earlier->is<Table>() && entry.is<Table>()) {
            earlier->overlay(entry);
        } else if (holds_tables(*earlier) && holds_tables(entry)) {
            std::ranges::copy(entry.list(), std::back_inserter(std::get<List>(earlier->value_)));
        } else {
            *earlier = entry;
        }
    }
}

}  // namespace perfcore

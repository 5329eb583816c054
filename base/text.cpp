#include "base/text.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <numeric>
#include <set>

#include <fnmatch.h>

#include <fmt/ranges.h>

#include "base/error.hpp"

namespace perfcore {
namespace {

constexpr std::size_t longest_quoted = 200;
constexpr int most_cpus = 8192;  // Linux's own ceiling

struct DurationUnit {
    std::string_view suffix;
    Duration length;
};
constexpr std::array<DurationUnit, 6> duration_units{{{"h", std::chrono::hours{1}},
                                                      {"min", std::chrono::minutes{1}},
                                                      {"s", std::chrono::seconds{1}},
                                                      {"ms", std::chrono::milliseconds{1}},
                                                      {"us", std::chrono::microseconds{1}},
                                                      {"ns", Duration{1}}}};

std::size_t edit_distance(std::string_view a, std::string_view b) {
    std::vector<std::size_t> row(b.size() + 1);
    std::iota(row.begin(), row.end(), std::size_t{0});
    for (const char letter : a) {
        std::size_t diagonal = row[0]++;
        for (std::size_t j = 1; j <= b.size(); ++j) {
            const std::size_t replace = diagonal + (letter == b[j - 1] ? 0 : 1);
            diagonal = std::exchange(row[j], std::min({replace, row[j] + 1, row[j - 1] + 1}));
        }
    }
    return row.back();
}

std::optional<int> parse_cpu_number(std::string_view text) {
    text = trimmed(text);
    int number = 0;
    const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
    if (error != std::errc{} || end != text.end() || number < 0 || number >= most_cpus) return std::nullopt;
    return number;
}

}  // namespace

std::string lower_case(std::string_view text) {
    std::string lower(text);
    for (char& c : lower) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
    return lower;
}

std::string_view trimmed(std::string_view text) {
    constexpr std::string_view blanks = " \t\r\n";
    const auto first = text.find_first_not_of(blanks);
    if (first == std::string_view::npos) return {};
    return text.substr(first, text.find_last_not_of(blanks) - first + 1);
}

std::string quote(std::string_view text) {
    std::string result = "'";
    for (const char c : text.substr(0, longest_quoted)) {
        const auto byte = static_cast<unsigned char>(c);
        result += std::iscntrl(byte) != 0 ? fmt::format("\\x{:02x}", byte) : std::string(1, c);
    }
    return result + (text.size() > longest_quoted ? "...'" : "'");
}

std::vector<std::string_view> split_at(char separator, std::string_view text) {
    std::vector<std::string_view> pieces;
    for (std::size_t start = 0; start <= text.size(); start += pieces.back().size() + 1)
        pieces.push_back(text.substr(start, text.find(separator, start) - start));
    return pieces;
}

bool glob_matches(const std::string& pattern, const std::string& name) {
    return fnmatch(pattern.c_str(), name.c_str(), 0) == 0;
}

std::string did_you_mean(std::string_view typed, std::span<const std::string> names) {
    constexpr std::size_t most_names = 3;
    if (typed.size() > longest_quoted) return {};
    const std::string wanted = lower_case(typed);
    const std::size_t tolerance = std::max<std::size_t>(2, wanted.size() / 3);

    std::set<std::pair<std::size_t, std::string_view>> ranked;
    for (const std::string& name : names) {
        const std::string candidate = lower_case(name);
        const bool part_of_it = wanted.size() > 2 && candidate.find(wanted) != std::string::npos;
        // The distance is slow to find, and at least the difference in length.
        const std::size_t least = std::max(wanted.size(), name.size()) - std::min(wanted.size(), name.size());
        if (least > tolerance && !part_of_it) continue;
        const std::size_t distance = edit_distance(wanted, candidate);
        if ((distance <= tolerance && distance < wanted.size()) || part_of_it) ranked.emplace(distance, name);
    }

    std::vector<std::string> nearest;
    for (const auto& [distance, name] : ranked) {
        if (nearest.size() == most_names || distance > ranked.begin()->first + 2) break;
        nearest.push_back(quote(name));
    }
    return nearest.empty() ? "" : fmt::format(" Did you mean {}?", fmt::join(nearest, " or "));
}

std::vector<Cpu> parse_cpu_list(std::string_view list) {
    std::set<std::pair<int, int>> ranges;
    for (std::size_t from = 0; from <= list.size();) {
        const auto range = list.substr(from, list.find(',', from) - from);
        const auto dash = range.find('-');
        const auto first = parse_cpu_number(range.substr(0, dash));
        const auto last = dash == std::string_view::npos ? first : parse_cpu_number(range.substr(dash + 1));
        if (!first || !last || *last < *first) {
            throw Refusal(EINVAL, "{} is not a list of CPUs below {}; write it like 0,2-3.", quote(list),
                          most_cpus);
        }
        ranges.emplace(*first, *last);
        from += range.size() + 1;
    }
    std::vector<Cpu> cpus;
    int next = 0;
    for (const auto& [first, last] : ranges) {
        for (next = std::max(next, first); next <= last; ++next) cpus.push_back(Cpu{next});
    }
    return cpus;
}

std::string format_cpu_list(std::span<const Cpu> cpus) {
    std::vector<std::string> ranges;
    for (std::size_t first = 0, last = 0; first < cpus.size(); first = ++last) {
        while (last + 1 < cpus.size() && format_as(cpus[last + 1]) == format_as(cpus[last]) + 1) ++last;
        ranges.push_back(first == last ? fmt::format("{}", cpus[first])
                                       : fmt::format("{}-{}", cpus[first], cpus[last]));
    }
    return fmt::format("{}", fmt::join(ranges, ","));
}

Duration parse_duration(std::string_view text) {
    constexpr double longest_ns = 1e18;
    const std::string_view bare = trimmed(text);
    double number = 0;
    const auto [end, error] = std::from_chars(bare.begin(), bare.end(), number);
    const std::string suffix = lower_case(trimmed({end, bare.end()}));
    const auto* unit =
        std::ranges::find(duration_units, suffix == "µs" ? "us" : suffix, &DurationUnit::suffix);
    if (error == std::errc{} && unit != duration_units.end()) {
        const double ns = number * static_cast<double>(unit->length.count());
        if (ns >= 0 && ns <= longest_ns) return Duration{std::llround(ns)};
    }
    throw Refusal(EINVAL,
                  "{} is not a duration; give a number and one of ns, us, ms, s, min or h, like \"4ms\".",
                  quote(text));
}

std::string format_duration(Duration duration) {
    const auto units = std::span(duration_units).subspan(2);
    const auto fits = std::ranges::find_if(units, [&](const auto& unit) { return duration >= unit.length; });
    const DurationUnit& unit = fits != units.end() ? *fits : units.back();
    return fmt::format("{:.6g}{}", std::chrono::duration<double, std::nano>(duration) / unit.length,
                       unit.suffix);
}

}  // namespace perfcore

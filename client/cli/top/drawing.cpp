#include "client/cli/top/drawing.hpp"

#include <algorithm>
#include <cmath>

#include <fmt/format.h>

#include "client/cli/counting/base_units.hpp"

namespace perfcore::cli::top {
namespace {

constexpr std::size_t gauge_width = 8;
constexpr std::size_t least_name = 10;

/// Names differ at both ends, in the PMU's number and in the event, so the middle goes.
std::wstring shortened(const std::wstring& name, std::size_t width) {
    if (name.size() <= width) return name;
    const std::size_t head = (width - 1) / 2;
    return name.substr(0, head) + L'~' + name.substr(name.size() - (width - 1 - head));
}

}  // namespace

std::wstring printable(std::string_view text) {
    std::string safe;
    for (const char c : text) {
        const auto byte = static_cast<unsigned char>(c);
        safe += byte >= ' ' && byte <= '~' ? std::string(1, c) : fmt::format("\\x{:02x}", byte);
    }
    return {safe.begin(), safe.end()};
}

void add_wrapped(Screen& lines, std::string_view text, std::size_t columns) {
    std::wstring rest = printable(text);
    const std::size_t indent = std::min(rest.find_first_not_of(L' '), columns / 4);
    while (rest.size() > columns) {
        const std::size_t space = rest.rfind(L' ', columns);
        const bool between_words = space != std::wstring::npos && space > indent;
        lines.push_back({rest.substr(0, between_words ? space : columns)});
        rest = std::wstring(indent, L' ') + rest.substr(between_words ? space + 1 : columns);
    }
    lines.push_back({rest});
}

std::vector<std::wstring> tabulated(const std::vector<Cells>& rows, std::size_t columns, std::size_t spare) {
    std::vector<std::size_t> widths(rows.front().size());
    for (const Cells& row : rows) {
        for (std::size_t i = 0; i < row.size(); ++i)
            widths[i] = std::max(widths[i], printable(row[i]).size());
    }
    std::size_t taken = spare;
    for (std::size_t i = 1; i < widths.size(); ++i) taken += widths[i] + 2;
    widths[0] = std::min(widths[0], std::max(columns - std::min(columns, taken), least_name));

    std::vector<std::wstring> lines;
    for (const Cells& row : rows) {
        std::wstring& line = lines.emplace_back(shortened(printable(row[0]), widths[0]));
        line.resize(widths[0], L' ');
        for (std::size_t i = 1; i < row.size() && line.size() + 2 + widths[i] <= columns; ++i) {
            const std::wstring cell = printable(row[i]);
            line += std::wstring(2 + widths[i] - cell.size(), L' ') + cell;
        }
    }
    return lines;
}

std::wstring sparkline(const std::deque<std::optional<double>>& rates, std::size_t width, bool unicode) {
    const std::wstring_view levels = unicode ? L"▁▂▃▄▅▆▇" : L"_.-=+*#";
    const std::vector shown(rates.end() - static_cast<std::ptrdiff_t>(std::min(width, rates.size())),
                            rates.end());
    double highest = 0;
    for (const auto& rate : shown) highest = std::max(highest, rate.value_or(0));

    std::wstring line;
    for (const auto& rate : shown) {
        const double height = rate > 0 ? *rate / highest * static_cast<double>(levels.size() - 1) : 0;
        line += rate ? levels[static_cast<std::size_t>(std::lround(height))] : L'?';
    }
    return line;
}

std::string gauge(std::uint64_t used, std::uint64_t capacity) {
    const std::uint64_t filled =
        capacity == 0 ? 0 : (std::min(used, capacity) * gauge_width + capacity - 1) / capacity;
    return fmt::format("[{:.<{}}]", std::string(filled, '#'), gauge_width);
}

std::string abbreviated(double number) {
    if (number < 0) return '-' + abbreviated(-number);
    constexpr std::string_view prefixes = "kMGTPE";
    std::size_t thousands = 0;
    for (; number >= 999.5 && thousands < prefixes.size(); ++thousands) number /= 1000;
    if (thousands == 0) return fmt::format("{:.3g}", number);
    const int decimals = number < 9.995 ? 2 : number < 99.95 ? 1 : 0;
    return fmt::format("{:.{}f}{}", number, decimals, prefixes[thousands - 1]);
}

std::string with_unit(double number, std::string_view unit) {
    const bool is_rate = unit.ends_with("/s");
    const BaseUnit to = base_unit_of(is_rate ? unit.substr(0, unit.size() - 2) : unit);
    if (to.base == "seconds" && is_rate) return fmt::format("{:.2f} CPUs", number * to.factor);
    if (to.base == "ratio") return fmt::format("{:.1f}%", number > 0 ? std::max(number, 0.1) : number);
    if (to.base != "bytes")
        return abbreviated(number) + (unit.empty() || unit.starts_with('/') ? "" : " ") += unit;

    std::string text = abbreviated(number * to.factor);
    text.insert(text.find_last_of("0123456789") + 1, " ");
    return text + (is_rate ? "B/s" : "B");
}

}  // namespace perfcore::cli::top

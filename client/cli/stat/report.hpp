#pragma once

// The output of `perfcore stat`, as pure functions. The layouts are those of perf 6.1, which scripts parse.

#include <locale>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "client/cli/counting/row.hpp"

namespace perfcore::cli {

struct Layout {
    enum class Style { human, separated, json };

    Style style = Style::human;
    std::string separator;
    std::locale locale = std::locale::classic();  ///< of numbers in human output
    bool has_cgroups = false;                     ///< Every row then has that field.
};

struct Table {
    std::vector<Row> rows;
    Duration elapsed{};                 ///< the time that the rows cover
    std::optional<Duration> timestamp;  ///< of an interval's end, since the start
    std::optional<double> deviation;    ///< with -r: the standard error of `elapsed`, in percent
    std::vector<Duration> runs;         ///< with -r: the elapsed time of each
    bool is_summary = false;            ///< With -x it has that word in place of a timestamp.
};

struct CpuTimes {
    Duration user{};
    Duration system{};
};

std::string format_rows(const Table& table, const Layout& layout);

/// For --metric-only: a line for each place, with a column for each metric.
std::string format_metric_heading(const Table& table, const Layout& layout);
std::string format_metric_lines(const Table& table, const Layout& layout);
/// For -v: each count before its unit's scale, with its enabled and running times.
std::string format_details(const Table& table);

/// What human output puts around the rows. `subject` is such as `'system wide'`.
std::string format_heading(const std::string& subject);
std::string format_footer(Duration elapsed, const std::optional<CpuTimes>& times,
                          const std::locale& locale = std::locale::classic());
/// With `runs`, it lists them first.
std::string format_mean_footer(Duration elapsed, double deviation, std::span<const Duration> runs = {},
                               const std::locale& locale = std::locale::classic());
std::string format_interval_heading(std::span<const Row> rows);

/// What the reader must know that the rows do not show in this style, one line each.
std::vector<std::string> notes_on(std::span<const Row> rows, Layout::Style style);

}  // namespace perfcore::cli

#include "client/cli/stat/printer.hpp"

#include <algorithm>
#include <ctime>

#include <fcntl.h>

#include <fmt/chrono.h>

#include "base/process.hpp"
#include "base/text.hpp"

namespace perfcore::cli {
namespace {

constexpr std::size_t intervals_per_heading = 25;

std::locale users_locale() {
    try {
        return std::locale("");
    } catch (const std::runtime_error&) {
        return std::locale::classic();  // LANG names one that is not installed, as is common over ssh.
    }
}

Layout layout_for(const StatOptions& options) {
    Layout layout{.has_cgroups = options.has_cgroups()};
    if (options.json) {
        layout.style = Layout::Style::json;
    } else if (options.separator) {
        layout.style = Layout::Style::separated;
        layout.separator = *options.separator;
    } else if (options.group_digits) {
        layout.locale = users_locale();
    }
    return layout;
}

// As in perf, each event's threads are in the order of their counts.
void sort_threads(std::vector<Row>& rows) {
    for (auto first = rows.begin(); first != rows.end();) {
        const auto last = std::adjacent_find(first, rows.end(), [](const Row& row, const Row& next) {
            return next.place <= row.place || next.label != row.label;
        });
        const auto end = last != rows.end() ? std::next(last) : last;
        std::ranges::stable_sort(std::exchange(first, end), end, std::greater{}, &Row::value);
    }
}

}  // namespace

Printer::Printer(const StatOptions& options) : options_(options), layout_(layout_for(options)) {
    if (options.output_fd) {
        file_.reset(::fdopen(::fcntl(*options.output_fd, F_DUPFD_CLOEXEC, 0), "w"));
        if (!file_) throw UsageError("--log-fd {} is not open for writing.", *options.output_fd);
    }
    if (!options.output) return;
    file_.reset(std::fopen(options.output->c_str(), options.append ? "ae" : "we"));
    if (const int code = errno; !file_) {
        throw Refusal(code, "Cannot write to {}: {}.", quote(*options.output), errno_text(code));
    }
    const std::time_t now = std::time(nullptr);
    std::tm local{};
    ::localtime_r(&now, &local);
    write(fmt::format("# started on {:%a %b %e %T %Y}\n\n", local));
}

void Printer::arrange(Table& table) const {
    for (Row& row : table.rows) {
        if (options_.scale || !row.is_estimate()) continue;
        row.value = row.unscaled;
        row.margin.reset();
    }
    if (options_.breakdown.by != Aggregation::thread) return;
    sort_threads(table.rows);
    // Of all the machine's threads, perf shows those that counted something.
    if (options_.pids.empty() && options_.tids.empty())
        std::erase_if(table.rows,
                      [](const Row& row) { return row.value == 0 && row.enabled == row.running; });
}

std::string Printer::body_of(const Table& table) const {
    return options_.metric_only ? format_metric_lines(table, layout_) : format_rows(table, layout_);
}

void Printer::print_interval(Table table) {
    arrange(table);
    if (options_.clear_screen && !options_.quiet) {
        std::puts("\033[H\033[2J");  // perf sends this to stdout too.
        std::fflush(stdout);
    }
    const bool is_first = intervals_ == 0;
    const bool is_human = layout_.style == Layout::Style::human;
    std::string text = options_.verbose ? format_details(table) : "";
    if (intervals_++ % intervals_per_heading == 0 || options_.clear_screen) {
        if (options_.metric_only && (is_human || is_first)) text += format_metric_heading(table, layout_);
        if (!options_.metric_only && is_human) text += format_interval_heading(table.rows);
    }
    write(text + body_of(table));
    write_new_notes(table, "# ");
}

void Printer::print_total(Table table, const std::string& subject, const std::optional<CpuTimes>& times) {
    arrange(table);
    table.is_summary = options_.summary && options_.label_summary;
    if (!options_.table) table.runs.clear();
    const bool is_human = layout_.style == Layout::Style::human;
    std::string text = options_.verbose ? format_details(table) : "";
    if (is_human) text += format_heading(subject);
    if (options_.metric_only && (is_human || intervals_ == 0)) text += format_metric_heading(table, layout_);
    text += body_of(table);
    if (is_human) {
        text += table.deviation
                    ? format_mean_footer(table.elapsed, *table.deviation, table.runs, layout_.locale)
                    : format_footer(table.elapsed, times, layout_.locale);
    }
    write(text);
    write_new_notes(table, "");
}

void Printer::write(const std::string& text) {
    if (options_.quiet) return;
    std::FILE* stream = file_ ? file_.get() : stderr;
    checked(std::fputs(text.c_str(), stream), "write the counts");
    checked(std::fflush(stream), "write the counts");
}

void Printer::write_new_notes(const Table& table, std::string_view human_prefix) {
    if (!options_.notes) return;
    // --metric-only has no place for a reason or a flag.
    auto notes = notes_on(table.rows,
                          options_.metric_only && options_.json ? Layout::Style::separated : layout_.style);
    notes.insert(notes.end(), standing_notes_.begin(), standing_notes_.end());
    for (const auto& note : notes) {
        if (!noted_.insert(note).second) continue;
        if (layout_.style == Layout::Style::human) {
            write(fmt::format("{}{}\n", human_prefix, note));
        } else {
            fmt::print(stderr, "# {}\n", note);
        }
    }
}

}  // namespace perfcore::cli

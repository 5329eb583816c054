#include "client/cli/stat/printer.hpp"

#include <ctime>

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
    if (options.json) return {.style = Layout::Style::json};
    if (options.separator) return {.style = Layout::Style::separated, .separator = *options.separator};
    return {.locale = options.group_digits ? users_locale() : std::locale::classic()};
}

}  // namespace

Printer::Printer(const StatOptions& options, std::vector<std::string> standing_notes)
    : layout_(layout_for(options)), standing_notes_(std::move(standing_notes)) {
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

void Printer::print_interval(const Table& table) {
    const bool heading = layout_.style == Layout::Style::human && intervals_++ % intervals_per_heading == 0;
    write((heading ? format_interval_heading(table.rows) : "") + format_rows(table, layout_));
    write_new_notes(table, "# ");
}

void Printer::print_total(const Table& table, const std::string& subject,
                          const std::optional<CpuTimes>& times) {
    const std::string rows = format_rows(table, layout_);
    const std::string footer = table.deviation ? format_mean_footer(table.elapsed, *table.deviation)
                                               : format_footer(table.elapsed, times);
    write(layout_.style == Layout::Style::human ? format_heading(subject) + rows + footer : rows);
    write_new_notes(table, "");
}

void Printer::write(const std::string& text) {
    std::FILE* stream = file_ ? file_.get() : stderr;
    checked(std::fputs(text.c_str(), stream), "write the counts");
    checked(std::fflush(stream), "write the counts");
}

void Printer::write_new_notes(const Table& table, std::string_view human_prefix) {
    auto notes = notes_on(table.rows, layout_.style);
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

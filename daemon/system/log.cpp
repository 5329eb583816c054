#include "daemon/system/log.hpp"

#include <array>
#include <cctype>
#include <cstdio>
#include <cstdlib>
#include <utility>

#include <sys/stat.h>
#include <syslog.h>
#include <unistd.h>

#include <spdlog/details/null_mutex.h>
#include <spdlog/pattern_formatter.h>
#include <spdlog/sinks/base_sink.h>
#include <spdlog/spdlog.h>

#include "base/text.hpp"
#include "daemon/system/log_writer.hpp"

namespace perfcore::daemon {
namespace {

using LogSink = spdlog::sinks::base_sink<spdlog::details::null_mutex>;
using LogMessage = spdlog::details::log_msg;

// The journal starts a new entry at a newline and after 48 KiB, and lets that entry choose its priority.
std::string one_line(std::string_view text) {
    constexpr std::size_t longest = 4096;
    std::string line;
    for (const char c : text.substr(0, longest)) {
        const auto byte = static_cast<unsigned char>(c);
        line += std::iscntrl(byte) != 0 ? fmt::format("\\x{:02x}", byte) : std::string(1, c);
    }
    return text.size() > longest ? line + "..." : line;
}

int journal_priority(spdlog::level::level_enum level) {
    switch (level) {
        case spdlog::level::critical: return LOG_CRIT;
        case spdlog::level::err: return LOG_ERR;
        case spdlog::level::warn: return LOG_WARNING;
        case spdlog::level::info: return LOG_INFO;
        default: return LOG_DEBUG;
    }
}

const char* log_pattern(LogStyle style) {
    switch (style) {
        case LogStyle::timestamped: return "%Y-%m-%d %T.%e %n: %l: %v";
        case LogStyle::plain: return "%n: %l: %v";
        case LogStyle::comment: return "# %n: %l: %v";
        default: return "%v";
    }
}

std::string line_of(const LogMessage& message, LogStyle style) {
    const std::string text = one_line({message.payload.data(), message.payload.size()});
    LogMessage escaped = message;
    escaped.payload = text;
    spdlog::memory_buf_t line;
    if (style == LogStyle::journal) line.append(fmt::format("<{}>", journal_priority(message.level)));
    spdlog::pattern_formatter(log_pattern(style)).format(escaped, line);
    return {line.data(), line.size()};
}

constexpr const char* logger_name = "perfcored";

// Both are used only on the loop's thread.
LogStyle log_style = LogStyle::plain;
std::shared_ptr<LogWriter> log_writer;

class LineSink final : public LogSink {
    void sink_it_(const LogMessage& message) override {
        const std::string line = line_of(message, log_style);
        if (log_writer) return log_writer->write(line);
        std::fwrite(line.data(), 1, line.size(), stderr);
    }
    void flush_() override {}
};

spdlog::sink_ptr& current_sink() { return spdlog::default_logger_raw()->sinks().front(); }

}  // namespace

bool stderr_is_journal() {
    // The variable is inherited by programs whose stderr goes elsewhere, so it names the stream.
    const char* stream = std::getenv("JOURNAL_STREAM");
    struct stat status{};
    return stream != nullptr && ::fstat(STDERR_FILENO, &status) == 0 &&
           stream == fmt::format("{}:{}", status.st_dev, status.st_ino);
}

void open_log(LogStyle style) {
    log_style = style;
    spdlog::set_default_logger(std::make_shared<spdlog::logger>(logger_name, std::make_shared<LineSink>()));
}

void log_in_background() {
    log_writer = std::make_shared<LogWriter>(STDERR_FILENO, [style = log_style](std::size_t lines) {
        const std::string text = fmt::format("Dropped {} messages, as nobody was reading the log.", lines);
        return line_of({logger_name, spdlog::level::warn, text}, style);
    });
}

void drain_log() {
    if (log_writer) log_writer->drain(std::chrono::seconds{1});
}

class LogLimit::Gate final : public LogSink {
public:
    Gate(Clock& clock, spdlog::sink_ptr output)
        : clock_(clock), output_(std::move(output)), report_(clock, [this] { end_period(); }) {}

    const spdlog::sink_ptr& output() const { return output_; }

    void end_period() {
        report_.cancel();
        for (std::size_t index = 0; index < seen_.size(); ++index) {
            const std::uint64_t seen = std::exchange(seen_[index], 0);
            if (seen <= burst) continue;
            const auto level = static_cast<spdlog::level::level_enum>(index);
            const std::string text =
                fmt::format("Dropped {} {} messages, past the limit of {} in {}.", seen - burst,
                            spdlog::level::to_string_view(level), burst, format_duration(period));
            output_->log({logger_name, std::max(level, spdlog::level::warn), text});
        }
    }

private:
    void sink_it_(const LogMessage& message) override {
        if (const Time now = clock_.now(); now >= period_end_) {
            end_period();
            period_end_ = now + period;
        }
        if (++seen_.at(static_cast<std::size_t>(message.level)) <= burst) {
            output_->log(message);
        } else if (!report_.armed()) {
            report_.arm(period_end_);
        }
    }
    void flush_() override {}

    Clock& clock_;
    spdlog::sink_ptr output_;
    Timer report_;  // armed only while there is something to report, so that an idle daemon sleeps
    Time period_end_ = Time::min();
    std::array<std::uint64_t, spdlog::level::n_levels> seen_{};
};

LogLimit::LogLimit(Clock& clock) : gate_(std::make_shared<Gate>(clock, current_sink())) {
    current_sink() = gate_;
}

LogLimit::~LogLimit() {
    gate_->end_period();
    current_sink() = gate_->output();
}

}  // namespace perfcore::daemon

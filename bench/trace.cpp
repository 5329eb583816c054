#include "bench/trace.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <cstdio>
#include <cstdlib>
#include <optional>
#include <sstream>
#include <utility>

#include "base/error.hpp"
#include "base/text.hpp"

namespace perfcore::bench {
namespace {

// xz passes on a file that is not compressed. The name goes by the environment, so the shell never parses it.
std::string contents_of(const std::filesystem::path& path) {
    ::setenv("TRACE", path.c_str(), 1);
    std::FILE* const pipe = ::popen(R"(xz -dcf -- "$TRACE")", "r");  // NOLINT(bugprone-command-processor)
    ensure(pipe != nullptr, "the benchmark can start a process");
    std::string text;
    for (int byte = std::getc(pipe); byte != EOF; byte = std::getc(pipe)) text += static_cast<char>(byte);
    if (::pclose(pipe) != 0)
        throw Refusal(EIO, "Cannot read {}; check the file, and that xz is installed.", quote(path.native()));
    return text;
}

std::optional<double> count_of(std::string_view value, std::string_view unit) {
    if (value == "<not counted>") return 0;
    double count = 0;
    if (std::from_chars(value.begin(), value.end(), count).ec != std::errc{} || !(count >= 0))
        return std::nullopt;
    return unit == "msec" ? count * 1e6 : count;
}

}  // namespace

Trace read_trace(const std::filesystem::path& path) {
    Trace trace{.name = path.filename()};
    std::istringstream lines(contents_of(path));
    std::string interval_time;
    for (std::string line; std::getline(lines, line);) {
        if (line.empty() || line.starts_with('#')) continue;
        std::array<std::string, 3> fields;
        std::istringstream row(line);
        for (std::string& field : fields) std::getline(row, field, ',');
        const auto& [time, value, unit] = fields;

        const auto count = count_of(value, unit);
        if (!count || time.empty()) {
            throw Refusal(EINVAL, "{} has the line {}; record it with 'perf stat -I 4 -x,'.",
                          quote(path.native()), quote(line));
        }
        if (std::exchange(interval_time, time) != time) trace.intervals.emplace_back();
        trace.intervals.back().push_back(*count);
    }

    const auto is_whole = [&](const auto& interval) { return interval.size() == trace.events(); };
    if (trace.intervals.empty() || !std::ranges::all_of(trace.intervals, is_whole)) {
        throw Refusal(EINVAL, "{} must have intervals, each with the same events; record it again.",
                      quote(path.native()));
    }
    return trace;
}

}  // namespace perfcore::bench

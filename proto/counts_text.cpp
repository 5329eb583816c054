#include "proto/counts_text.hpp"

#include <charconv>

#include <fmt/format.h>

#include "proto/json.hpp"

namespace perfcore::proto {
namespace {

constexpr std::size_t counts_per_part = 128;
constexpr std::size_t longest_word = 20;  // a 64-bit number, or a state's name

char* put(char* at, std::string_view text) { return std::ranges::copy(text, at).out; }
char* put(char* at, std::integral auto number) { return std::to_chars(at, at + longest_word, number).ptr; }
char* put(char* at, Nanoseconds time) { return put(at, time.count()); }
char* put(char* at, std::optional<std::uint64_t> number) {
    return number ? put(at, *number) : put(at, "null");
}

/// Appends string literals and words. This is the hottest code of a long read, and fmt is slower at it.
template <typename... Parts>
[[gnu::flatten]] void append(std::string& text, const Parts&... parts) {
    std::array<char, (std::max(sizeof(Parts), longest_word) + ...)> buffer;
    char* end = buffer.data();
    ((end = put(end, parts)), ...);
    text.append(buffer.data(), static_cast<std::size_t>(end - buffer.data()));
}

}  // namespace

CountsText::CountsText(std::size_t counts_to_come, WriteEarly write_early)
    : write_early_(std::move(write_early)) {
    constexpr std::size_t usual_bytes_each = 224;
    text_.reserve((std::min(counts_to_come, counts_per_part) + 1) * usual_bytes_each);
    text_ += R"({"counts":[)";
}

void CountsText::add(const Count& count) {
    if (write_early_ && counts_in_part_++ == counts_per_part) flush();
    text_ += '{';
    if (!count.flags.empty()) {
        text_ += R"("flags":[)";
        for (const std::string& flag : count.flags) text_.append(quoted(flag)) += ',';
        close_with(']', text_);
        text_ += ',';
    }
    append(text_, R"("handle":)", static_cast<std::uint64_t>(count.handle));
    if (const auto& part = count.interval) {
        append(text_, R"(,"interval":{"margin":)", part->margin, R"(,"scaled":)", part->scaled,
               R"(,"time_enabled":)", part->time_enabled, R"(,"time_running":)", part->time_running,
               R"(,"value":)", part->value, "}");
    }
    append(text_, R"(,"margin":)", count.margin);
    if (!count.reason.empty()) text_.append(R"(,"reason":)") += quoted(count.reason);
    append(text_, R"(,"scaled":)", count.scaled, R"(,"state":")", name_of(count.state),
           R"(","time_enabled":)", count.time_enabled, R"(,"time_running":)", count.time_running,
           R"(,"value":)", count.value, "},");
}

const std::string& CountsText::quoted(const std::string& text) {
    const auto [entry, is_new] = quoted_.try_emplace(text);
    if (is_new) entry->second = json_of(text);
    return entry->second;
}

void CountsText::flush() {
    write_early_(text_);
    text_.clear();
    counts_in_part_ = 1;
}

std::string CountsText::finish(const Counts& rest) && {
    close_with(']', text_);
    return std::move(text_) + fmt::format(R"(,"timestamp":{}}})", rest.timestamp.count());
}

std::string CountsText::finish(const Reading& rest) && {
    close_with(']', text_);
    return std::move(text_) + fmt::format(R"(,"missed":{},"subscription":{},"timestamp":{}}})", rest.missed,
                                          fmt::underlying(rest.subscription), rest.timestamp.count());
}

std::string CountsText::finish(const Sample& rest) && {
    close_with(']', text_);
    return std::move(text_) +
           fmt::format(R"(,"cpu":{},"handle":{},"last":{},"period":{},"pid":{},"timestamp":{}}})", rest.cpu,
                       fmt::underlying(rest.handle), rest.last, rest.period, rest.pid,
                       rest.timestamp.count());
}

}  // namespace perfcore::proto

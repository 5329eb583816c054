#include "proto/counts_text.hpp"

#include <fmt/compile.h>

#include "proto/json.hpp"

namespace perfcore::proto {
namespace {

std::string or_null(std::optional<std::uint64_t> number) { return number ? fmt::to_string(*number) : "null"; }

/// Formats on the stack first, so that the text grows once and not for each field.
template <typename Format, typename... Fields>
void append(std::string& text, const Format& format, const Fields&... fields) {
    fmt::memory_buffer buffer;
    fmt::format_to(fmt::appender(buffer), format, fields...);
    text.append(buffer.data(), buffer.size());
}

}  // namespace

CountsText::CountsText(std::size_t counts_to_come) {
    constexpr std::size_t usual_bytes_each = 224;
    text_.reserve((counts_to_come + 1) * usual_bytes_each);
    text_ += R"({"counts":[)";
}

void CountsText::add(const Count& count) {
    text_ += '{';
    if (!count.flags.empty()) {
        text_ += R"("flags":[)";
        for (const std::string& flag : count.flags) text_.append(quoted(flag)) += ',';
        end_list();
        text_ += ',';
    }
    append(text_, FMT_COMPILE(R"("handle":{})"), fmt::underlying(count.handle));
    if (const auto& part = count.interval) {
        append(
            text_,
            FMT_COMPILE(
                R"(,"interval":{{"margin":{},"scaled":{},"time_enabled":{},"time_running":{},"value":{}}})"),
            or_null(part->margin), or_null(part->scaled), part->time_enabled.count(),
            part->time_running.count(), part->value);
    }
    text_.append(R"(,"margin":)") += or_null(count.margin);
    if (!count.reason.empty()) text_.append(R"(,"reason":)") += quoted(count.reason);
    append(text_,
           FMT_COMPILE(R"(,"scaled":{},"state":"{}","time_enabled":{},"time_running":{},"value":{}}},)"),
           or_null(count.scaled), name_of(count.state), count.time_enabled.count(),
           count.time_running.count(), count.value);
}

const std::string& CountsText::quoted(const std::string& text) {
    if (last_quoted_ == nullptr || last_quoted_->first != text) {
        const auto [entry, is_new] = quoted_.try_emplace(text);
        if (is_new) entry->second = text_of(text);
        last_quoted_ = &*entry;
    }
    return last_quoted_->second;
}

void CountsText::flush(const std::function<void(std::string_view)>& write) {
    const std::size_t certain = text_.size() - 1;  // A last comma may have to go.
    write(std::string_view(text_).substr(0, certain));
    text_.erase(0, certain);
}

void CountsText::end_list() {
    if (text_.back() == ',') text_.pop_back();
    text_ += ']';
}

std::string CountsText::finish(const Counts& rest) && {
    end_list();
    return std::move(text_) + fmt::format(R"(,"timestamp":{}}})", rest.timestamp.count());
}

std::string CountsText::finish(const Reading& rest) && {
    end_list();
    return std::move(text_) + fmt::format(R"(,"missed":{},"subscription":{},"timestamp":{}}})", rest.missed,
                                          fmt::underlying(rest.subscription), rest.timestamp.count());
}

std::string CountsText::finish(const Sample& rest) && {
    end_list();
    return std::move(text_) +
           fmt::format(R"(,"cpu":{},"handle":{},"last":{},"period":{},"pid":{},"timestamp":{}}})", rest.cpu,
                       fmt::underlying(rest.handle), rest.last, rest.period, rest.pid,
                       rest.timestamp.count());
}

}  // namespace perfcore::proto

#include "proto/counts_text.hpp"

#include <nlohmann/json.hpp>

#include "proto/append.hpp"
#include "proto/json.hpp"

namespace perfcore::proto {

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
    append(text_, R"("handle":)", count.handle);
    if (const auto& part = count.interval) {
        append(text_, R"(,"interval":{"margin":)", part->margin, R"(,"scaled":)", part->scaled,
               R"(,"time_enabled":)", part->time_enabled, R"(,"time_running":)", part->time_running,
               R"(,"value":)", part->value, "}");
    }
    append(text_, R"(,"margin":)", count.margin);
    if (!count.reason.empty()) text_.append(R"(,"reason":)") += quoted(count.reason);
    append(text_, R"(,"scaled":)", count.scaled, R"(,"state":")", count.state, R"(","time_enabled":)",
           count.time_enabled, R"(,"time_running":)", count.time_running, R"(,"value":)", count.value, "},");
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
    append(text_, R"(,"timestamp":)", rest.timestamp, "}");
    return std::move(text_);
}

std::string CountsText::finish(const Reading& rest) && {
    end_list();
    append(text_, R"(,"missed":)", rest.missed, R"(,"subscription":)",
           static_cast<std::uint64_t>(rest.subscription), R"(,"timestamp":)", rest.timestamp, "}");
    return std::move(text_);
}

std::string CountsText::finish(const Sample& rest) && {
    end_list();
    append(text_, R"(,"cpu":)", rest.cpu, R"(,"handle":)", rest.handle, R"(,"last":)");
    text_ += rest.last ? "true" : "false";
    append(text_, R"(,"period":)", rest.period, R"(,"pid":)", rest.pid, R"(,"timestamp":)", rest.timestamp,
           "}");
    return std::move(text_);
}

}  // namespace perfcore::proto

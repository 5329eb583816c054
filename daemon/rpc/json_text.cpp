#include "daemon/rpc/json_text.hpp"

#include <algorithm>
#include <utility>

#include <nlohmann/json.hpp>

#include "base/text.hpp"

namespace perfcore::daemon {
namespace {

/// Finds the first position outside strings at which `is_wanted(byte, depth after it)`.
template <typename Predicate>
std::size_t find_structure(std::string_view text, Predicate is_wanted) {
    std::ptrdiff_t depth = 0;
    bool in_string = false;
    for (std::size_t i = 0; i < text.size(); ++i) {
        const char byte = text[i];
        if (byte == '"') {
            in_string = !in_string;
        } else if (in_string) {
            if (byte == '\\') ++i;
        } else {
            if (byte == '[' || byte == '{') ++depth;
            if (byte == ']' || byte == '}') --depth;
            if (is_wanted(byte, depth)) return i;
        }
    }
    return std::string_view::npos;
}

bool ends_item(char byte, std::ptrdiff_t depth) { return depth < 0 || (depth == 0 && byte == ','); }

// The parser would take it for the end of the line.
void refuse_nul(std::string_view text) {
    if (text.find('\0') == std::string_view::npos) return;
    throw RpcError(RpcCode::parse_error, EINVAL,
                   "That line is not JSON (it has a NUL byte); end each with a newline.");
}

/// For a request whose id has become a double, which may have lost digits.
Json digits_of_id(std::string_view request) {
    std::string_view digits;
    for (std::size_t start = request.find('{') + 1; start < request.size();) {
        const auto rest = request.substr(start);
        const auto member = rest.substr(0, find_structure(rest, ends_item));
        const std::size_t colon =
            find_structure(member, [](char byte, std::ptrdiff_t /*depth*/) { return byte == ':'; });
        if (colon == std::string_view::npos) break;
        if (Json::parse(member.substr(0, colon)) == "id") digits = trimmed(member.substr(colon + 1));
        start += member.size() + 1;
    }
    return Json::binary({digits.begin(), digits.end()});
}

}  // namespace

bool nests_deeper_than(std::size_t levels, std::string_view text) {
    const auto is_too_deep = [&](char /*byte*/, std::ptrdiff_t depth) {
        return std::cmp_greater(depth, levels);
    };
    const auto openings = std::ranges::count(text, '[') + std::ranges::count(text, '{');
    return std::cmp_greater(openings, levels) && find_structure(text, is_too_deep) != std::string_view::npos;
}

Json parse_json(std::string_view text) {
    try {
        refuse_nul(text);
        Json message = Json::parse(text);
        if (const auto id = message.find("id"); id != message.end() && id->is_number_float())
            *id = digits_of_id(text);
        return message;
    } catch (const Json::exception& error) {
        const std::string_view detail = error.what();
        throw RpcError(RpcCode::parse_error, EINVAL,
                       "That line is not JSON ({}); send one whole message a line.",
                       detail.substr(detail.find("] ") + 2, 200));
    }
}

std::optional<BatchText> BatchText::from(std::string_view line) {
    constexpr std::string_view byte_order_mark = "\xEF\xBB\xBF";
    const auto list = trimmed(line.substr(line.starts_with(byte_order_mark) ? byte_order_mark.size() : 0));
    if (!list.starts_with('[') || trimmed(list.substr(1)).starts_with(']')) return std::nullopt;
    refuse_nul(line);
    if (Json::accept(line)) return BatchText(list);
    parse_json(line);  // This throws, and says what is wrong.
    return std::nullopt;
}

std::string_view BatchText::next_request() {
    const auto rest = std::string_view(text_).substr(next_);
    const std::size_t end = find_structure(rest, ends_item);
    next_ += end + 1;
    return rest.substr(0, end);
}

}  // namespace perfcore::daemon

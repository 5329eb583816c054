#include "daemon/rpc/json_text.hpp"

#include <iterator>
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

/// Feeds the parser and runs the timers on the way, since the parser cannot be paused otherwise.
struct PacedCursor {
    using iterator_category = std::input_iterator_tag;
    using value_type = char;
    using difference_type = std::ptrdiff_t;
    using pointer = const char*;
    using reference = const char&;

    reference operator*() const { return *at; }
    bool operator==(const PacedCursor& other) const { return at == other.at; }
    PacedCursor& operator++() {
        constexpr std::size_t bytes_per_step = 8192;
        if (++passed % bytes_per_step == 0) (*keep_time)();
        ++at;
        return *this;
    }

    pointer at = nullptr;
    const KeepTime* keep_time = nullptr;
    std::size_t passed = 0;
};

}  // namespace

bool nests_deeper_than(std::size_t levels, std::string_view text) {
    const auto is_too_deep = [&](char /*byte*/, std::ptrdiff_t depth) {
        return std::cmp_greater(depth, levels);
    };
    return find_structure(text, is_too_deep) != std::string_view::npos;
}

Json parse_json(std::string_view text, const KeepTime& keep_time) {
    try {
        return Json::parse(PacedCursor{text.begin(), &keep_time}, PacedCursor{text.end()});
    } catch (const Json::exception& error) {
        const std::string_view detail = error.what();
        throw RpcError(RpcCode::parse_error, EINVAL,
                       "That line is not JSON ({}); send one whole message a line.",
                       detail.substr(detail.find("] ") + 2, 200));
    }
}

std::optional<BatchText> BatchText::from(std::string_view line, const KeepTime& keep_time) {
    constexpr std::string_view byte_order_mark = "\xEF\xBB\xBF";
    const auto list = trimmed(line.substr(line.starts_with(byte_order_mark) ? byte_order_mark.size() : 0));
    if (!list.starts_with('[') || trimmed(list.substr(1)).starts_with(']')) return std::nullopt;
    if (Json::accept(PacedCursor{line.begin(), &keep_time}, PacedCursor{line.end()})) return BatchText(list);
    parse_json(line, keep_time);  // This throws, and says what is wrong.
    return std::nullopt;
}

std::string_view BatchText::next_request() {
    const auto rest = std::string_view(text_).substr(next_);
    const std::size_t end = find_structure(
        rest, [](char byte, std::ptrdiff_t depth) { return depth < 0 || (depth == 0 && byte == ','); });
    next_ += end + 1;
    return rest.substr(0, end);
}

}  // namespace perfcore::daemon

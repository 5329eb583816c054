#include "daemon/plain_read.hpp"

#include <simdjson.h>

namespace perfcore::daemon {
namespace {

template <typename T>
bool take(simdjson::simdjson_result<simdjson::dom::element> json, T& value) {
    return json.get(value) == simdjson::SUCCESS;
}

bool is_text(simdjson::simdjson_result<simdjson::dom::element> json, std::string_view expected) {
    std::string_view text;
    return take(json, text) && text == expected;
}

}  // namespace

std::optional<PlainRead> PlainRead::from(std::string_view line) {
    // The parser cannot be paused for a tick, and keeps the memory of its longest line.
    constexpr std::size_t longest_line = 65'536;
    static thread_local simdjson::dom::parser parser;
    if (line.size() > longest_line) return std::nullopt;

    PlainRead read;
    simdjson::dom::object request;
    simdjson::dom::object params;
    simdjson::dom::array handles;
    if (!take(parser.parse(line.data(), line.size()), request) || !is_text(request["method"], "read") ||
        !is_text(request["jsonrpc"], "2.0") || !take(request["id"], read.id) ||
        !take(request["params"], params) || !take(params["handles"], handles)) {
        return std::nullopt;
    }

    // The sizes rule out unknown keys, and keys given twice.
    bool group = false;
    const bool has_group = take(params["group"], group);
    if (request.size() != 4 || params.size() != (has_group ? 2 : 1)) return std::nullopt;
    if (group) read.reach = Reach::group;

    read.handles.reserve(handles.size());
    for (const simdjson::dom::element handle : handles) {
        if (handle.get(read.handles.emplace_back()) != simdjson::SUCCESS) return std::nullopt;
    }
    return read;
}

}  // namespace perfcore::daemon

#include "daemon/rpc/plain_read.hpp"

#include <simdjson.h>

namespace perfcore::daemon {
namespace {

template <typename T>
bool take(simdjson::dom::object object, std::string_view key, T& value) {
    return object[key].get(value) == simdjson::SUCCESS;
}

bool has_text(simdjson::dom::object object, std::string_view key, std::string_view expected) {
    std::string_view text;
    return take(object, key, text) && text == expected;
}

}  // namespace

[[gnu::flatten]] std::optional<PlainRead> PlainRead::from(std::string_view line) {
    // A parser cannot be paused for a tick, and keeps the memory of its longest line.
    constexpr std::size_t longest_line = 512 << 10;  // room for all the handles that one read may have
    constexpr std::size_t longest_usual_line = 64 << 10;
    if (line.size() > longest_line) return std::nullopt;
    static thread_local simdjson::dom::parser lasting_parser;
    std::optional<simdjson::dom::parser> passing_parser;
    auto& parser = line.size() <= longest_usual_line ? lasting_parser : passing_parser.emplace();

    simdjson::dom::object request;
    if (parser.parse(line.data(), line.size()).get(request) != simdjson::SUCCESS) return std::nullopt;
    PlainRead read;
    simdjson::dom::object params;
    simdjson::dom::array handles;
    if (!has_text(request, "method", "read") || !has_text(request, "jsonrpc", "2.0") ||
        !take(request, "id", read.id) || !take(request, "params", params) ||
        !take(params, "handles", handles)) {
        return std::nullopt;
    }

    // The sizes rule out unknown keys, and keys given twice.
    bool group = false;
    if (request.size() != 4 || (params.size() != 1 && (params.size() != 2 || !take(params, "group", group))))
        return std::nullopt;
    if (group) read.reach = Reach::group;

    read.handles.resize(handles.size());
    for (auto next = read.handles.begin(); const simdjson::dom::element handle : handles) {
        if (handle.get(*next++) != simdjson::SUCCESS) return std::nullopt;
    }
    return read;
}

}  // namespace perfcore::daemon

#include "daemon/access/limits.hpp"

#include <algorithm>

#include <fmt/format.h>

namespace perfcore::daemon {
namespace {

constexpr std::int64_t mebibyte = 1 << 20;

}  // namespace

void Limits::read(const Setting& table) {
    constexpr std::int64_t most_things = 1 << 24;
    table.allow_only({"max_line_bytes", "max_nesting", "min_interval", "max_queued_bytes", "max_connections",
                      "max_events", "max_subscriptions", "max_subscribed_events", "max_pages",
                      "max_buffered_bytes"});
    max_line_bytes = table.integer_or("max_line_bytes", max_line_bytes, 1024, 16 * mebibyte);
    max_nesting = table.integer_or("max_nesting", max_nesting, 4, 256);  // A read in a batch has 4 levels.
    if (const Setting* interval = table.find("min_interval"))
        min_interval = interval->duration(std::chrono::milliseconds{1}, std::chrono::hours{1});
    read_queued_bytes(table);
    max_connections = table.integer_or("max_connections", max_connections, 1, most_things);
    max_events = table.integer_or("max_events", max_events, 1, most_things);
    max_subscriptions = table.integer_or("max_subscriptions", max_subscriptions, 1, most_things);
    max_subscribed_events = table.integer_or("max_subscribed_events", max_subscribed_events, 1, most_things);
    max_pages = table.integer_or("max_pages", max_pages, 0, most_pages_of_all_users);
    if (const Setting* bytes = table.find("max_buffered_bytes"))
        max_buffered_bytes = static_cast<std::size_t>(bytes->integer(mebibyte, 65'536 * mebibyte));
}

void Limits::read_queued_bytes(const Setting& table) {
    max_queued_bytes = table.integer_or("max_queued_bytes", max_queued_bytes, 4096, 1024 * mebibyte);
}

std::size_t Limits::buffered_bytes() const {
    return max_buffered_bytes.value_or(16 * std::max(max_queued_bytes, Limits{}.max_queued_bytes));
}

std::string format_bytes(std::size_t bytes) {
    return bytes % mebibyte == 0 ? fmt::format("{} MiB", bytes / mebibyte) : fmt::format("{} bytes", bytes);
}

}  // namespace perfcore::daemon

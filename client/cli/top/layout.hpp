#pragma once

// What `perfcore top` shows, as a pure function of what it knows.

#include <deque>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "client/cli/counting/row.hpp"
#include "client/cli/terminal/screen.hpp"

namespace perfcore::cli::top {

struct EventView {
    Row row;                                  ///< of the last interval
    std::deque<std::optional<double>> rates;  ///< for each interval, oldest first; none if not counted
    bool yielded = false;                     ///< it leaves its PMU's counters to others
};

struct MetricView {
    std::string name;
    std::string unit;
    std::size_t event = 0;  ///< the one whose row shows it
    metrics::Result result;
    std::set<std::string> flags;
    std::deque<std::optional<double>> values;  ///< for each interval, oldest first
    bool unconfirmed = false;
    bool yielded = false;
};

struct PmuView {
    proto::PmuStatus status;
    std::optional<double> writes_per_second;
};

struct CgroupView {
    std::vector<Row> rows;  ///< of the last interval, one for each column; none before the first
    Duration until{};       ///< when that ended
};

struct View {
    Duration interval{};
    std::vector<MetricView> metrics;
    std::vector<EventView> events;
    std::vector<std::string> cgroup_events;
    std::map<std::string, CgroupView> cgroups;  ///< by path
    std::string cgroups_left_out;
    std::vector<PmuView> pmus;
    std::vector<std::string> notes;
    std::string outage;  ///< why there is no daemon; then there is nothing else to show
};

struct Viewport {
    Size size;
    bool unicode = true;
    enum class Page { rates, holders, help } shown = Page::rates;
    std::size_t scroll = 0;
    bool terms = false;  ///< The metrics' events are shown too.

    /// The rows between the title and the key bar.
    std::size_t page() const { return size.rows > 2 ? size.rows - 2 : 0; }
};

struct Frame {
    Screen screen;
    std::size_t scroll = 0;  ///< the viewport's, or the furthest that there is
};

Frame lay_out(const View& view, const Viewport& viewport);

}  // namespace perfcore::cli::top

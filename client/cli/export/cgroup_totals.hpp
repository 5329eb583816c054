#pragma once

#include <map>
#include <optional>

#include "client/cli/counting/cgroup_feeds.hpp"
#include "client/cli/export/exported_totals.hpp"

namespace perfcore::cli::exporter {

/// The totals of each cgroup that is followed. Those of one that has gone stay for a window, so that a scrape
/// gets its last counts, unless their place is needed: there are never more than `most` of both kinds
/// together.
class CgroupTotals {
public:
    CgroupTotals(FollowOptions options, Duration interval, Duration window)
        : options_(std::move(options)), interval_(interval), window_(window) {}

    void connect(const std::string& socket, Choice choice);
    void disconnect();
    bool cpus_have_changed() { return feeds_ && feeds_->cpus_have_changed(); }
    void update(client::Client& client, std::span<const proto::PmuStatus> pmus);
    void write(Page& page) const;

    /// Each sentence is given once, and not for every cgroup.
    std::vector<std::string> take_news() { return std::exchange(news_, {}); }

private:
    struct Entry {
        ExportedTotals totals;
        std::optional<Time> ended_at;
    };

    void begin(const std::string& path, const Feed& feed);
    void tell(const std::string& sentence);

    FollowOptions options_;
    Duration interval_;
    Duration window_;
    Choice choice_;
    std::span<const proto::PmuStatus> pmus_;
    std::map<std::string, Entry> entries_;
    std::optional<CgroupFeeds> feeds_;
    std::set<std::string> told_;
    std::vector<std::string> news_;
};

}  // namespace perfcore::cli::exporter

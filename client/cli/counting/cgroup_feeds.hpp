#pragma once

// The same events in each cgroup that matches a pattern, as cgroups come and go. Each has a connection of its
// own, whose end closes all of its events at once.

#include <functional>
#include <map>
#include <memory>

#include "client/cli/counting/cgroup_pattern.hpp"
#include "client/cli/counting/feed.hpp"

namespace CLI {  // NOLINT(readability-identifier-naming): it is CLI11's
class App;
}

namespace perfcore::cli {

struct FollowOptions {
    /// Adds the options that fill this in.
    void add_to(CLI::App& app);

    std::optional<CgroupPattern> pattern;
    std::size_t most = 256;
};

class CgroupFeeds {
public:
    /// Each is given the cgroup's path.
    struct Listener {
        std::function<void(const std::string&, const Feed&)> began;
        std::function<void(const std::string&, Feed&, const proto::Reading&)> read;
        std::function<void(const std::string&)> ended;
    };

    CgroupFeeds(std::string socket, FollowOptions options, std::vector<Selected> selection, Duration interval,
                Listener listener)
        : socket_(std::move(socket)),
          options_(std::move(options)),
          selection_(std::move(selection)),
          interval_(interval),
          listener_(std::move(listener)) {}

    /// Passes on the readings that have come, and looks for new cgroups. Call it once in each interval. A
    /// cgroup that has gone ends after its last reading.
    void update(client::Client& client);
    bool cpus_have_changed() { return !feeds_.empty() && feeds_.begin()->second.feed->cpus_have_changed(); }

    std::size_t followed() const { return feeds_.size(); }
    /// How many match and are not counted, and why. Those that were there first keep their places.
    std::size_t left_out() const { return left_out_; }
    const std::string& why_left_out() const { return why_left_out_; }

private:
    struct Followed {
        std::uint64_t id = 0;
        std::unique_ptr<Feed> feed;
    };

    bool follow(const proto::Cgroup& cgroup);

    std::string socket_;
    FollowOptions options_;
    std::vector<Selected> selection_;
    Duration interval_;
    Listener listener_;
    std::map<std::string, Followed> feeds_;
    std::size_t left_out_ = 0;
    bool is_full_ = false;
    std::string why_left_out_;
};

}  // namespace perfcore::cli

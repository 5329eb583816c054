#pragma once

#include <map>
#include <optional>
#include <string>

#include "client/cli/top/defaults.hpp"
#include "client/cli/top/layout.hpp"
#include "client/cli/top/options.hpp"

namespace perfcore::cli::top {

/// Keeps a View up to date for as long as one connection lasts. Throws when that ends.
class Watch {
public:
    Watch(const std::string& socket, const TopOptions& options);
    Watch(const Watch&) = delete;
    Watch& operator=(const Watch&) = delete;

    const View& view() const { return view_; }
    /// Whether a new Watch is needed, for other CPUs.
    bool outdated() const { return outdated_; }
    int fd() { return feed_->client().fd(); }

    /// Takes in what is new. Call it by the time that it returns, and whenever `fd` is readable.
    Time update(Time now);

private:
    void follow_cgroups(const std::string& socket, const TopOptions& options,
                        std::vector<Selected> selection);
    void give_way(const proto::PmuStatus& pmu, Time now);
    void mark_yielded();
    void show(std::vector<proto::PmuStatus> pmus, Time now);
    void show(const proto::Reading& reading);

    View view_;
    std::optional<Feed> feed_;
    std::optional<CgroupFeeds> cgroups_;
    std::map<std::string, Courtesy> courtesies_;  ///< by PMU; only for default events
    bool outdated_ = false;
    Time next_status_{};
    Time shown_at_{};
};

}  // namespace perfcore::cli::top

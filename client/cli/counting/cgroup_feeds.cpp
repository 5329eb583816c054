#include "client/cli/counting/cgroup_feeds.hpp"

#include <algorithm>
#include <set>

#include "base/text.hpp"
#include "client/cli/common/arguments.hpp"

namespace perfcore::cli {

void FollowOptions::add_to(CLI::App& app) {
    const auto set_pattern = [this](const std::string& list) { pattern.emplace(list); };
    const auto set_most = [this](const std::string& text) {
        most = static_cast<std::size_t>(whole_number(text).value_or(0));
        if (most == 0)
            throw UsageError("{} is not a number of cgroups. Write it as in --max-cgroups 100.", quote(text));
    };
    auto* const cgroups = app.add_option_function<std::string>("-G,--for-each-cgroup", set_pattern,
                                                               "Count in each cgroup that matches")
                              ->type_name("LIST|REGEX")
                              ->take_last();
    app.add_option_function<std::string>("--max-cgroups", set_most,
                                         "Count at most this many; the default is 256")
        ->type_name("N")
        ->take_last()
        ->needs(cgroups);
}

void CgroupFeeds::update(client::Client& client) {
    const auto matching = options_.pattern->select(client.cgroups());
    std::set<std::uint64_t> ids;
    for (const proto::Cgroup& cgroup : matching) ids.insert(cgroup.id);

    const auto is_live = [](const proto::Count& count) {
        return count.state == proto::State::active || count.state == proto::State::inactive;
    };
    for (auto each = feeds_.begin(); each != feeds_.end();) {
        auto& [id, feed] = each->second;
        bool has_stopped = feed->sources().empty();
        while (const auto reading = feed->next_reading()) {
            listener_.read(each->first, *feed, *reading);
            has_stopped = std::ranges::none_of(reading->counts, is_live);
        }
        const bool has_ended = has_stopped && !ids.contains(id);
        if (has_ended) listener_.ended(each->first);
        each = has_ended ? feeds_.erase(each) : std::next(each);
    }

    left_out_ = 0;
    is_full_ = false;
    for (const proto::Cgroup& cgroup : matching) {
        if (!feeds_.contains(cgroup.path) && (is_full_ || !follow(cgroup))) ++left_out_;
    }
}

bool CgroupFeeds::follow(const proto::Cgroup& cgroup) {
    is_full_ = feeds_.size() >= options_.most;
    if (is_full_) {
        why_left_out_ = fmt::format("More than {} cgroups match. Narrow the pattern, or raise --max-cgroups.",
                                    options_.most);
        return false;
    }
    std::vector<Selected> selection;
    append_in_cgroup(selection, selection_, cgroup.path, true);
    try {
        auto feed =
            std::make_unique<Feed>(client::Client(socket_, Feed::patience), std::move(selection), interval_);
        feed->enable_all();
        listener_.began(cgroup.path, *feed);
        feeds_[cgroup.path] = {cgroup.id, std::move(feed)};
        return true;
    } catch (const client::Error& error) {
        is_full_ = error.code() == EMFILE || error.code() == ENOSPC;
        if (!is_full_ && error.code() != EACCES) throw;  // A cgroup may be granted for other PMUs alone.
        why_left_out_ = error.what();
        return false;
    }
}

}  // namespace perfcore::cli

#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "client/cli/counting/row.hpp"
#include "client/metrics/catalog.hpp"
#include "perfcore/client.hpp"

namespace perfcore::cli {

/// The terms of a metric follow each other in a selection, and their matches are on the same PMUs.
struct MetricTerm {
    std::shared_ptr<const metrics::Definition> definition;
    std::size_t index = 0;
    std::string incomplete;  ///< why a total over the matches would leave a PMU out
};

/// An event that the user asked for, and what it stands for on this machine.
struct Selected {
    Row row;  ///< with no numbers yet; any outcome but `counted` means that it is not opened
    std::vector<proto::Match> matches;
    std::optional<std::size_t> group;
    bool weak = false;
    bool user_only = false;  ///< counting in the kernel was refused
    std::optional<std::string>
        with_guests;  ///< the refusal that leaving out virtual machines may have caused
    std::vector<std::string> unmerged_labels;  ///< one for each match, if there are several
    std::optional<MetricTerm> term;
    std::size_t list = 0;  ///< which of the lists it is from
    std::string filter;
    std::vector<std::string> exclude;  ///< beyond its modifiers
    bool cgroup_may_go = false;        ///< Its cgroup was listed a moment ago, and not named by the user.

    bool wants_counters() const { return !row.tool && row.outcome == Outcome::counted; }
    bool is_uncore() const { return !matches.empty() && matches.front().uncore; }
    void give_up(Outcome outcome, std::string reason) {
        row.outcome = outcome;
        row.reason = std::move(reason);
    }
};

std::optional<ToolEvent> find_tool_event(std::string_view name);

/// Resolves the arguments of -e. Throws UsageError for an event that does not exist.
std::vector<Selected> select_events(client::Client& client, const std::vector<std::string>& lists);

/// Adds a group for each metric, or one unsupported event in the name of a metric that cannot be counted.
void append_metrics(std::vector<Selected>& selection, client::Client& client,
                    const std::vector<metrics::Metric>& wanted);

/// perf's default events; on an emulated machine, those that exist and two of each uncore PMU.
std::vector<Selected> select_default_events(client::Client& client, bool system_wide, bool emulated);

}  // namespace perfcore::cli

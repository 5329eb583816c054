#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "client/cli/counting/row.hpp"
#include "perfcore/client.hpp"
#include "proto/events/syntax.hpp"

namespace perfcore::cli {

/// A metric, which is shown beside one of its terms. Unless it is a total, their matches are on the same
/// PMUs.
struct ShownMetric {
    std::shared_ptr<const metrics::Definition> definition;
    std::vector<std::ptrdiff_t> terms;  ///< where each is in the selection, from the one that shows it
    std::string incomplete;             ///< why a total over the matches would leave a PMU out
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
    std::optional<ShownMetric> metric;
    bool serves_others = false;  ///< Its group goes on without it, since some metrics there may not need it.
    /// A metric's term that does not fit in its group goes on to the group's next part.
    std::size_t part_of_group = 0;
    /// By PMU, an event like the NMI watchdog's, for which its group is to leave a counter.
    std::map<std::string, std::string> watchdogs;
    /// The PMU on which it is one of Intel's `topdown-*` events, or the `slots` that must lead those.
    std::string topdown_pmu;
    bool is_slots = false;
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

/// One row for all the matches of an event.
Selected selected_from(const events::EventSyntax& event, std::vector<proto::Match> matches);

/// A number that no group of the selection has.
std::size_t unused_group(const std::vector<Selected>& selection);
/// Keeps the groups of `more` apart from those that are there.
void append_selection(std::vector<Selected>& selection, std::vector<Selected> more);

/// perf's default events; on an emulated machine, those that exist and two of each uncore PMU.
std::vector<Selected> select_default_events(client::Client& client, bool system_wide, bool emulated);

}  // namespace perfcore::cli

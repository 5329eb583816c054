#pragma once

// From Ice Lake on, Intel's `topdown-*` events are shares of one counter, `slots`. Linux opens them only in a
// group that `slots` leads, counts them in that leader's modes, and can run one such group at a time.

#include <vector>

#include "client/cli/counting/selection.hpp"

namespace perfcore::cli {

inline bool is_topdown(const proto::Match& match) { return match.event.starts_with(match.pmu + "/topdown-"); }

/// Marks those events and their leaders, and gives the ones that are in no group one between them.
void gather_topdown_events(std::vector<Selected>& selection, client::Client& client);

/// The leader for an event so marked.
std::string slots_for(const proto::Match& match);

}  // namespace perfcore::cli

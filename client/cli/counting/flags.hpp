#pragma once

// What the flags on a count mean, for every subcommand.

#include <string>
#include <string_view>

#include "perfcore/messages.hpp"

namespace perfcore::cli {

bool is_stale(const proto::Count& count);

/// A stale reading loses nothing: its time is held back with its counts. Any other flag may mean a loss.
bool may_have_lost_counts(const proto::Count& count);

/// What happened to a count with this flag, as a clause.
std::string_view cause_of(std::string_view flag);

/// The same as a sentence, which goes on to its `effect` if there is one.
std::string explain_flag(std::string_view flag, std::string_view effect);

}  // namespace perfcore::cli

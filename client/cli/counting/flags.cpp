#include "client/cli/counting/flags.hpp"

#include <algorithm>
#include <locale>

#include <fmt/format.h>

namespace perfcore::cli {

bool is_stale(const proto::Count& count) { return std::ranges::count(count.flags, "stale") != 0; }

bool may_have_lost_counts(const proto::Count& count) {
    return std::ranges::any_of(count.flags, [](const auto& flag) { return flag != "stale"; });
}

std::string_view cause_of(std::string_view flag) {
    if (flag == "stale") return "the write limit allowed no new reading";
    if (flag == "late_poll") return "its counter may have wrapped unseen";
    if (flag == "gap") return "counting was interrupted";
    return "the daemon distrusts it";
}

std::string explain_flag(std::string_view flag, std::string_view effect) {
    std::string cause(cause_of(flag));
    cause.front() = std::toupper(cause.front(), std::locale::classic());
    return effect.empty() ? cause + '.' : fmt::format("{}, so {}.", cause, effect);
}

}  // namespace perfcore::cli

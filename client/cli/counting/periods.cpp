#include "client/cli/counting/periods.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "client/cli/common/arguments.hpp"
#include "client/cli/counting/selection.hpp"
#include "proto/events/syntax.hpp"

namespace perfcore::cli {

std::chrono::milliseconds parse_period(std::string_view option, std::string_view text) {
    constexpr std::chrono::milliseconds shortest{100};
    constexpr std::chrono::milliseconds longest = std::chrono::days{1};
    const std::chrono::milliseconds period{whole_number(text).value_or(0)};
    if (period >= shortest && period <= longest) return period;
    throw UsageError("{} is not a whole number of milliseconds from {} to {}. Write it as in {} 1000.",
                     quote(text), shortest.count(), longest.count(), option);
}

void check_event_lists(const Arguments& lists) {
    for (const auto& list : lists) {
        for (const auto& group : blaming_usage([&] { return events::parse_event_list(list); })) {
            for (const events::EventSyntax& event : group.events) {
                if (find_tool_event(event.head))
                    throw UsageError("Only 'perfcore stat' has {}. Leave it out.", event.head);
            }
        }
    }
}

}  // namespace perfcore::cli

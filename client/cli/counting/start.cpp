#include "client/cli/counting/start.hpp"

#include <algorithm>

namespace perfcore::cli {

Duration longest_window(client::Client& client, const std::set<std::string>& pmus, Duration at_most) {
    Duration window{};
    for (const auto& pmu : client.status()) {
        if (!pmus.contains(pmu.name)) continue;
        for (const auto& instance : pmu.instances) {
            for (const auto& budget : instance.budget) {
                if (budget.per <= at_most) window = std::max(window, budget.per);
            }
        }
    }
    return window;
}

client::Events await_start(client::Client& client, client::Events leaders, const std::set<std::string>& pmus,
                           const std::function<bool(std::chrono::milliseconds)>& pause) {
    using namespace std::chrono_literals;
    try {
        leaders = client.pending(leaders);
    } catch (const client::Error& error) {
        if (error.code() != ENOSYS) throw;
        return {};  // An older daemon cannot say.
    }
    if (leaders.empty()) return leaders;

    const Time give_up = Time::clock::now() + (3 * longest_window(client, pmus, 10s));
    while (!leaders.empty() && Time::clock::now() < give_up && pause(1ms)) leaders = client.pending(leaders);
    return leaders;
}

}  // namespace perfcore::cli

#include <algorithm>

#include "tests/fuzz/local_daemon.hpp"
#include "tests/fuzz/targets.hpp"

namespace perfcore::fuzz {
namespace {

// A day of ticks is a fair request, and takes far too long here.
bool asks_for_long(const Json& request) {
    constexpr double longest_ns = 1e7;
    const Json::json_pointer ns("/params/ns");
    return request.contains(ns) && request.at(ns).is_number() && request.at(ns).get<double>() > longest_ns;
}

bool takes_long(std::string_view line) {
    const Json message = Json::parse(line, nullptr, false);
    return message.is_array() ? std::ranges::any_of(message.get_ref<const Json::array_t&>(), asks_for_long)
                              : asks_for_long(message);
}

}  // namespace

// The input is what one client sends. Each line arrives in two parts.
void requests(std::string_view input) {
    LocalDaemon daemon("generic", "daemon.max_sample_rate = 1000");
    {
        LocalClient client(daemon);
        while (!input.empty()) {
            const std::string_view line = input.substr(0, input.find('\n'));
            input.remove_prefix(std::min(input.size(), line.size() + 1));
            if (takes_long(line)) continue;
            client.send(line.substr(0, line.size() / 2));
            client.send(std::string(line.substr(line.size() / 2)) + '\n');
        }
        require(!client.call("hello").is_null(), "the connection lives on");
    }
    daemon.shut_down();
}

}  // namespace perfcore::fuzz

#pragma once

#include <map>

#include "tests/support/test_daemon.hpp"

namespace perfcore::testing {

using WriteList = std::vector<std::pair<std::uint64_t, std::uint64_t>>;
using Written = std::map<std::uint64_t, std::uint64_t>;

/// The register and the value of each write in a device's trace, in order.
inline WriteList traced_writes(Wire& wire, const std::string& pmu) {
    const auto number = [](const Json& text) { return std::stoull(text.get<std::string>(), nullptr, 16); };
    const Json trace = wire.call("registers", {{"pmu", pmu}})["trace"];
    WriteList writes;
    for (const Json& access : trace) {
        if (access["write"] == true) writes.emplace_back(number(access["register"]), number(access["value"]));
    }
    return writes;
}

inline Written last_writes(Wire& wire, const std::string& pmu) {
    Written last;
    for (const auto& [offset, value] : traced_writes(wire, pmu)) last[offset] = value;
    return last;
}

}  // namespace perfcore::testing

#pragma once

#include <fmt/format.h>

#include "tests/support/catch.hpp"
#include "tests/support/test_daemon.hpp"

namespace perfcore::testing {

/// A machine file with one CoreSight PMU. `model` is keys for an inline table, and `device` is lines.
inline std::string coresight_machine(const std::string& model, const std::string& device = "",
                                     bool junk = false) {
    return fmt::format(R"([emulator]
sockets = ["0-3"]
junk = {}
models.pmu = {{ type = "coresight", {} }}

[[device]]
driver = "coresight"
socket = 0
bus = {{ type = "emulator", model = "pmu" }}
{}
)",
                       junk, model, device);
}

/// A daemon on a machine with CoreSight PMUs, and a connection to it.
class CoresightRig : public Connected {
public:
    explicit CoresightRig(const std::string& machine = "grace") : Connected({machine}) {}

    std::uint64_t peek(const std::string& pmu, std::uint32_t offset) {
        return register_at(inspect(pmu), offset);
    }

    Json listing(const std::string& name) {
        const Json list = call("list");
        for (const Json& pmu : list["pmus"]) {
            if (pmu["name"] == name) return pmu;
        }
        return nullptr;
    }

    /// "EINVAL: the sentence"
    std::string refusal(const std::string& event, const Json& options = Json::object()) {
        std::string verdict = try_open(*this, event, options);
        REQUIRE(verdict != "ok");
        return verdict;
    }
};

}  // namespace perfcore::testing

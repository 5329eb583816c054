#pragma once

#include <fmt/format.h>

#include "tests/support/catch.hpp"
#include "tests/support/test_daemon.hpp"

namespace perfcore::testing {

using namespace std::chrono_literals;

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
class CoresightRig {
public:
    CoresightRig() : daemon_({.machine = "grace"}), wire(daemon_.connect()) {}
    explicit CoresightRig(const std::string& machine)
        : daemon_({.machine = files_.write("machine.toml", machine)}), wire(daemon_.connect()) {}

    std::uint64_t peek(const std::string& pmu, std::uint32_t offset) {
        return std::stoull(wire.inspect(pmu)["registers"].at(fmt::format("{:#x}", offset)).get<std::string>(),
                           nullptr, 16);
    }

    Json listing(const std::string& name) {
        const Json list = wire.call("list");
        for (const Json& pmu : list["pmus"]) {
            if (pmu["name"] == name) return pmu;
        }
        return nullptr;
    }

    /// "EINVAL: the sentence"
    std::string refusal(const std::string& event, Json options = Json::object()) {
        options["event"] = event;
        const Json error = wire.ask("open", options).at("error");
        return fmt::format("{}: {}", error["data"]["errno"].get<std::string>(),
                           error["message"].get<std::string>());
    }

private:
    Scratch files_;
    TestDaemon daemon_;

public:
    Wire wire;
};

}  // namespace perfcore::testing

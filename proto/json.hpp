#pragma once

// The JSON of the protocol's messages. Readers ignore unknown keys, and throw nlohmann::json::exception for a
// missing or mistyped one. A key whose value may be null, or is left out at its default, may be missing.

#include <nlohmann/json_fwd.hpp>

#include "perfcore/messages.hpp"

namespace perfcore::proto {

void to_json(nlohmann::json& json, const State& message);
void to_json(nlohmann::json& json, const Hello& message);
void to_json(nlohmann::json& json, const WriteLimit& message);
void to_json(nlohmann::json& json, const Policy& message);
void to_json(nlohmann::json& json, const NamedEvent& message);
void to_json(nlohmann::json& json, const Pmu& message);
void to_json(nlohmann::json& json, const Match& message);
void to_json(nlohmann::json& json, const OpenRequest& message);
void to_json(nlohmann::json& json, const IntervalCount& message);
void to_json(nlohmann::json& json, const Count& message);
void to_json(nlohmann::json& json, const Counts& message);
void to_json(nlohmann::json& json, const PmuStats& message);
void to_json(nlohmann::json& json, const Peer& message);
void to_json(nlohmann::json& json, const EventStatus& message);
void to_json(nlohmann::json& json, const BudgetStatus& message);
void to_json(nlohmann::json& json, const InstanceStatus& message);
void to_json(nlohmann::json& json, const PmuStatus& message);
void to_json(nlohmann::json& json, const Reading& message);
void to_json(nlohmann::json& json, const Sample& message);
void to_json(nlohmann::json& json, const Lost& message);

void from_json(const nlohmann::json& json, State& message);
void from_json(const nlohmann::json& json, Hello& message);
void from_json(const nlohmann::json& json, WriteLimit& message);
void from_json(const nlohmann::json& json, Policy& message);
void from_json(const nlohmann::json& json, NamedEvent& message);
void from_json(const nlohmann::json& json, Pmu& message);
void from_json(const nlohmann::json& json, Match& message);
void from_json(const nlohmann::json& json, OpenRequest& message);
void from_json(const nlohmann::json& json, IntervalCount& message);
void from_json(const nlohmann::json& json, Count& message);
void from_json(const nlohmann::json& json, Counts& message);
void from_json(const nlohmann::json& json, PmuStats& message);
void from_json(const nlohmann::json& json, Peer& message);
void from_json(const nlohmann::json& json, EventStatus& message);
void from_json(const nlohmann::json& json, BudgetStatus& message);
void from_json(const nlohmann::json& json, InstanceStatus& message);
void from_json(const nlohmann::json& json, PmuStatus& message);
void from_json(const nlohmann::json& json, Reading& message);
void from_json(const nlohmann::json& json, Sample& message);
void from_json(const nlohmann::json& json, Lost& message);

}  // namespace perfcore::proto

#pragma once

// The protocol's messages as JSON trees. A long list of counts is better written by counts_text.hpp.

#include <nlohmann/json_fwd.hpp>

#include "perfcore/messages.hpp"

namespace perfcore::proto {

/// On one line. Bytes that are not UTF-8, as in a message that quotes a client's, are replaced.
std::string text_of(const nlohmann::json& json);

void to_json(nlohmann::json& json, const Hello& message);
void to_json(nlohmann::json& json, const Pmu& message);
void to_json(nlohmann::json& json, const Match& message);
void to_json(nlohmann::json& json, const OpenRequest& message);
void to_json(nlohmann::json& json, const Count& message);
void to_json(nlohmann::json& json, const Counts& message);
void to_json(nlohmann::json& json, const PmuStats& message);
void to_json(nlohmann::json& json, const PmuStatus& message);
void to_json(nlohmann::json& json, const Finding& message);
void to_json(nlohmann::json& json, const Status& message);
void to_json(nlohmann::json& json, const Reading& message);
void to_json(nlohmann::json& json, const Sample& message);
void to_json(nlohmann::json& json, const Lost& message);

}  // namespace perfcore::proto

#pragma once

// The protocol's messages as JSON trees, for tests to build and compare. The product writes them as text.

#include "proto/json.hpp"

namespace perfcore::proto {

template <Message T>
void to_json(nlohmann::json& json, const T& message) {
    json = nlohmann::json::parse(json_of(message));
}

}  // namespace perfcore::proto

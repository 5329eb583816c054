#pragma once

// The daemon's PMUs, as the protocol describes them.

#include <map>
#include <string>
#include <vector>

#include "daemon/service.hpp"
#include "perfcore/messages.hpp"

namespace perfcore::daemon {

std::vector<proto::Pmu> list_pmus(Service& service);
std::vector<proto::Match> list_matches(Service& service, std::string_view event);
std::map<std::string, proto::PmuStats> list_stats(Service& service);
std::vector<proto::PmuStatus> list_status(Service& service);

}  // namespace perfcore::daemon

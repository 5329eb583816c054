#pragma once

// The daemon's PMUs, as the protocol describes them and as far as a session may see them.

#include <map>
#include <string>
#include <vector>

#include "daemon/session/session.hpp"
#include "perfcore/messages.hpp"

namespace perfcore::daemon {

std::vector<proto::Pmu> list_pmus(const Session& session);
std::vector<proto::Match> list_matches(const Session& session, std::string_view event);
std::map<std::string, proto::PmuStats> list_stats(const Session& session);
std::vector<proto::PmuStatus> list_status(const Session& session);

}  // namespace perfcore::daemon

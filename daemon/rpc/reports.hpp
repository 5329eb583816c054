#pragma once

// The daemon and its PMUs, as the protocol describes them and as far as a session may see them.

#include <functional>
#include <string>

#include "daemon/session/session.hpp"

namespace perfcore::daemon {

/// Takes the next part of a long result, so that it can be sent while the rest is being made.
using WriteEarly = std::function<void(std::string_view)>;

// Each returns the result of its method, less what went to `write_early`.
Steps<std::string> report_hello(const Session& session, const WriteEarly& write_early);
Steps<std::string> report_pmus(const Session& session, const WriteEarly& write_early);
Steps<std::string> report_matches(const Session& session, std::string event, const WriteEarly& write_early);
Steps<std::string> report_cpus(const Session& session, const WriteEarly& write_early);
Steps<std::string> report_machine(const Session& session, const WriteEarly& write_early);
Steps<std::string> report_cgroups(const Session& session, const WriteEarly& write_early);
Steps<std::string> report_stats(const Session& session, const WriteEarly& write_early);
Steps<std::string> report_status(const Session& session, const WriteEarly& write_early);

}  // namespace perfcore::daemon

#pragma once

#include <optional>

#include "client/cli/options.hpp"
#include "perfcore/client.hpp"

namespace perfcore::cli {

/// How the program is to end, once it has cleaned up.
struct Ending {
    int status = 0;
    std::optional<int> signal;  ///< to die of, so that the calling shell sees the interruption
};

Ending run_stat(client::Client client, const StatOptions& options);

/// Ends the process by a signal that it has been holding back.
void die_of(int signal);

}  // namespace perfcore::cli

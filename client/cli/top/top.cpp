#include "client/cli/top/top.hpp"

namespace perfcore::cli {

TopOptions parse_top(const Arguments& /*arguments*/) { return {}; }

Ending run(const DaemonOptions& /*where*/, const TopOptions& /*options*/) {
    throw Refusal(ENOSYS, "perfcore top is not built yet.");
}

}  // namespace perfcore::cli

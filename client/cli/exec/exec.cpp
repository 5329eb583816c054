#include "client/cli/exec/exec.hpp"

namespace perfcore::cli {

ExecOptions parse_exec(const Arguments& /*arguments*/) { return {}; }

Ending run(const DaemonOptions& /*where*/, const ExecOptions& /*options*/) {
    throw Refusal(ENOSYS, "perfcore exec is not built yet.");
}

}  // namespace perfcore::cli

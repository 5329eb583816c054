#include "client/cli/export/export.hpp"

namespace perfcore::cli {

ExportOptions parse_export(const Arguments& /*arguments*/) { return {}; }

Ending run(const DaemonOptions& /*where*/, const ExportOptions& /*options*/) {
    throw Refusal(ENOSYS, "perfcore export is not built yet.");
}

}  // namespace perfcore::cli

#include "backends/discovery/discovery.hpp"

#include "core/base/error.hpp"

namespace perfcore::discovery {

std::string report_this_machine() { throw Refusal(ENOSYS, "--discover is not built yet."); }

}  // namespace perfcore::discovery

#pragma once

#include <sys/resource.h>

namespace perfcore {

/// Lets this process have as many descriptors as its hard limit allows.
inline void raise_descriptor_limit() {
    rlimit limit{};
    if (::getrlimit(RLIMIT_NOFILE, &limit) != 0) return;
    limit.rlim_cur = limit.rlim_max;
    ::setrlimit(RLIMIT_NOFILE, &limit);
}

}  // namespace perfcore

#pragma once

// The one way to say that a test cannot run here. It warns a user and passes. CI has to run every test, so
// where the environment variable CI is set, the test fails.

#include <cstdlib>
#include <string>

#include <unistd.h>

#include "tests/support/catch.hpp"

namespace perfcore::testing {

constexpr bool is_sanitized = PERFCORE_SANITIZED;

/// Returns `present`. If that is false, the caller must leave out what needs it.
inline bool needs(bool present, const std::string& what) {
    if (present) return true;
    if (std::getenv("CI") != nullptr) FAIL("CI must run this test, which needs " << what);
    WARN("Not tested: this needs " << what);
    SUCCEED();
    return false;
}

}  // namespace perfcore::testing

/// Ends the test unless the condition holds.
#define NEEDS(condition, what) \
    if (!needs(static_cast<bool>(condition), what)) return;
#define NEEDS_ROOT() NEEDS(::geteuid() == 0, "root, to act as other users.")
#define NEEDS_KERNEL(daemon) NEEDS(kernel_counts(daemon), "a kernel that lets the daemon count.")

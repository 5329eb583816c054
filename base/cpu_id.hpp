#pragma once

// A CPU's model, as perf writes it: "GenuineIntel-6-8F-4", Arm's MIDR as "0x00000000410fd4f0", or POWER's PVR
// as "0x00800200".

#include <string>
#include <vector>

#include "base/settings.hpp"

namespace perfcore {

/// A pattern is an extended regular expression for the whole id, which may leave out an x86's stepping. Or it
/// is a MIDR, which also stands for its later revisions. Refuses a bad expression.
bool cpu_id_matches(const std::string& pattern, const std::string& id);

/// The CPUs that a file's events or metrics are for. The same code counts something else on other ones.
struct CpuFilter {
    /// From the keys `cpuid` and `except_cpuid`, which may be absent.
    static CpuFilter from(const Setting& file);

    bool admits(const std::string& id) const;

    std::vector<std::string> patterns;  ///< With none, it admits every CPU.
    std::vector<std::string> exceptions;
};

}  // namespace perfcore

#pragma once

// What keeps the daemon from a device's registers, each with its cause and remedy. The real buses and the
// emulator both speak through these, so that a rehearsed fault reads as the real one will. `path` names the
// way to the registers, such as "/dev/mem".

#include <optional>
#include <string>
#include <string_view>

#include "base/error.hpp"
#include "core/driver/probe.hpp"

namespace perfcore::bus {

/// `host_pmu` is the kernel's own PMU for the same registers, if it has one.
Refusal locked_down(std::string_view path, const std::optional<std::string>& host_pmu = std::nullopt);
Refusal missing_module(std::string_view path, std::string_view module);
/// `need` ends "it takes ...", as in "root, with CAP_SYS_RAWIO".
Refusal missing_privilege(int code, std::string_view path, std::string_view need);
/// An access raised SIGBUS.
Refusal revoked(std::string_view path);
Refusal removed(std::string_view path);

/// Refuses an access that is outside the window, unaligned, or a write to one that is only read.
void check_access(const Window& window, std::uint32_t offset, std::uint32_t bytes, bool writes);

}  // namespace perfcore::bus

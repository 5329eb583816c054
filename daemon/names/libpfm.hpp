#pragma once

#include <memory>
#include <optional>
#include <string_view>
#include <vector>

#include "proto/events/catalog.hpp"

namespace perfcore::daemon {

/// The names that libpfm4 has for this CPU's own events, or for those of the CPU in LIBPFM_FORCE_PMU.
///
/// To link the library would slow every start of a daemon and add 2.5 MiB to it, so it is loaded for as long
/// as this lives. If it is not installed, there are no names. Its state is global, so make one at a time.
class Libpfm {
public:
    Libpfm();
    Libpfm(const Libpfm&) = delete;
    Libpfm& operator=(const Libpfm&) = delete;
    ~Libpfm();

    /// For `event.umask` or `[pmu::]EVENT:UMASK:ATTRIBUTE=N`. Refuses with EINVAL an event that it knows and
    /// cannot encode like that.
    std::optional<events::Alias> find(std::string_view name) const;

    /// Each event with each of its unit masks, in perf's spelling.
    std::vector<events::Alias> aliases() const;

private:
    class Library;

    std::unique_ptr<Library> library_;
};

}  // namespace perfcore::daemon

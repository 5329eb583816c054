#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/cgroup.hpp"
#include "base/error.hpp"
#include "base/settings.hpp"
#include "daemon/access/peer.hpp"

namespace perfcore {
struct EventAttr;
struct PmuInfo;
}  // namespace perfcore

namespace perfcore::daemon {

/// What an event asks for beyond its PMU, or what an entry allows.
struct Rights {
    bool system_wide = false;
    bool kernel = false;
    bool tracepoints = false;
    bool pinned = false;
    bool exclusive = false;
    bool direct = false;
    std::optional<CgroupPath> cgroup;  ///< Only an event has this.
};

/// `leader` is the event itself if it has none.
Rights rights_needed(const PmuInfo& pmu, const EventAttr& event, const EventAttr& leader);
/// The same, for an event whose descriptor is to be given away.
Rights direct_rights_needed(const PmuInfo& pmu, const EventAttr& event, const EventAttr& leader);

/// The `[[access]]` entries. One entry must allow the whole of an event, so that rights which are granted
/// apart never add up to more.
class Grants {
public:
    void add(const Setting& table);

    /// Says why this peer may not even connect, if it may not.
    std::optional<Refusal> objection(const Peer& peer) const;
    /// Says why it may not have such an event, naming the keys that the nearest entry lacks.
    std::optional<Refusal> objection(const Peer& peer, const PmuInfo& pmu, const Rights& needed) const;
    /// Whether some entry lets it count this cgroup.
    bool covers(const Peer& peer, const CgroupPath& cgroup) const;
    /// Whether it may count anything at all there.
    bool covers(const Peer& peer, const PmuInfo& pmu) const;
    /// Whether it may have any direct descriptor.
    bool allows_direct(const Peer& peer) const;

private:
    struct Entry {
        bool names(const Peer& peer) const;
        bool matches(const PmuInfo& pmu) const;
        bool matches(CgroupPath cgroup) const;

        bool everyone = false;
        std::vector<unsigned> users;
        std::vector<unsigned> groups;
        std::vector<std::string> pmus;
        std::vector<CgroupPath> cgroups;  // They are globs.
        Rights rights;
    };

    std::vector<Entry> entries_;
};

}  // namespace perfcore::daemon

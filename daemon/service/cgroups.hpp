#pragma once

// The machine's cgroups, real or emulated, by their paths from the daemon's cgroup mount.
//
// A real one is held by a descriptor while it has events. Nothing reliably announces its removal, so that is
// looked for at each reading of its events, and once a second.

#include <filesystem>
#include <map>
#include <optional>
#include <vector>

#include "backends/host/cgroup_mounts.hpp"
#include "base/descriptor_table.hpp"
#include "base/steps.hpp"
#include "core/core.hpp"
#include "emulator/machine.hpp"
#include "perfcore/messages.hpp"

namespace perfcore::daemon {

class Cgroups {
public:
    struct Saved {
        std::uint64_t id = 0;
        std::string path;
        std::optional<SavedDescriptor> folder;
    };

    /// `emulated` is null on a real machine.
    Cgroups(Clock& clock, Core& core, const emulator::EmulatedMachine* emulated, std::filesystem::path proc);

    /// Null if there is none.
    Ref<const Cgroup> find(const CgroupPath& path);
    /// `top` and its descendants, with their paths from it, parents first. Names that are not UTF-8 are left
    /// out.
    Steps<std::vector<proto::Cgroup>> list(CgroupPath top);
    /// Ends its events if it has been removed. This must not be called within an operation of the core.
    void review(const Cgroup& cgroup);
    /// Lets go of it at once if the caller's is the last reference, and not at the next look.
    void release(const Ref<const Cgroup>& cgroup);
    /// The path from our mount for one that /proc shows, unless it is outside.
    std::optional<CgroupPath> from_proc(const std::string& path);

    static Saved save(const Cgroup& cgroup, LentDescriptors& lent);
    /// It may be one that has been removed.
    Ref<const Cgroup> restore(const Saved& saved, ReceivedDescriptors& received);

private:
    /// Refuses if there is none.
    const host::CgroupMount& mount();
    void review_all();

    Clock& clock_;
    Core& core_;
    const emulator::EmulatedMachine* emulated_;
    std::filesystem::path proc_;
    std::optional<host::CgroupMount> mount_;
    std::map<std::uint64_t, Ref<Cgroup>> held_;
    Timer review_;
};

}  // namespace perfcore::daemon

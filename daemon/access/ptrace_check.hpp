#pragma once

#include <filesystem>
#include <optional>

#include "base/descriptor_table.hpp"
#include "base/error.hpp"
#include "daemon/access/peer.hpp"
#include "daemon/access/task_facts.hpp"

namespace perfcore::daemon {

/// A client as the kernel would see it if it called perf_event_open itself: which task a pid means to it,
/// whether it may trace that task, and where its cgroup paths begin.
class PtraceCheck {
public:
    /// What was found of the process that connected.
    struct Facts {
        std::uint64_t birth = 0;
        std::size_t pid_level = 0;  ///< Its namespace is this many levels below the daemon's.
        std::uint64_t permitted_capabilities = 0;
        bool traces_own_namespace = false;
        bool knows_cgroup_root = true;
        std::optional<std::string> cgroup_root;
    };
    struct Saved {
        bool trusted = false;  ///< Less is looked up for a trusted client.
        Facts facts;
        std::optional<SavedDescriptor> pid_namespace;
        std::optional<SavedDescriptor> user_namespace;
    };

    /// Looks at the process behind `socket` at once, since the connection may outlive it. If that fails,
    /// every later question is refused with the cause.
    PtraceCheck(std::filesystem::path proc, Peer peer, int socket);

    /// Nothing if the client was not found.
    std::optional<Saved> save(LentDescriptors& lent) const;
    /// For one that was made with no socket: takes what an earlier daemon found, or else looks now.
    void restore(const std::optional<Saved>& saved, int socket, ReceivedDescriptors& received);

    /// The daemon's pid for the task that the client calls `pid`, or nothing if that takes a `search`.
    /// Refuses with ESRCH if there is none.
    std::optional<Pid> translate(Pid pid) const;
    /// The same by a walk of /proc, which is the only way before Linux 6.11. Any thread may call it.
    Pid search(Pid pid);
    /// Whether the client's `pid` is the daemon's `ours`.
    bool means(Pid pid, Pid ours) const;

    /// The root of the client's cgroup namespace as /proc shows it to us, or nothing if it is in ours.
    /// Refuses if that is not known.
    std::optional<std::string> cgroup_root() const;

    /// Refuses with EACCES unless the client could trace this task.
    void require_access(const TaskFacts& task) const;

private:
    void look_at_client(int socket);
    void look_at_cgroups(const FileDescriptor& folder);
    bool shares_pid_namespace(const TaskFacts& task) const;
    bool is_capable_in(std::optional<Namespace> space) const;
    bool is_own_program(const TaskFacts& task) const;

    std::filesystem::path proc_;
    Peer peer_;
    std::optional<Refusal> blindness_;

    Facts client_;
    std::optional<Namespace> pid_namespace_;
    std::optional<Namespace> user_namespace_;  // It is empty if it is the daemon's own.
    Pid last_found_{};
};

}  // namespace perfcore::daemon

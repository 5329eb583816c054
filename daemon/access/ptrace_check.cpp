#include "daemon/access/ptrace_check.hpp"

#include <algorithm>
#include <set>

#include <linux/capability.h>
#include <linux/nsfs.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include "backends/host/cgroup_mounts.hpp"
#include "base/pidfd.hpp"
#include "base/text_file.hpp"

namespace perfcore::daemon {
namespace {

// SO_PEERPIDFD of Linux 6.5 and NS_GET_PID_FROM_PIDNS of 6.11, which older headers lack.
constexpr int peer_pidfd_option = 77;
constexpr unsigned long pid_from_namespace_request = _IOR(NSIO, 0x6, int);

std::vector<Pid> pids_in(const std::filesystem::path& folder, int at = AT_FDCWD) {
    std::vector<Pid> pids;
    for (const std::string& name : list_folder(folder, at)) {
        if (const auto pid = number_in<int>(name)) pids.push_back(Pid{*pid});
    }
    std::ranges::sort(pids, std::greater{});  // The task to count is most often a new one.
    return pids;
}

[[noreturn]] void refuse_unknown_pid(Pid pid) {
    throw Refusal(ESRCH, "There is no task {} in your pid namespace; it may have exited.", pid);
}

}  // namespace

PtraceCheck::PtraceCheck(std::filesystem::path proc, Peer peer, int socket)
    : proc_(std::move(proc)), peer_(std::move(peer)) {
    try {
        look_at_client(socket);
    } catch (const Refusal& refusal) {
        blindness_ =
            Refusal(refusal.code(), "This connection cannot count tasks or cgroups. {}", refusal.what());
    }
}

std::optional<PtraceCheck::Saved> PtraceCheck::save(LentDescriptors& lent) const {
    const auto lend = [&](const std::optional<Namespace>& space) {
        return space ? std::optional(lent.add(space->fd())) : std::nullopt;
    };
    if (blindness_) return std::nullopt;
    return Saved{peer_.is_trusted(), client_, lend(pid_namespace_), lend(user_namespace_)};
}

void PtraceCheck::restore(const std::optional<Saved>& saved, int socket, ReceivedDescriptors& received) {
    if (!saved || saved->trusted != peer_.is_trusted()) {
        *this = PtraceCheck(proc_, peer_, socket);
        return;
    }
    const auto take = [&](std::optional<SavedDescriptor> space) {
        return space ? Namespace::adopt(received.take(*space).release()) : std::nullopt;
    };
    blindness_.reset();
    client_ = saved->facts;
    pid_namespace_ = take(saved->pid_namespace);
    user_namespace_ = take(saved->user_namespace);
}

void PtraceCheck::look_at_client(int socket) {
    if (socket == -1) throw Refusal(EACCES, "The daemon has not looked at its process.");
    if (peer_.pid == 0) {
        throw Refusal(
            EACCES, "Your process is outside the daemon's pid namespace; run the daemon in yours, or above.");
    }
    if (!is_our_procfs(proc_)) {
        // Only the perfcore that started this daemon is then known to number tasks as it does.
        if (peer_.is_trusted() && peer_.pid == ::getppid()) return;
        throw Refusal(EACCES,
                      "The daemon's /proc is that of another pid namespace; mount its own, as 'unshare "
                      "--mount-proc' does.");
    }
    int fd = -1;
    socklen_t size = sizeof fd;
    const bool is_old_kernel =
        ::getsockopt(socket, SOL_SOCKET, peer_pidfd_option, &fd, &size) != 0 && errno == ENOPROTOOPT;
    const FileDescriptor pidfd(fd);

    const auto client = TaskFacts::read(proc_, Pid{peer_.pid});
    if (client) {
        client_.birth = client->birth;
        look_at_cgroups(client->folder);
        client_.pid_level = client->pids.size() - 1;
        if (client_.pid_level > 0) pid_namespace_ = client->pid_namespace();
        if (!peer_.is_trusted()) user_namespace_ = client->foreign_user_namespace();
    }
    const bool is_the_peer =
        client && (is_old_kernel ? peer_.is_trusted() || std::ranges::count(client->uids, peer_.uid) > 0
                                 : pidfd && !has_exited(pidfd));
    if (!is_the_peer || (client_.pid_level > 0 && !pid_namespace_)) {
        throw Refusal(EACCES,
                      "The daemon did not find the process that made it; connect again from one that stays, "
                      "and let the daemon see it in /proc.");
    }

    // Since it connected it may have run a set-user-ID program, whose capabilities are not the client's.
    if (!client->has_only(peer_.uid, peer_.groups.front())) return;
    client_.permitted_capabilities = client->permitted_capabilities;
    client_.traces_own_namespace =
        user_namespace_ && (client->effective_capabilities >> CAP_SYS_PTRACE & 1) != 0;
}

// The kernel names a namespace's root only to those within it. But a container mounts its cgroups at that
// root, which after nsenter does not hold the client. Without such a mount the client's own cgroup has to do.
void PtraceCheck::look_at_cgroups(const FileDescriptor& folder) {
    struct stat ours{};
    struct stat theirs{};
    if (::stat((proc_ / "self/ns/cgroup").c_str(), &ours) != 0) return;  // The kernel has no such namespaces.
    client_.knows_cgroup_root = ::fstatat(folder.get(), "ns/cgroup", &theirs, 0) == 0;
    if (!client_.knows_cgroup_root || theirs.st_ino == ours.st_ino) return;

    const auto cgroups = host::TaskCgroups::read(folder);
    client_.knows_cgroup_root = cgroups.has_value();
    if (!cgroups) return;
    std::set<std::string, std::greater<>> roots;  // Each comes before its ancestors.
    for (const host::CgroupMount& mount : cgroups->mounts) roots.insert(mount.root);
    roots.erase("/");
    const auto holds_client = [&](const std::string& root) {
        return (cgroups->own + '/').starts_with(root + '/');
    };
    const auto deepest = std::ranges::find_if(roots, holds_client);
    client_.cgroup_root = deepest != roots.end() ? *deepest
                          : roots.size() == 1    ? *roots.begin()
                                                 : cgroups->own;
    client_.knows_cgroup_root =
        deepest != roots.end() || roots.size() == 1 || (roots.empty() && cgroups->own != "/");
}

std::optional<std::string> PtraceCheck::cgroup_root() const {
    if (blindness_) throw Refusal(*blindness_);
    if (client_.knows_cgroup_root) return client_.cgroup_root;
    throw Refusal(EACCES,
                  "The daemon cannot tell where your cgroup namespace begins. It needs CAP_SYS_PTRACE, and "
                  "you one cgroup mount at that root.");
}

std::optional<Pid> PtraceCheck::translate(Pid pid) const {
    if (blindness_) throw Refusal(*blindness_);
    if (!pid_namespace_) return pid;
    const int ours = ::ioctl(pid_namespace_->fd(), pid_from_namespace_request, static_cast<long>(pid));
    if (ours > 0) return Pid{ours};
    if (errno == ESRCH) refuse_unknown_pid(pid);
    return means(pid, last_found_) ? std::optional(last_found_) : std::nullopt;
}

Pid PtraceCheck::search(Pid pid) {
    for (const Pid process : pids_in(proc_)) {
        try {
            const auto facts = TaskFacts::read(proc_, process);
            if (!facts || !shares_pid_namespace(*facts)) continue;
            for (const Pid thread : pids_in("task", facts->folder.get())) {
                if (means(pid, thread)) return last_found_ = thread;
            }
        } catch (const Refusal& refusal) {
            if (refusal.code() == EMFILE) throw;  // Any other unreadable task is skipped.
        }
    }
    refuse_unknown_pid(pid);
}

bool PtraceCheck::means(Pid pid, Pid ours) const {
    if (!pid_namespace_) return pid == ours;
    const auto task = TaskFacts::read(proc_, ours);
    return task && shares_pid_namespace(*task) && Pid{task->pids[client_.pid_level]} == pid;
}

/// This is also true of a task in a namespace below the client's.
bool PtraceCheck::shares_pid_namespace(const TaskFacts& task) const {
    if (task.pids.size() <= client_.pid_level) return false;
    auto space = task.pid_namespace();
    for (std::size_t level = task.pids.size() - 1; space && level > client_.pid_level; --level)
        space = space->parent();
    return space && space == pid_namespace_;
}

// The rules of the kernel's ptrace_may_access and of its capability module. A socket tells only the client's
// effective ids, which any process may make its real ones.
void PtraceCheck::require_access(const TaskFacts& task) const {
    const auto refuse = [&](std::string_view why) {
        throw Refusal(EACCES, "User {} may count only tasks that it could trace, and task {} {}.", peer_.uid,
                      task.pids[std::min(client_.pid_level, task.pids.size() - 1)], why);
    };
    const bool has_same_ids = task.has_only(peer_.uid, peer_.groups.front());
    if (has_same_ids && is_own_program(task)) return;

    constexpr std::string_view not_yours =
        "runs with another user's or group's id; count one of your own, or run as root";
    std::optional<Namespace> space;
    try {
        space = task.foreign_user_namespace();
    } catch (const Refusal& refusal) {
        if (has_same_ids || refusal.code() != EACCES) throw;
        refuse(not_yours);
    }
    const bool shares_namespace = space == user_namespace_;
    if (!is_capable_in(std::move(space))) {
        if (!has_same_ids) refuse(not_yours);
        if (!shares_namespace) refuse("is in another user namespace; connect from within that one");
        if ((task.permitted_capabilities & ~client_.permitted_capabilities) != 0)
            refuse("has capabilities that you lack; run as root");
    }
    if (!task.dumpable) refuse("is not dumpable; have it call prctl(PR_SET_DUMPABLE, 1), or run as root");
}

/// A user has every capability in a namespace that it made from its own, and in all below that.
bool PtraceCheck::is_capable_in(std::optional<Namespace> space) const {
    bool made_the_last = false;
    while (space && space != user_namespace_) {
        auto parent = space->parent();
        if (!parent) return errno == EPERM && !user_namespace_ && made_the_last;  // It is the daemon's own.
        made_the_last = space->owner() == peer_.uid;
        space = std::move(parent);
    }
    return space && (made_the_last || client_.traces_own_namespace);
}

/// A process may always count itself. But one that has ever called exec may have done so since it connected,
/// and left the connection to a child.
bool PtraceCheck::is_own_program(const TaskFacts& task) const {
    if (task.process != Pid{peer_.pid}) return false;
    const auto process = TaskFacts::read(proc_, task.process);
    return process && process->birth == client_.birth && !process->execed;
}

}  // namespace perfcore::daemon

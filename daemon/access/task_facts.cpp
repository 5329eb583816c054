#include "daemon/access/task_facts.hpp"

#include <algorithm>
#include <iterator>
#include <sstream>

#include <linux/nsfs.h>
#include <sys/ioctl.h>
#include <sys/stat.h>

#include "backends/host/task_stat.hpp"
#include "base/error.hpp"
#include "base/text_file.hpp"

namespace perfcore::daemon {
namespace {

/// Call this after a failed call. The failure is no surprise if the task has gone.
std::nullopt_t gone_or_refuse(const char* what, const char* remedy) {
    const int code = errno;
    if (code == ENOENT || code == ESRCH) return std::nullopt;
    const bool exhausted = code == EMFILE || code == ENFILE;
    throw Refusal(
        exhausted ? EMFILE : EACCES, "The daemon cannot read a task's {} in /proc ({}); {}.", what,
        errno_text(code),
        exhausted ? "close some events or raise its limit (ulimit -n, or LimitNOFILE= in its unit)" : remedy);
}

constexpr const char* show_proc = "let it see other users' tasks there, with no hidepid or ProtectProc=";
constexpr const char* allow_ptrace = "to serve containers it needs CAP_SYS_PTRACE";

/// The numbers on one line of a status file, where the task's name cannot start a line.
template <typename Number>
std::vector<Number> status_numbers(std::string_view status, std::string_view key, int base = 10) {
    const auto start = status.find(fmt::format("\n{}:", key));
    if (start == std::string_view::npos) return {};
    status.remove_prefix(start + key.size() + 2);
    std::istringstream line(std::string(status.substr(0, status.find('\n'))));
    line >> (base == 16 ? std::hex : std::dec);
    return {std::istream_iterator<Number>(line), {}};
}

std::vector<std::string> words_in(const std::string& text) {
    std::istringstream stream(text);
    return {std::istream_iterator<std::string>(stream), {}};
}

}  // namespace

std::optional<Namespace> Namespace::adopt(int fd) {
    Namespace space;
    space.fd_ = FileDescriptor(fd);
    struct stat status{};
    if (fd < 0 || ::fstat(fd, &status) != 0) return std::nullopt;
    space.inode_ = status.st_ino;
    return space;
}

std::optional<Namespace> Namespace::of(const FileDescriptor& task_folder, const char* kind) {
    return adopt(::openat(task_folder.get(), fmt::format("ns/{}", kind).c_str(), O_RDONLY | O_CLOEXEC));
}

std::optional<Namespace> Namespace::parent() const { return adopt(::ioctl(fd(), NS_GET_PARENT)); }

std::optional<unsigned> Namespace::owner() const {
    uid_t uid = 0;
    return ::ioctl(fd(), NS_GET_OWNER_UID, &uid) == 0 ? std::optional(uid) : std::nullopt;
}

std::optional<TaskFacts> TaskFacts::read(const std::filesystem::path& proc, Pid pid) {
    FileDescriptor folder(
        ::open((proc / fmt::format("{}", pid)).c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
    if (!folder) return gone_or_refuse("folder", show_proc);
    const auto status = read_text("status", folder.get());
    struct stat file{};
    if (!status || ::fstatat(folder.get(), "status", &file, 0) != 0)
        return gone_or_refuse("status", show_proc);
    // This is read last, because an exit also changes the owner of the files.
    const auto numbers = read_text(host::TaskStat::file_of(pid), folder.get());
    if (!numbers) return gone_or_refuse("stat", show_proc);

    const auto life = host::TaskStat::parse(*numbers);
    const auto process = status_numbers<int>(*status, "Tgid");
    const auto permitted = status_numbers<std::uint64_t>(*status, "CapPrm", 16);
    const auto effective = status_numbers<std::uint64_t>(*status, "CapEff", 16);
    TaskFacts facts{.folder = std::move(folder),
                    .pids = status_numbers<int>(*status, "NSpid"),
                    .uids = status_numbers<unsigned>(*status, "Uid"),
                    .gids = status_numbers<unsigned>(*status, "Gid")};
    if (!life || process.empty() || permitted.empty() || effective.empty() || facts.uids.size() < 3 ||
        facts.gids.size() < 3) {
        throw Refusal(EACCES,
                      "The daemon cannot tell from /proc whose a task is; it may have too many groups.");
    }
    if (facts.pids.empty()) facts.pids = {format_as(pid)};  // The kernel has no pid namespaces.
    facts.uids.resize(3);
    facts.gids.resize(3);
    facts.process = Pid{process.front()};
    facts.birth = life->birth;
    facts.permitted_capabilities = permitted.front();
    facts.effective_capabilities = effective.front();
    facts.dumpable = file.st_uid == facts.uids[1];  // Otherwise root owns its files.
    facts.exiting = life->exiting;
    facts.execed = life->execed;
    return facts;
}

std::optional<Namespace> TaskFacts::pid_namespace() const {
    auto space = Namespace::of(folder, "pid");
    if (!space) return gone_or_refuse("pid namespace", allow_ptrace);
    return space;
}

std::optional<Namespace> TaskFacts::foreign_user_namespace() const {
    if (auto space = Namespace::of(folder, "user")) {
        // A namespace whose parent is hidden is ours, since one above ours would not have opened.
        const bool is_ours = !space->parent() && errno == EPERM;
        return is_ours ? std::nullopt : std::move(space);
    }
    // Only root can make another namespace that maps every user to itself.
    const int code = errno;
    const std::vector<std::string> everyone{"0", "0", "4294967295"};
    const auto map = read_text("uid_map", folder.get());
    const bool has_no_namespaces = !map && errno == ENOENT && read_text("comm", folder.get());
    if (has_no_namespaces || (map && words_in(*map) == everyone)) return std::nullopt;
    errno = code;
    gone_or_refuse("user namespace", allow_ptrace);
    throw Refusal(ESRCH, "The task has exited; choose one that is running.");
}

bool TaskFacts::has_only(unsigned uid, unsigned gid) const {
    return std::ranges::count(uids, uid) == std::ssize(uids) &&
           std::ranges::count(gids, gid) == std::ssize(gids);
}

}  // namespace perfcore::daemon

#include "client/cli/stat/workload.hpp"

#include <csignal>
#include <ctime>
#include <filesystem>

#include "base/pidfd.hpp"
#include "base/process.hpp"
#include "base/text.hpp"
#include "base/text_file.hpp"
#include "client/cli/common/command.hpp"
#include "client/cli/common/interrupts.hpp"

namespace perfcore::cli {
namespace {

[[noreturn]] void become_command(int channel, std::vector<std::string>& words) {
    // A shell starts background jobs with SIGINT ignored, and the command must not be deaf to one passed on.
    std::signal(SIGINT, SIG_DFL);

    const auto arguments = argument_vector(words);
    if (char go = 0; recv(channel, &go, 1, 0) == 1) {
        // Not sooner, or a Ctrl-C between two runs of -r would look like a failure to start.
        unblock_all_signals();
        execvp(arguments.front(), arguments.data());
        const int code = errno;
        send(channel, &code, sizeof code, MSG_NOSIGNAL);
    }
    _exit(exit_failure);
}

Duration duration_of(const timeval& time) {
    return std::chrono::seconds(time.tv_sec) + std::chrono::microseconds(time.tv_usec);
}

Duration cpu_time_of(pid_t process) {
    clockid_t clock{};
    timespec time{};
    if (clock_getcpuclockid(process, &clock) == 0) clock_gettime(clock, &time);
    return std::chrono::seconds(time.tv_sec) + Duration(time.tv_nsec);
}

}  // namespace

Command::Command(std::vector<std::string> words) : name_(words.front()) {
    auto [ours, theirs] = make_channel();
    pid_ = checked(fork(), "start the command");
    if (pid_ == 0) {
        ours = {};
        become_command(theirs.get(), words);
    }
    channel_ = std::move(ours);
    ended_ = watch_process(pid_);
}

Command::~Command() {
    if (!channel_) return;
    channel_ = {};
    reap(pid_);
}

void Command::release() {
    const char go = 1;
    checked(static_cast<int>(send(channel_.get(), &go, 1, MSG_NOSIGNAL)), "start the command");
    if (int code = 0; recv(channel_.get(), &code, sizeof code, MSG_WAITALL) == sizeof code) {
        throw Refusal(code, "Cannot run {}: {}.", quote(name_), errno_text(code));
    }
    channel_ = {};
    before_exec_ = cpu_time_of(pid_);
    running_ = true;
}

Command::Exit Command::collect() {
    rusage usage{};
    const int status = reap(pid_, &usage);
    running_ = false;
    const CpuTimes times{duration_of(usage.ru_utime), duration_of(usage.ru_stime)};
    return {status, times, times.user + times.system - before_exec_};
}

FileDescriptor watch_process(int pid) {
    FileDescriptor watch = open_pidfd(Pid{pid});
    if (watch) return watch;
    const int code = errno;
    if (code == ESRCH || code == EINVAL || code == ENOENT) {
        throw Refusal(ESRCH, "There is no process {}. Give -p the id of a running process, not of a thread.",
                      pid);
    }
    throw Refusal(code, "Cannot watch process {}: {}.", pid, errno_text(code));
}

std::vector<int> threads_of(const std::vector<int>& pids) {
    if (!is_our_procfs("/proc")) {
        throw Refusal(ESRCH,
                      "Cannot list the threads for -p, as /proc is that of another pid namespace. Mount this "
                      "one's, as 'unshare --mount-proc' does.");
    }
    std::vector<int> threads;
    for (const int pid : pids) {
        std::error_code error;
        for (const auto& entry :
             std::filesystem::directory_iterator(fmt::format("/proc/{}/task", pid), error)) {
            threads.push_back(std::stoi(entry.path().filename()));
        }
        if (error)
            throw Refusal(error.value(), "Cannot list the threads of process {}: {}.", pid, error.message());
    }
    return threads;
}

}  // namespace perfcore::cli

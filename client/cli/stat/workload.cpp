#include "client/cli/stat/workload.hpp"

#include <algorithm>
#include <csignal>
#include <ctime>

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
        sigprocmask(SIG_SETMASK, &callers_signal_mask(), nullptr);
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

std::vector<int> numbers_in(const std::string& folder) {
    std::vector<int> numbers;
    for (const std::string& name : list_folder(folder)) {
        if (const auto number = number_in<int>(name)) numbers.push_back(*number);
    }
    std::ranges::sort(numbers);
    return numbers;
}

}  // namespace

void require_our_procfs() {
    if (is_our_procfs("/proc")) return;
    throw Refusal(ESRCH,
                  "Cannot look up threads, as /proc is that of another pid namespace. Mount this one's, as "
                  "'unshare --mount-proc' does.");
}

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
        if (code == ENOENT && (name_ == "record" || name_ == "report"))
            throw UsageError("perf's 'stat {}' is not supported. Save the rows with -x or -j, and -o.",
                             name_);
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
        throw Refusal(ESRCH,
                      "There is no process {}. Give -p the id of a running process, and -t that of a thread.",
                      pid);
    }
    throw Refusal(code, "Cannot watch process {}: {}.", pid, errno_text(code));
}

std::vector<int> threads_of(const std::vector<int>& pids) {
    std::vector<int> threads;
    for (const int pid : pids) {
        const std::vector<int> own = numbers_in(fmt::format("/proc/{}/task", pid));
        if (own.empty())
            throw Refusal(ESRCH, "Cannot list the threads of process {}; it may have exited.", pid);
        threads.insert(threads.end(), own.begin(), own.end());
    }
    return threads;
}

std::vector<int> threads_of_all_processes() {
    std::vector<int> threads;
    for (const int pid : numbers_in("/proc"))
        std::ranges::copy(numbers_in(fmt::format("/proc/{}/task", pid)), std::back_inserter(threads));
    return threads;
}

bool is_running(int thread) {
    const std::string stat = read_text(fmt::format("/proc/{0}/task/{0}/stat", thread)).value_or(") X");
    const std::string_view state = std::string_view(stat).substr(stat.rfind(')') + 1, 2);
    return state != " Z" && state != " X";
}

std::string comm_of(int thread) {
    return read_text(fmt::format("/proc/{}/comm", thread)).value_or("unknown");
}

}  // namespace perfcore::cli

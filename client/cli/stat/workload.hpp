#pragma once

// The processes that decide how long `perfcore stat` counts.

#include <string>
#include <vector>

#include <sys/types.h>

#include "base/file_descriptor.hpp"
#include "client/cli/stat/report.hpp"

namespace perfcore::cli {

/// A command in a child process that waits just before its exec, so that events can be opened on it first.
/// If it is never released, it is never run.
class Command {
public:
    struct Exit {
        int wait_status = 0;
        CpuTimes times;
        Duration since_exec{};  ///< its CPU time, with that of the children that it waited for
    };

    explicit Command(std::vector<std::string> words);
    Command(const Command&) = delete;
    Command& operator=(const Command&) = delete;
    ~Command();

    pid_t pid() const { return pid_; }
    /// Readable once the command has ended.
    int fd() const { return ended_.get(); }
    bool running() const { return running_; }

    /// Returns after the exec, or refuses with the reason that it failed.
    void release();
    /// Once `fd` is readable.
    Exit collect();

private:
    std::string name_;
    pid_t pid_ = 0;
    FileDescriptor channel_;
    FileDescriptor ended_;
    Duration before_exec_{};
    bool running_ = false;
};

/// A file descriptor that is readable once the process has ended.
FileDescriptor watch_process(int pid);

/// The rest need this.
void require_our_procfs();
/// The threads that the processes have now.
std::vector<int> threads_of(const std::vector<int>& pids);
std::vector<int> threads_of_all_processes();
/// False also for a zombie.
bool is_running(int thread);
std::string comm_of(int thread);

}  // namespace perfcore::cli

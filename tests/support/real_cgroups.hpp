#pragma once

#include <filesystem>
#include <fstream>
#include <string>

#include <unistd.h>

#include <fmt/format.h>

#include "tests/support/needs.hpp"
#include "tests/support/process.hpp"

namespace perfcore::testing {

/// A cgroup of this machine's for one test, which is removed with its descendants. Paths below it start with
/// a slash.
class RealCgroups {
public:
    RealCgroups() {
        for (const std::string& line : lines_of(contents("/proc/self/mounts"))) {
            const Words fields = split(line, ' ');
            const bool is_v1 =
                fields.at(2) == "cgroup" && fields.at(3).find("perf_event") != std::string::npos;
            if (is_v1 || (fields[2] == "cgroup2" && mount_.empty())) mount_ = fields[1];
        }
        std::error_code refused;
        made_ = !mount_.empty() && std::filesystem::create_directory(folder(), refused);
    }
    RealCgroups(const RealCgroups&) = delete;
    RealCgroups& operator=(const RealCgroups&) = delete;
    ~RealCgroups() {
        if (made_) remove_tree(folder());
    }

    bool are_available() const { return needs(made_, "the right to make cgroups."); }
    const std::string& mount() const { return mount_; }
    std::string name(const std::string& below = "") const { return name_ + below; }
    std::string folder(const std::string& below = "") const { return mount_ + '/' + name(below); }

    void make(const std::string& below) const { std::filesystem::create_directories(folder(below)); }
    /// A task that has just exited can keep it busy for a moment.
    void remove(const std::string& below) const {
        wait_until([&] { return ::rmdir(folder(below).c_str()) == 0; }, "the cgroup to empty");
    }
    /// Moves the calling process.
    void enter(const std::string& below) const { std::ofstream(folder(below) + "/cgroup.procs") << 0; }
    /// A line of shell that runs `script` there.
    std::string running_in(const std::string& below, const std::string& script) const {
        return fmt::format("sh -c 'echo $$ >{}/cgroup.procs; {}'; ", folder(below), script);
    }

private:
    static void remove_tree(const std::filesystem::path& top) {
        std::error_code gone;
        for (const auto& entry : std::filesystem::directory_iterator(top, gone)) {
            if (entry.is_directory(gone)) remove_tree(entry);
        }
        ::rmdir(top.c_str());
    }

    std::string mount_;
    std::string name_ = fmt::format("perfcore-test-{}", ::getpid());
    bool made_ = false;
};

}  // namespace perfcore::testing

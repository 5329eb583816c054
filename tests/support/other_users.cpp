#include "tests/support/other_users.hpp"

#include <csignal>
#include <cstring>
#include <system_error>

#include <grp.h>
#include <linux/sched.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>

namespace perfcore::testing {
namespace {

void must(bool succeeded, const char* what) {
    if (!succeeded) throw std::system_error(errno, std::generic_category(), what);
}

int clone_process(int namespaces, int wanted_pid) {
    if (namespaces == 0 && wanted_pid == 0) return ::fork();
    clone_args arguments{.flags = static_cast<unsigned>(namespaces), .exit_signal = SIGCHLD};
    if (wanted_pid != 0) {
        arguments.set_tid = reinterpret_cast<std::uintptr_t>(&wanted_pid);
        arguments.set_tid_size = 1;
    }
    return static_cast<int>(::syscall(SYS_clone3, &arguments, sizeof arguments));
}

[[noreturn]] void obey(const std::vector<Puppet::Step>& steps, int strings) {
    char done = 1;
    try {
        for (const auto& step : steps) {
            if (::read(strings, &done, 1) != 1) break;
            step();
            ::prctl(PR_SET_PDEATHSIG, SIGKILL);  // which a change of user clears
            must(::write(strings, &done, 1) == 1, "write");
        }
        while (::read(strings, &done, 1) == 1) continue;
    } catch (const std::exception& error) {
        ::send(strings, error.what(), std::strlen(error.what()), 0);
    }
    ::_exit(0);
}

}  // namespace

void become(const User& user) {
    must(::setgroups(user.groups.size(), user.groups.data()) == 0 &&
             ::setresgid(user.gid, user.gid, user.gid) == 0 &&
             ::setresuid(user.uid, user.uid, user.uid) == 0 && ::prctl(PR_SET_DUMPABLE, 1) == 0,
         "changing user");
}

Puppet::Puppet(const std::vector<Step>& steps, int namespaces, int wanted_pid) {
    int ends[2];
    must(::socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) == 0, "socketpair");
    strings_ = FileDescriptor(ends[0]);
    pid_ = clone_process(namespaces, wanted_pid);
    if (pid_ == 0) {
        strings_ = {};
        obey(steps, ends[1]);
    }
    ::close(ends[1]);
    must(pid_ > 0, "clone");
    step();
}

void Puppet::step() {
    std::string answer(200, 1);
    must(::write(strings_.get(), answer.data(), 1) == 1, "write");
    const ssize_t size = ::read(strings_.get(), answer.data(), answer.size());
    if (size > 1) throw std::runtime_error(answer.substr(0, static_cast<std::size_t>(size)));
}

void Puppet::kill() {
    if (pid_ <= 0) return;
    ::kill(pid_, SIGKILL);
    ::waitpid(std::exchange(pid_, 0), nullptr, 0);
}

Plug::Plug(const TestDaemon& daemon)
    : path_(daemon.socket()), socket_(::socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0)) {
    using std::filesystem::perms;
    std::filesystem::permissions(daemon.folder().root(), perms::group_exec | perms::others_exec,
                                 std::filesystem::perm_options::add);
}

void Plug::connect() const { connect_socket(socket_, path_); }

UserClient::UserClient(const TestDaemon& daemon, const Puppet::Step& prepare, int namespaces)
    : plug_(daemon),
      process_({[&] {
                   prepare();
                   plug_.connect();
               }},
               namespaces),
      wire_(plug_.wire()) {}

}  // namespace perfcore::testing

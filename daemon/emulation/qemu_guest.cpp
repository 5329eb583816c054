#include "daemon/emulation/qemu_guest.hpp"

#include <csignal>

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/prctl.h>

#include <spdlog/spdlog.h>

#include "base/pidfd.hpp"
#include "base/process.hpp"
#include "base/text.hpp"
#include "emulator/qemu/firmware.hpp"

namespace perfcore::daemon {
namespace {

constexpr unsigned pci_slot = 0x18;  // far from those that QEMU fills by itself

FileDescriptor file_with(const std::string& content) {
    FileDescriptor file(checked(::memfd_create("acpi-table", MFD_CLOEXEC), "make a firmware table"));
    checked(static_cast<int>(::write(file.get(), content.data(), content.size())), "write a firmware table");
    return file;
}

[[noreturn]] void become_qemu(std::vector<std::string>& command, const std::vector<FileDescriptor>& passed,
                              const sigset_t& mask) {
    constexpr int no_such_command = 127;
    ::prctl(PR_SET_PDEATHSIG, SIGTERM);
    for (const int number : {SIGTERM, SIGINT, SIGHUP, SIGPIPE}) std::signal(number, SIG_DFL);
    ::sigprocmask(SIG_SETMASK, &mask, nullptr);
    for (const FileDescriptor& each : passed) ::fcntl(each.get(), F_SETFD, 0);
    ::execvp(command.front().c_str(), argument_vector(command).data());
    fmt::print(stderr, "perfcored: Cannot run {}: {}.\n", quote(command.front()), errno_text(errno));
    ::_exit(no_such_command);
}

// Until its exec the child has the daemon's handlers, which would swallow a signal that is meant to end it.
Pid start_qemu(std::vector<std::string>& command, const std::vector<FileDescriptor>& passed) {
    sigset_t all;
    sigset_t mask;
    ::sigfillset(&all);
    ::sigprocmask(SIG_BLOCK, &all, &mask);
    const pid_t pid = ::fork();
    if (pid == 0) become_qemu(command, passed, mask);
    ::sigprocmask(SIG_SETMASK, &mask, nullptr);
    return Pid{checked(pid, "start QEMU")};
}

}  // namespace

QemuGuest::QemuGuest(std::vector<std::string> command, std::vector<emulator::qemu::MappedDevice> devices,
                     Poller& poller, std::function<void()> on_end)
    : map_(std::move(devices)) {
    using emulator::qemu::ProxyDevice;
    for (const auto& each : map_.devices())
        spdlog::info("The guest has {} at {:#x}.", quote(each.device.at("bus").at("model").text()),
                     each.address);

    auto [ours, theirs] = make_channel();
    device_.emplace(std::move(ours), map_, [](const std::string& text) { spdlog::warn("{}", text); });
    command.insert(command.end(), {"-device", ProxyDevice::option(theirs.get(), pci_slot)});
    std::vector<FileDescriptor> passed;
    passed.push_back(std::move(theirs));
    for (const auto& table : emulator::qemu::firmware_tables(map_, pci_slot)) {
        const int fd = passed.emplace_back(file_with(table)).get();
        command.insert(command.end(), {"-acpitable", fmt::format("file=/proc/self/fd/{}", fd)});
    }

    pid_ = start_qemu(command, passed);
    pidfd_ = FileDescriptor(checked(open_pidfd(pid_).release(), "watch QEMU"));
    for_accesses_ = poller.watch(device_->fd(), [this] {
        if (!device_->serve()) for_accesses_.reset();
    });
    for_the_end_ = poller.watch(pidfd_.get(), [this, on_end = std::move(on_end)] {
        on_end();
        for_the_end_.reset();
    });
}

int QemuGuest::finish() {
    constexpr int killed = 128;
    if (status_) return *status_;
    for_accesses_.reset();
    ::kill(format_as(pid_), SIGTERM);
    device_.reset();  // or QEMU could wait for an answer for ever
    const int status = reap(format_as(pid_));
    return status_.emplace(WIFEXITED(status) ? WEXITSTATUS(status) : killed + WTERMSIG(status));
}

}  // namespace perfcore::daemon

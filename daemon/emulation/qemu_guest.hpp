#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/poller.hpp"
#include "emulator/qemu/proxy_device.hpp"

namespace perfcore::daemon {

/// A QEMU that this daemon has started, whose guest has the emulated machine's memory-mapped devices.
class QemuGuest {
public:
    /// Runs `command` with the options that add the devices. `on_end` is called from the loop when it ends.
    QemuGuest(std::vector<std::string> command, std::vector<emulator::qemu::MappedDevice> devices,
              Poller& poller, std::function<void()> on_end);
    QemuGuest(const QemuGuest&) = delete;
    QemuGuest& operator=(const QemuGuest&) = delete;
    ~QemuGuest() { finish(); }

    /// Ends QEMU if it is still running, and returns its exit status as a shell would.
    int finish();

private:
    emulator::qemu::AddressMap map_;
    std::optional<emulator::qemu::ProxyDevice> device_;
    Pid pid_{};
    FileDescriptor pidfd_;
    std::optional<int> status_;
    std::unique_ptr<Poller::Watch> for_accesses_;
    std::unique_ptr<Poller::Watch> for_the_end_;
};

}  // namespace perfcore::daemon

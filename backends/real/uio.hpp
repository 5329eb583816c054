#pragma once

#include <memory>
#include <optional>
#include <string>

#include "backends/real/config_space.hpp"
#include "base/clock.hpp"
#include "base/interrupt.hpp"
#include "base/poller.hpp"

namespace perfcore::real {

/// The node, such as "uio0", that a `device` key names: by itself, or by the address of its PCI function.
std::string uio_node_named(const Roots& roots, const Setting& device);

struct UioMap {
    std::uint64_t physical = 0;  ///< of its first page
    Range registers;             ///< from that page
};

UioMap uio_map(const Roots& roots, const std::string& node, unsigned map, const Setting& bus);

/// A UIO device's interrupt, which the kernel masks each time that it comes.
class UioInterrupt {
public:
    static bool exists(const FileDescriptor& node);

    /// `config` is given for uio_pci_generic, which leaves unmasking to the function's command register.
    UioInterrupt(DeviceFile door, FileDescriptor node, std::optional<ConfigFile> config, Clock& clock);

    void listen(Poller& poller);
    /// Why no more interrupts will come.
    const std::optional<Refusal>& failure() const { return failure_; }

    InterruptLine line;

private:
    void on_readable();
    void unmask();
    bool may_be_asserted() const;
    /// From the event loop, where a failure has no caller to go to.
    void run(void (UioInterrupt::*step)());

    DeviceFile door_;
    FileDescriptor node_;
    std::optional<ConfigFile> config_;
    Clock& clock_;
    Timer pause_;
    std::unique_ptr<Poller::Watch> watch_;
    std::optional<Refusal> failure_;
};

}  // namespace perfcore::real

#include "backends/real/uio.hpp"

#include <algorithm>
#include <cstdlib>

#include <linux/pci_regs.h>

#include "backends/bus/faults.hpp"
#include "base/text.hpp"
#include "base/text_file.hpp"

namespace perfcore::real {

std::string uio_node_named(const Roots& roots, const Setting& device) {
    if (device.text().find(':') != std::string::npos) {
        const PciFunction function = PciFunction::named(roots, device);
        if (const auto node = function.uio_node()) return *node;
        if (const auto holder = function.holder()) {
            device.reject_as_unmet(fmt::format("{} has no UIO node, since the kernel driver {} holds it; {}.",
                                               function.address(), quote(holder->driver),
                                               holder->remedies("use the bus type pci, with take = true")));
        }
        if (!std::filesystem::exists(roots.sysfs / "bus/pci/drivers/uio_pci_generic"))
            throw bus::missing_module("UIO node for " + function.address(), "uio_pci_generic");
        device.reject_as_unmet(
            fmt::format("{0} has no UIO node; write uio_pci_generic to {1}, and write {0} to {2}.",
                        function.address(), (function.folder() / "driver_override").native(),
                        (roots.sysfs / "bus/pci/drivers_probe").native()));
    }
    const auto folder = roots.sysfs / "class/uio";
    if (!std::filesystem::exists(folder)) throw bus::missing_module(folder.native(), "uio");
    if (std::ranges::count(list_folder(folder), device.text()) == 0) {
        device.reject_as_unmet(
            fmt::format("there is no UIO device {}; give a name from {}, or a PCI address.",
                        quote(device.text()), folder.native()));
    }
    return device.text();
}

UioMap uio_map(const Roots& roots, const std::string& node, unsigned map, const Setting& bus) {
    const auto maps = roots.sysfs / "class/uio" / node / "maps";
    const auto number = [&](const char* name) -> std::uint64_t {
        const auto text = read_text(maps / fmt::format("map{}", map) / name);
        if (!text) {
            bus.reject_as_unmet(
                fmt::format("{} has no map {}; see {}, whose numbers need not be those of the BARs.", node,
                            map, maps.native()));
        }
        return std::strtoull(text->c_str(), nullptr, 16);
    };
    return {.physical = number("addr"), .registers = {number("offset"), number("size") - 1}};
}

bool UioInterrupt::exists(const FileDescriptor& node) {
    std::uint32_t count = 0;
    return ::read(node.get(), &count, sizeof count) >= 0 || errno == EAGAIN;
}

UioInterrupt::UioInterrupt(DeviceFile door, FileDescriptor node, std::optional<ConfigFile> config,
                           Clock& clock)
    : door_(std::move(door)),
      node_(std::move(node)),
      config_(std::move(config)),
      clock_(clock),
      pause_(clock, [this] { run(&UioInterrupt::unmask); }) {}

void UioInterrupt::listen(Poller& poller) {
    unmask();
    watch_ = poller.watch(node_.get(), [this] { run(&UioInterrupt::on_readable); });
}

void UioInterrupt::run(void (UioInterrupt::*step)()) {
    try {
        (this->*step)();
    } catch (const Refusal& refusal) {
        failure_ = refusal;
        pause_.cancel();
        watch_.reset();
    }
}

void UioInterrupt::on_readable() {
    std::uint32_t count = 0;
    if (::read(node_.get(), &count, sizeof count) < 0) {
        if (errno == EAGAIN) return;
        throw bus::removed(door_.path.native());
    }
    if (may_be_asserted()) line.raise();

    // Under a write limit the driver acknowledges late, and until then the interrupt would come straight
    // back.
    if (may_be_asserted()) {
        pause_.arm(clock_.now() + std::chrono::milliseconds{1});
    } else {
        unmask();
    }
}

bool UioInterrupt::may_be_asserted() const {
    return !config_ || (config_->state().status & PCI_STATUS_INTERRUPT) != 0;
}

void UioInterrupt::unmask() {
    if (config_) {
        const std::uint16_t command = config_->state().command;
        if ((command & PCI_COMMAND_INTX_DISABLE) != 0)
            config_->write_command(static_cast<std::uint16_t>(command & ~PCI_COMMAND_INTX_DISABLE));
        return;
    }
    // ENOSYS is from a driver that never masks.
    const std::uint32_t on = 1;
    if (::write(node_.get(), &on, sizeof on) < 0 && errno != ENOSYS) throw door_.failure(errno, "unmask");
}

}  // namespace perfcore::real

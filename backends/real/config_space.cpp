#include "backends/real/config_space.hpp"

#include <endian.h>
#include <linux/pci_regs.h>
#include <sys/stat.h>

#include "backends/bus/faults.hpp"

namespace perfcore::real {
namespace {

constexpr std::uint32_t no_answer = 0xFFFF'FFFF;

}  // namespace

ConfigFile::ConfigFile(const PciFunction& function, bool read_only)
    : door_(function.door("config")), fd_(door_.open(read_only)) {}

std::uint64_t ConfigFile::size() const {
    struct stat status{};
    if (::fstat(fd_.get(), &status) != 0) throw door_.failure(errno, "measure");
    return static_cast<std::uint64_t>(status.st_size);
}

std::uint32_t ConfigFile::read(std::uint32_t offset) const {
    std::uint32_t word = 0;
    const ssize_t length = ::pread(fd_.get(), &word, sizeof word, offset);
    if (length < 0) throw door_.failure(errno, "read");
    if (length != sizeof word)
        throw bus::missing_privilege(EPERM, door_.path.native(), "CAP_SYS_ADMIN to read past byte 63");
    return le32toh(word);
}

void ConfigFile::write(std::uint32_t offset, std::uint32_t value) const { write_bytes(offset, value, 4); }

// Alone, since a write to the status register beside it would clear error bits.
void ConfigFile::write_command(std::uint16_t command) const { write_bytes(PCI_COMMAND, command, 2); }

void ConfigFile::write_bytes(std::uint32_t offset, std::uint32_t value, std::size_t bytes) const {
    const std::uint32_t word = htole32(value);
    if (::pwrite(fd_.get(), &word, bytes, offset) < 0) throw door_.failure(errno, "write");
}

// The vendor id would not do: a virtual function's is always all ones.
ConfigFile::CommandAndStatus ConfigFile::state() const {
    const std::uint32_t both = read(PCI_COMMAND);
    if (both == no_answer) throw bus::removed(door_.path.native());
    return {.command = static_cast<std::uint16_t>(both), .status = static_cast<std::uint16_t>(both >> 16)};
}

void ConfigFile::confirm_decoding() const {
    if ((state().command & PCI_COMMAND_MEMORY) != 0) return;
    const bool is_virtual_function = read(PCI_VENDOR_ID) == no_answer;  // whose parent has the switch
    if (is_virtual_function) return;
    throw Refusal(ENXIO, "The device has memory decoding off; write 1 to {} and restart perfcored.",
                  (door_.path.parent_path() / "enable").native());
}

ConfigWindow::ConfigWindow(ConfigFile file, const Window& window) : file_(std::move(file)), window_(window) {
    // What the kernel would refuse at the first event is refused at the start.
    if (!window.read_only && is_locked_down(file_.door().roots)) throw file_.door().locked_down();
    if (window.bytes > PCI_STD_HEADER_SIZEOF) file_.read(PCI_STD_HEADER_SIZEOF);
}

std::uint32_t ConfigWindow::read(bus::Reg32 reg) {
    bus::check_access(window_, reg.offset, 4, false);
    if (removal_) throw Refusal(*removal_);
    try {
        const std::uint32_t word = file_.read(reg.offset);
        if (word == 0 || word == no_answer) file_.state();
        return word;
    } catch (const Refusal& refusal) {
        if (refusal.code() == ENODEV) removal_ = refusal;
        throw;
    }
}

void ConfigWindow::write(bus::Reg32 reg, std::uint32_t value) {
    bus::check_access(window_, reg.offset, 4, true);
    if (removal_) throw Refusal(*removal_);
    file_.write(reg.offset, value);
}

void ConfigWindow::refuse_wide(bus::Reg64 reg) {
    throw Refusal(EIO,
                  "PCI configuration space has no 64-bit access for the register at {:#x}; reach it as two "
                  "halves, or through a BAR.",
                  reg.offset);
}

}  // namespace perfcore::real

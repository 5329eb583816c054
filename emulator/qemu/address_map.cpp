#include "emulator/qemu/address_map.hpp"

#include <algorithm>

#include "base/error.hpp"

namespace perfcore::emulator::qemu {
namespace {

template <typename Register>
std::uint64_t read_or_write(bus::Mmio& registers, Register reg, std::optional<std::uint64_t> value) {
    if (!value) return registers.read(reg);
    registers.write(reg, static_cast<decltype(registers.read(reg))>(*value));
    return 0;
}

}  // namespace

AddressMap::AddressMap(std::vector<MappedDevice> devices) : devices_(std::move(devices)) {
    if (devices_.empty()) {
        throw Refusal(
            EINVAL,
            "This machine has no memory-mapped device that all CPUs share, and a guest can reach no "
            "other kind; choose one such as thunderx2 or grace.");
    }
    std::uint32_t used = 0;
    for (MappedDevice& each : devices_) {
        const std::uint32_t pages = ((each.bytes - 1) / page_bytes) + 1;
        if (pages > (bytes - used) / page_bytes)
            each.device.reject(fmt::format("a guest has only {} KiB for all devices.", bytes >> 10));
        each.address = first_address + used;
        each.bytes = pages * page_bytes;
        used += each.bytes;
    }
}

std::uint64_t AddressMap::access(std::uint64_t address, unsigned width,
                                 std::optional<std::uint64_t> value) const {
    const auto found = std::ranges::find_if(
        devices_, [&](const MappedDevice& each) { return address - each.address < each.bytes; });
    if (found == devices_.end()) throw Refusal(EIO, "No emulated device is there.");

    const auto offset = static_cast<std::uint32_t>(address - found->address);
    if (width == 4) return read_or_write(*found->registers, bus::Reg32{offset}, value);
    if (width == 8) return read_or_write(*found->registers, bus::Reg64{offset}, value);
    found->model->fault(fmt::format("{}-bit {}", 8 * width, value ? "write" : "read").c_str(), offset);
}

}  // namespace perfcore::emulator::qemu

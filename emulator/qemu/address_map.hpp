#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "base/settings.hpp"
#include "emulator/model.hpp"

namespace perfcore::emulator::qemu {

/// A memory-mapped model, with the `[[device]]` that says what it is.
struct MappedDevice {
    Setting device;
    Model* model = nullptr;
    std::shared_ptr<bus::Mmio> registers;
    std::uint32_t bytes = 0;
    std::uint32_t address = 0;  ///< in the guest, once it is in an AddressMap
};

/// Where a guest finds the models, and what it gets when it reaches for them.
class AddressMap {
public:
    /// On QEMU's x86 machines this range is neither RAM nor a device, and no firmware or kernel hands it out.
    static constexpr std::uint32_t first_address = 0xFEF0'0000;
    static constexpr std::uint32_t bytes = 0x8'0000;
    static constexpr std::uint32_t page_bytes = 0x1000;

    /// Gives each device whole pages, in order. Refuses if there is none, or no room.
    explicit AddressMap(std::vector<MappedDevice> devices);

    const std::vector<MappedDevice>& devices() const { return devices_; }

    /// Reads, or writes `value`, with a `width` in bytes. Refuses what the model or its outage does.
    std::uint64_t access(std::uint64_t address, unsigned width, std::optional<std::uint64_t> value) const;

private:
    std::vector<MappedDevice> devices_;
};

}  // namespace perfcore::emulator::qemu

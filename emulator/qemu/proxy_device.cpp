#include "emulator/qemu/proxy_device.hpp"

#include <array>

#include <sys/socket.h>

#include "base/error.hpp"

namespace perfcore::emulator::qemu {
namespace {

// Messages are QEMU's own structures, in this machine's byte order and alignment.
enum class Command : std::int32_t {
    memory_map,
    answer,
    config_write,
    config_read,
    bar_write,
    bar_read,
    interrupt_descriptors,
    reset,
};

struct Header {
    Command command{};
    std::uint32_t padding = 0;
    std::uint64_t body_bytes = 0;
};

union Body {
    std::array<std::byte, 256> any{};
    struct {
        std::uint32_t offset;
        std::uint32_t value;
    } config;
    struct {
        std::uint64_t address;
        std::uint64_t value;
        std::uint32_t width;
    } bar;
};

struct Answer {
    Header header{.command = Command::answer, .body_bytes = sizeof(std::uint64_t)};
    std::uint64_t value = 0;
};

constexpr std::uint32_t ids_register = 0x00;
constexpr std::uint32_t bar_register = 0x10;

// Descriptors that come with a message are not asked for, so the kernel closes them.
bool receive(int socket, void* into, std::size_t bytes) {
    return bytes == 0 || ::recv(socket, into, bytes, MSG_WAITALL) == static_cast<ssize_t>(bytes);
}

}  // namespace

std::string ProxyDevice::option(int fd, unsigned slot) {
    return fmt::format("x-pci-proxy-dev,id=perfcored,fd={},addr={:#x}", fd, slot);
}

bool ProxyDevice::serve() {
    Header header;
    Body body;
    if (!receive(fd(), &header, sizeof header)) return false;
    if (header.command > Command::reset || header.body_bytes > sizeof body) {
        complain_(fmt::format("QEMU sent the unknown command {} with {} bytes; try QEMU 7.2.",
                              static_cast<int>(header.command), header.body_bytes));
        ::shutdown(fd(), SHUT_RDWR);
        return false;
    }
    if (!receive(fd(), &body, header.body_bytes)) return false;

    Answer answer;
    switch (header.command) {
        case Command::config_write:
            if (body.config.offset == bar_register) bar_ = body.config.value & ~(AddressMap::bytes - 1);
            break;
        case Command::config_read:
            if (body.config.offset == ids_register) answer.value = 0xFFFF'FFFF;  // as from an empty slot
            if (body.config.offset == bar_register) answer.value = bar_;
            break;
        case Command::bar_write: access_bar(body.bar.address, body.bar.width, body.bar.value); break;
        case Command::bar_read: answer.value = access_bar(body.bar.address, body.bar.width, {}); break;
        case Command::reset: break;
        default: return true;
    }
    return ::send(fd(), &answer, sizeof answer, MSG_NOSIGNAL) == sizeof answer;
}

std::uint64_t ProxyDevice::access_bar(std::uint64_t address, unsigned width,
                                      std::optional<std::uint64_t> value) const {
    try {
        return map_.access(address, width, value);
    } catch (const Refusal& refusal) {
        complain_(fmt::format("The guest's {} at {:#x} failed. {}", value ? "write" : "read", address,
                              refusal.what()));
        return low_bits(8 * width);
    }
}

}  // namespace perfcore::emulator::qemu

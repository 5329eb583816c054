#pragma once

#include <cstdint>
#include <functional>
#include <string>

#include "base/file_descriptor.hpp"
#include "emulator/qemu/address_map.hpp"

namespace perfcore::emulator::qemu {

/// The far end of QEMU's `x-pci-proxy-dev`: a PCI function whose one BAR holds an AddressMap. The protocol is
/// private to QEMU, and all that we know of it is in this class.
class ProxyDevice {
public:
    using Complaint = std::function<void(const std::string&)>;

    /// `complain` is told of each access that is refused. As on a PCI bus, such a read gives all ones.
    ProxyDevice(FileDescriptor socket, const AddressMap& map, Complaint complain)
        : socket_(std::move(socket)), map_(map), complain_(std::move(complain)) {}

    /// The argument of QEMU's `-device`, given the other end of the socket.
    static std::string option(int fd, unsigned slot);

    int fd() const { return socket_.get(); }
    /// Serves one message, which must have begun to arrive. False once QEMU has hung up.
    bool serve();

private:
    std::uint64_t access_bar(std::uint64_t address, unsigned width, std::optional<std::uint64_t> value) const;

    FileDescriptor socket_;
    const AddressMap& map_;
    Complaint complain_;
    std::uint32_t bar_ = 0;
};

}  // namespace perfcore::emulator::qemu

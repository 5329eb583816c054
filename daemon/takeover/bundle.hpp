#pragma once

// A bundle is one descriptor that carries a text and any number of other descriptors. It is a socket, in
// whose queue they wait, so it is as easy to leave with systemd as to pass to a successor. They stay open
// for as long as it does, and it can be unpacked once.

#include <array>
#include <span>
#include <string>

#include "base/descriptor_table.hpp"

namespace perfcore::daemon {

struct Unpacked {
    std::string text;
    ReceivedDescriptors descriptors;
};

/// Both refuse if a limit of this process is in the way.
FileDescriptor pack_bundle(std::string_view text, std::span<const int> descriptors);
Unpacked unpack_bundle(FileDescriptor bundle);
/// Closes the descriptors that nobody has unpacked yet, whoever else has the bundle.
void empty_bundle(const FileDescriptor& bundle);

/// Two connected sockets that keep messages apart.
std::array<FileDescriptor, 2> make_packet_pair();

}  // namespace perfcore::daemon

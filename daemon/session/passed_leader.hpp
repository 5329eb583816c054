#pragma once

#include <cstdint>

#include "base/file_descriptor.hpp"
#include "daemon/service/service.hpp"

namespace perfcore::daemon {

/// The descriptor of a group's leader, which a client sends with an `open_direct` for a member. It is held
/// only until that request.
class PassedLeader {
public:
    PassedLeader(Service& service, const Peer& peer, Account& account)
        : service_(service), peer_(peer), account_(account) {}

    /// Whether a descriptor may be taken from the socket. If not, the kernel must be left to drop it.
    bool is_welcome() const;
    /// Takes any file, in place of the one before.
    void receive(FileDescriptor passed);
    /// Refuses with EBADF unless the last one is the event with this id.
    FileDescriptor take(std::uint64_t id);
    /// For one that no request has taken.
    void drop();
    std::optional<SavedDescriptor> save(LentDescriptors& lent) const {
        return leader_ ? std::optional(lent.add(leader_.get())) : std::nullopt;
    }

private:
    Service& service_;
    const Peer& peer_;
    Account& account_;
    FileDescriptor leader_;
    Charge as_descriptor_;
};

}  // namespace perfcore::daemon

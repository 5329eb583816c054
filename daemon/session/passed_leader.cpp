#include "daemon/session/passed_leader.hpp"

#include <system_error>
#include <thread>

#include "base/error.hpp"

namespace perfcore::daemon {

bool PassedLeader::is_welcome() const {
    return service_.grants().allows_direct(peer_) && !service_.accounts().stray_descriptors.find(peer_.uid);
}

void PassedLeader::receive(FileDescriptor passed) {
    if (service_.host().kernel.direct_id(passed.get())) {
        leader_ = std::move(passed);
        as_descriptor_ = Charge(account_.descriptors, 1);
        return;
    }
    // To close a file of FUSE takes as long as its owner likes. Each user can hold up one thread in that way.
    const auto stray =
        service_.accounts().stray_descriptors.add(peer_.uid, std::make_shared<int>(passed.release()));
    try {
        std::thread([stray] { ::close(*stray); }).detach();
    } catch (const std::system_error&) {
        ::close(*stray);
    }
}

void PassedLeader::drop() {
    leader_ = {};
    as_descriptor_ = {};
}

FileDescriptor PassedLeader::take(std::uint64_t id) {
    FileDescriptor leader = std::move(leader_);
    drop();
    if (leader && service_.host().kernel.direct_id(leader.get()) == id) return leader;
    throw Refusal(
        EBADF,
        "The descriptor of event {} did not come with the request; send it with SCM_RIGHTS, and wait for "
        "the answer before you send another.",
        id);
}

}  // namespace perfcore::daemon

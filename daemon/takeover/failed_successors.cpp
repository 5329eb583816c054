#include "daemon/takeover/failed_successors.hpp"

#include <cerrno>

#include <sys/socket.h>

namespace perfcore::daemon {

void FailedSuccessors::add(FileDescriptor socket) {
    const auto added = living_.insert(living_.end(), {std::move(socket)});
    added->watch = poller_.watch(added->socket.get(), [this, added] { forget_if_gone(added); });
    forget_if_gone(added);
}

void FailedSuccessors::forget_if_gone(std::list<Failed>::iterator failed) {
    char late_word = 0;
    ssize_t size = 1;
    while (size > 0) size = ::recv(failed->socket.get(), &late_word, 1, MSG_DONTWAIT);
    if (size == 0 || errno != EAGAIN) living_.erase(failed);
    kernel_.is_shared = !living_.empty();
}

std::vector<SavedDescriptor> FailedSuccessors::save(LentDescriptors& lent) const {
    std::vector<SavedDescriptor> saved;
    for (const Failed& each : living_) saved.push_back(lent.add(each.socket.get()));
    return saved;
}

}  // namespace perfcore::daemon

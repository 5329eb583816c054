#pragma once

#include <list>
#include <memory>

#include "backends/host/kernel.hpp"
#include "base/descriptor_table.hpp"
#include "base/poller.hpp"

namespace perfcore::daemon {

/// Daemons that were sent this one's descriptors and did not take over. While any of them lives, as one that
/// hangs may for long, the kernel's events are marked as shared.
class FailedSuccessors {
public:
    FailedSuccessors(host::Kernel& kernel, Poller& poller) : kernel_(kernel), poller_(poller) {}

    /// Takes the socket of the dialogue, which ends when the other daemon does.
    void add(FileDescriptor socket);
    std::vector<SavedDescriptor> save(LentDescriptors& lent) const;

private:
    struct Failed {
        FileDescriptor socket;
        std::unique_ptr<Poller::Watch> watch;
    };

    void forget_if_gone(std::list<Failed>::iterator failed);

    host::Kernel& kernel_;
    Poller& poller_;
    std::list<Failed> living_;
};

}  // namespace perfcore::daemon

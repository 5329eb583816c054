#pragma once

#include <functional>
#include <memory>

#include "backends/host/kernel.hpp"
#include "base/file_descriptor.hpp"
#include "base/poller.hpp"
#include "base/shared_mapping.hpp"
#include "base/units.hpp"

namespace perfcore::host {

/// Hears when the kernel takes all events off a process. It does so at an exit, and at an exec that gains
/// privileges, after which the events read as before and never count again.
class DropWatch {
public:
    /// Null for a thread that does not lead its process, which keeps no id across an exec, and if the kernel
    /// refuses. `on_drop` must destroy the watch.
    static std::unique_ptr<DropWatch> start(Kernel& kernel, Pid pid, Poller& poller,
                                            std::function<void()> on_drop);

    /// The same for the event of another daemon's watch, so that a drop between the two is heard too.
    static std::unique_ptr<DropWatch> resume(FileDescriptor event, Poller& poller,
                                             std::function<void()> on_drop);

    explicit DropWatch(FileDescriptor event);
    int fd() const { return event_.get(); }

private:
    FileDescriptor event_;
    SharedMapping page_;  // Without one, an event always polls as hung up.
    std::unique_ptr<Poller::Watch> watch_;
};

}  // namespace perfcore::host

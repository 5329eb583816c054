#include "backends/host/drop_watch.hpp"

#include <unistd.h>

#include "base/pidfd.hpp"

namespace perfcore::host {

DropWatch::DropWatch(FileDescriptor event)
    : event_(std::move(event)),
      page_(event_.get(), static_cast<std::size_t>(::getpagesize()), SharedMapping::Access::read) {}

std::unique_ptr<DropWatch> DropWatch::start(Kernel& kernel, Pid pid, Poller& poller,
                                            std::function<void()> on_drop) {
    if (!leads_process(pid)) return nullptr;
    const int fd = kernel.open(as_dummy({.pid = format_as(pid), .disabled = true}), -1);
    return fd >= 0 ? resume(FileDescriptor(fd), poller, std::move(on_drop)) : nullptr;
}

std::unique_ptr<DropWatch> DropWatch::resume(FileDescriptor event, Poller& poller,
                                             std::function<void()> on_drop) {
    auto watch = std::make_unique<DropWatch>(std::move(event));
    if (!watch->page_) return nullptr;
    watch->watch_ = poller.watch(watch->fd(), std::move(on_drop));
    return watch;
}

}  // namespace perfcore::host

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
    if (fd < 0) return nullptr;
    auto watch = std::make_unique<DropWatch>(FileDescriptor(fd));
    if (!watch->page_) return nullptr;
    watch->watch_ = poller.watch(fd, std::move(on_drop));
    return watch;
}

}  // namespace perfcore::host

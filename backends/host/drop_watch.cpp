#include "backends/host/drop_watch.hpp"

#include <ctime>

#include <linux/perf_event.h>
#include <unistd.h>

namespace perfcore::host {

DropWatch::DropWatch(FileDescriptor event)
    : event_(std::move(event)),
      page_(event_.get(), static_cast<std::size_t>(::getpagesize()), SharedMapping::Access::read) {}

std::unique_ptr<DropWatch> DropWatch::start(Kernel& kernel, Pid pid, Poller& poller,
                                            std::function<void()> on_drop) {
    // Only a process has a CPU clock, and nothing else is as cheap to ask.
    if (clockid_t clock{}; ::clock_getcpuclockid(format_as(pid), &clock) != 0) return nullptr;
    const int fd = kernel.open({.type = PERF_TYPE_SOFTWARE,
                                .config = {PERF_COUNT_SW_DUMMY},
                                .exclude = {.kernel = true, .hv = true},
                                .pid = format_as(pid),
                                .disabled = true},
                               -1);
    if (fd < 0) return nullptr;
    auto watch = std::make_unique<DropWatch>(FileDescriptor(fd));
    if (!watch->page_) return nullptr;
    watch->watch_ = poller.watch(fd, std::move(on_drop));
    return watch;
}

}  // namespace perfcore::host

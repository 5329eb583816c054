#include "perfcore/region.hpp"

#include <algorithm>

#include <pthread.h>
#include <sys/ioctl.h>

#include "base/error.hpp"
#include "base/file_descriptor.hpp"
#include "base/shared_mapping.hpp"
#include "base/units.hpp"
#include "client/library/user_page.hpp"

namespace perfcore::client {
namespace {

/// gettid(), without the system call.
int this_thread() {
    static thread_local int id = 0;
    [[maybe_unused]] static const int registered = ::pthread_atfork(nullptr, nullptr, [] { id = 0; });
    return id != 0 ? id : id = ::gettid();
}

/// The words of a read with PERF_FORMAT_GROUP and both times.
enum GroupWord : std::size_t { enabled_word = 1, running_word, first_value_word };

}  // namespace

struct RegionCounter::Group {
    Group(Client& daemon, const std::vector<std::string>& names);
    Group(const Group&) = delete;
    Group& operator=(const Group&) = delete;
    ~Group();

    int leader() const { return events.front().get(); }
    void map_pages();
    bool read_pages();
    void update();

    int process = ::getpid();
    int thread = this_thread();
    std::vector<FileDescriptor> events;
    std::vector<SharedMapping> pages;  // There is one for each event, or none.
    std::vector<std::uint64_t> latest;
    std::vector<std::uint64_t> at_reset;  // The kernel's own reset would leave the times.
    unsigned starts = 0;
};

RegionCounter::Group::Group(Client& daemon, const std::vector<std::string>& names)
    : latest(first_value_word + names.size()), at_reset(latest) {
    if (names.empty())
        throw Error(EINVAL, "A region counter needs an event. Give one such as instructions:u.");
    for (const std::string& name : names) {
        const int fd =
            daemon.open_direct({.event = name, .pid = thread, .disabled = events.empty()},
                               {.read_format = {"time_enabled", "time_running", "group"}, .rdpmc = true},
                               events.empty() ? -1 : leader());
        events.emplace_back(fd);
    }
    if (ThisCpu::is_supported) map_pages();
}

// A child of fork does not have the pages, and may have something else at their addresses.
RegionCounter::Group::~Group() {
    if (process != ::getpid()) std::ranges::for_each(pages, &SharedMapping::abandon);
}

void RegionCounter::Group::map_pages() {
    for (const FileDescriptor& event : events) {
        const SharedMapping& page = pages.emplace_back(event.get(), static_cast<std::size_t>(::getpagesize()),
                                                       SharedMapping::Access::read);
        if (!page || !allows_user_read(*reinterpret_cast<perf_event_mmap_page*>(page.data())))
            return pages.clear();
    }
}

// The leader comes last, so that its times are kept and cover every value.
bool RegionCounter::Group::read_pages() {
    if (starts == 0 || pages.empty() || thread != this_thread()) return false;
    for (std::size_t nth = pages.size(); nth-- > 0;) {
        const auto reading = read_user_page(*reinterpret_cast<perf_event_mmap_page*>(pages[nth].data()));
        if (!reading) return false;
        latest[enabled_word] = reading->enabled_ns;
        latest[running_word] = reading->running_ns;
        latest[first_value_word + nth] = reading->value;
    }
    return true;
}

void RegionCounter::Group::update() {
    if (read_pages()) return;
    const std::size_t bytes = std::span(latest).size_bytes();
    const ssize_t size = ::read(leader(), latest.data(), bytes);
    if (size < 0) throw Error(errno, fmt::format("Cannot read the region's events: {}.", errno_text(errno)));
    if (size == 0) throw Error(EBUSY, "The pinned group has lost its counters. Free some, or do not pin it.");
    if (static_cast<std::size_t>(size) != bytes) {
        throw Error(ESRCH,
                    "The kernel has broken the group up, as its thread has ended. Read it before that.");
    }
}

RegionCounter::RegionCounter(const std::vector<std::string>& events) {
    Client daemon;
    *this = RegionCounter(daemon, events);
}

// One empty region takes the page faults of this code, which the first real one would count.
RegionCounter::RegionCounter(Client& daemon, const std::vector<std::string>& events)
    : group_(std::make_unique<Group>(daemon, events)) {
    {
        const Region first = measure();
        read();
    }
    reset();
}

RegionCounter::RegionCounter(RegionCounter&&) noexcept = default;
RegionCounter& RegionCounter::operator=(RegionCounter&&) noexcept = default;
RegionCounter::~RegionCounter() = default;

RegionCounter::Group& RegionCounter::group() const {
    if (!group_) throw Error(EBADF, "This RegionCounter was moved from. Use the one that it was moved to.");
    return *group_;
}

std::size_t RegionCounter::size() const { return group().events.size(); }
bool RegionCounter::has_rdpmc() const { return !group().pages.empty(); }

void RegionCounter::start() {
    Group& own = group();
    if (own.thread != this_thread())
        throw Error(EINVAL, "A region counter counts only the thread that made it. Make one in each thread.");
    if (own.starts == 0 && ::ioctl(own.leader(), PERF_EVENT_IOC_ENABLE, 0) != 0)
        throw Error(errno, fmt::format("Cannot start the region's events: {}.", errno_text(errno)));
    ++own.starts;
}

// A child of fork shares the events, and must not stop them for its parent as it leaves the scope.
void RegionCounter::stop() noexcept {
    if (!group_ || group_->starts == 0) return;
    if (--group_->starts > 0) return;
    if (group_->thread == this_thread() || group_->process == ::getpid())
        ::ioctl(group_->leader(), PERF_EVENT_IOC_DISABLE, 0);
}

void RegionCounter::reset() {
    Group& own = group();
    own.update();
    own.at_reset = own.latest;
}

std::vector<RegionCount> RegionCounter::read() {
    std::vector<RegionCount> counts(size());
    read(counts);
    return counts;
}

void RegionCounter::read(std::span<RegionCount> counts) {
    Group& own = group();
    if (counts.size() != own.events.size()) {
        throw Error(EINVAL, fmt::format("The region counter has {} events, and room was given for {} counts.",
                                        own.events.size(), counts.size()));
    }
    own.update();
    // A page's time is an extrapolation, so the kernel's next one can be a little behind it.
    const auto since_reset = [&](std::size_t word) {
        return own.latest[word] - std::min(own.latest[word], own.at_reset[word]);
    };
    const std::uint64_t enabled = since_reset(enabled_word);
    const std::uint64_t running = since_reset(running_word);
    for (std::size_t word = first_value_word; RegionCount & count : counts) {
        count = {since_reset(word++), proto::Nanoseconds{enabled}, proto::Nanoseconds{running}};
        if (running == 0) continue;
        count.scaled =
            running >= enabled
                ? count.value
                : static_cast<std::uint64_t>((Uint128{count.value} * enabled + running / 2) / running);
    }
}

}  // namespace perfcore::client

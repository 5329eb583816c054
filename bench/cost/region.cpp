// What a program pays to count a region of itself, beside the same calls on events of its own.

#include "perfcore/region.hpp"

#include <array>

#include <linux/perf_event.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#include "bench/cost/measures.hpp"
#include "bench/cost/rig.hpp"

namespace perfcore::bench {
namespace {

constexpr int regions_per_sample = 100;

FileDescriptor open_member(perf_sw_ids event, int leader) {
    perf_event_attr attr{
        .type = PERF_TYPE_SOFTWARE,
        .size = sizeof attr,
        .config = event,
        .read_format = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING | PERF_FORMAT_GROUP,
        .disabled = leader == -1};
    FileDescriptor fd(static_cast<int>(::syscall(SYS_perf_event_open, &attr, 0, -1, leader, 0)));
    if (fd) return fd;
    throw Refusal(errno, "The kernel refuses perf_event_open: {}. Run as root.", errno_text(errno));
}

template <typename Work>
std::function<Span()> mean_time_of(Work work) {
    return [work] {
        return time_of([&] {
                   for (int i = 0; i < regions_per_sample; ++i) work();
               }) /
               regions_per_sample;
    };
}

std::uint64_t preemptions() {
    rusage usage{};
    ::getrusage(RUSAGE_THREAD, &usage);
    return static_cast<std::uint64_t>(usage.ru_nivcsw);
}

}  // namespace

void measure_region() {
    print_heading("Starting, stopping and reading a group of three software events in this thread");
    Rig rig(Place::other, testing::DaemonSetup{});
    client::RegionCounter counter(rig.client, {"context-switches", "page-faults", "cpu-migrations"});
    const FileDescriptor leader = open_member(PERF_COUNT_SW_CONTEXT_SWITCHES, -1);
    const std::array members{open_member(PERF_COUNT_SW_PAGE_FAULTS, leader.get()),
                             open_member(PERF_COUNT_SW_CPU_MIGRATIONS, leader.get())};

    const auto count_region = [&] {
        counter.start();
        counter.stop();
        counter.read();
    };
    const auto call_kernel = [&] {
        std::array<std::uint64_t, 6> words{};
        ::ioctl(leader.get(), PERF_EVENT_IOC_ENABLE, 0);
        ::ioctl(leader.get(), PERF_EVENT_IOC_DISABLE, 0);
        ensure(::read(leader.get(), words.data(), sizeof words) == sizeof words, "the kernel reads");
    };
    const auto times = medians({mean_time_of(count_region), mean_time_of(call_kernel)}, 200, 10);
    print_ratio("a region, against two ioctls and a read", times[0], times[1], at_most(1.1));

    // Another task can preempt this one at any instruction, so only samples in which none did are judged.
    std::uint64_t switches = 0;
    for (int samples = 0; samples < 1000;) {
        const std::uint64_t before = preemptions();
        counter.reset();
        mean_time_of(count_region)();
        if (preemptions() != before) continue;
        switches += counter.read().front().value;
        ++samples;
    }
    require_amount("context switches in 100,000 empty regions", static_cast<double>(switches), "",
                   at_most(0));
}

}  // namespace perfcore::bench

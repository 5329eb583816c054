// What a read costs, beside other servers and the kernel.

#include <algorithm>
#include <array>

#include <hiredis/hiredis.h>
#include <linux/perf_event.h>
#include <sys/socket.h>
#include <sys/syscall.h>

#include "bench/cost/measures.hpp"
#include "bench/cost/rig.hpp"

namespace perfcore::bench {
namespace {

/// Another server, asked with one write and one read.
class Rival {
public:
    Rival(const testing::Words& command, const std::string& socket, Place place) : process_(command) {
        process_.await("ready");
        pin(process_.pid(), place);
        wire_.emplace(socket);
    }

    void exchange(std::string_view request, std::string_view expected) const {
        std::array<char, 512> answer;
        ::send(wire_->fd(), request.data(), request.size(), 0);
        const ssize_t size = ::recv(wire_->fd(), answer.data(), answer.size(), 0);
        ensure(size > 0 && std::string_view(answer.data(), static_cast<std::size_t>(size)) == expected,
               "a rival gives the expected answer");
    }

private:
    testing::Process process_;
    std::optional<testing::Wire> wire_;
};

FileDescriptor open_in_kernel(perf_sw_ids event, int pid, int cpu) {
    perf_event_attr attr{.type = PERF_TYPE_SOFTWARE,
                         .size = sizeof attr,
                         .config = event,
                         .read_format = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING,
                         .exclude_kernel = 1};
    FileDescriptor fd(static_cast<int>(::syscall(SYS_perf_event_open, &attr, pid, cpu, -1, 0)));
    if (fd) return fd;
    throw Refusal(errno, "The kernel refuses perf_event_open: {}. Run as root, or lower perf_event_paranoid.",
                  errno_text(errno));
}

void read_in_kernel(const FileDescriptor& event) {
    std::array<std::uint64_t, 3> count{};
    ensure(::read(event.get(), &count, sizeof count) == sizeof count, "the kernel reads");
}

/// The mean time of the kernel's read() of a running event of this thread.
std::function<Span()> kernel_reads() {
    return [event = std::make_shared<FileDescriptor>(open_in_kernel(PERF_COUNT_SW_TASK_CLOCK, 0, -1))] {
        constexpr int reads = 500;
        return time_of([&] {
                   for (int i = 0; i < reads; ++i) read_in_kernel(*event);
               }) /
               reads;
    };
}

void measure_round_trip_at(Place place) {
    Rig rig(place);
    const client::Event event = rig.client.open({.event = "cycles"});
    std::this_thread::sleep_for(1s);  // for counts of their usual length
    const std::string request = R"({"id":10000,"jsonrpc":"2.0","method":"read","params":{"handles":[1]}})"
                                "\n";
    const std::string answer = fmt::format(R"({{"jsonrpc":"2.0","id":10000,"result":{}}}{})",
                                           rig.client.call("read", R"({"handles":[1]})"), '\n');

    const testing::Scratch folder;
    const std::string echo_socket = folder.root() / "echo";
    const std::string redis_socket = folder.root() / "redis";
    const Rival echo({testing::built("bench-echo"), echo_socket, answer}, echo_socket, place);
    const Rival redis(
        {"redis-server", "--port", "0", "--unixsocket", redis_socket, "--save", "", "--dir", folder.root()},
        redis_socket, place);
    redis.exchange("SET cycles 2000000000\r\n", "+OK\r\n");
    const std::unique_ptr<redisContext, decltype(&redisFree)> library(redisConnectUnix(redis_socket.c_str()),
                                                                      redisFree);
    const auto get = [&] {
        auto* const reply = static_cast<redisReply*>(redisCommand(library.get(), "GET cycles"));
        ensure(reply != nullptr && reply->type == REDIS_REPLY_STRING, "Redis gives the value");
        freeReplyObject(reply);
    };
    const auto get_raw = [&] {
        redis.exchange("*2\r\n$3\r\nGET\r\n$6\r\ncycles\r\n", "$10\r\n2000000000\r\n");
    };

    const auto times = medians({[&] { return time_of([&] { event.read(); }); },
                                [&] { return time_of([&] { echo.exchange(request, answer); }); },
                                [&] { return time_of(get); }, [&] { return time_of(get_raw); }},
                               500, 200);
    const auto compare = [&](std::string_view rival, Span time, std::optional<Target> target) {
        print_ratio(
            fmt::format("{}, against {}", place == Place::other ? "to another CPU" : "on one CPU", rival),
            times[0], time, target);
    };
    compare("an Asio echo", times[1], at_most(1.3));
    compare("a Redis GET", times[2], at_most(1));
    compare("that with no library", times[3], std::nullopt);
}

}  // namespace

void measure_host_read() {
    constexpr std::size_t events = 400;
    print_heading("Host: one read of 400 unshared software events, per event, against the kernel's read()");
    // The daemon reads from the other CPU, and the baseline from ours.
    const auto measure = [&](std::string_view name, Place daemons, Place baselines, Target target) {
        Rig rig(Place::other, testing::DaemonSetup{.config = unshared});
        const client::Events all = rig.open(events, [&](std::size_t number) {
            return proto::OpenRequest{.event = number % 2 == 0 ? "cpu-clock" : "page-faults",
                                      .cpu = cpu_of(daemons)};
        });
        std::vector<FileDescriptor> own;
        while (own.size() < events) {
            own.push_back(
                open_in_kernel(own.size() % 2 == 0 ? PERF_COUNT_SW_CPU_CLOCK : PERF_COUNT_SW_PAGE_FAULTS, -1,
                               cpu_of(baselines)));
        }
        std::this_thread::sleep_for(1s);  // for counts of their usual length
        const auto times =
            medians({[&] { return time_of([&] { rig.client.read(all); }) / events; },
                     [&] { return time_of([&] { std::ranges::for_each(own, read_in_kernel); }) / events; }},
                    50, 10);
        print_ratio(name, times[0], times[1], target);
    };
    measure("on another CPU", Place::ours, Place::other, at_most(0.3));
    measure("on the daemon's CPU", Place::other, Place::ours, at_most(1.2));
}

void measure_round_trip() {
    print_heading("The round trip of one read");
    measure_round_trip_at(Place::other);
    measure_round_trip_at(Place::ours);
}

void measure_long_read() {
    constexpr std::size_t events = 1000;
    print_heading("One read of 1,000 events, per event, against the kernel's read()");
    const auto measure = [&](std::string_view name, proto::OpenRequest (*request)(std::size_t)) {
        Rig rig(Place::other, unshared);
        const client::Events all = rig.open(events, request);
        while (!rig.client.read(all).counts.back().margin) std::this_thread::sleep_for(100ms);
        const auto times = medians(
            {[&] { return time_of([&] { rig.client.read(all); }) / events; }, kernel_reads()}, 400, 10);
        print_ratio(name, times[0], times[1], at_most(0.9));
    };
    measure("all different, rotating over 6 counters", distinct_event);
    measure("all running, each by itself", clock_event);
    measure("all sharing one counter", same_event);
}

void measure_page_read() {
    constexpr int reads = 50'000;
    print_heading("A read of a shared page, against the kernel's read()");
    Rig rig(Place::other);
    const client::Page page = rig.client.publish(rig.open(1, distinct_event), 1ms);
    const auto read_often = [&] {
        int running = 0;
        for (int i = 0; i < reads; ++i) running += page.read(0).state == proto::State::active ? 1 : 0;
        ensure(running == reads, "the event runs");
    };
    const auto times = medians({[&] { return time_of(read_often) / reads; }, kernel_reads()}, 100, 10);
    print_ratio("published every millisecond", times[0], times[1], at_most(0.02));
}

}  // namespace perfcore::bench

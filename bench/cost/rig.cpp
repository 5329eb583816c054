#include "bench/cost/rig.hpp"

#include <algorithm>
#include <latch>

#include <sched.h>

#include "base/error.hpp"
#include "base/text_file.hpp"

namespace perfcore::bench {
namespace {

std::vector<std::size_t> allowed_cpus() {
    cpu_set_t allowed{};
    ::sched_getaffinity(0, sizeof allowed, &allowed);
    std::vector<std::size_t> cpus;
    for (std::size_t cpu = 0; cpu < CPU_SETSIZE; ++cpu) {
        if (CPU_ISSET(cpu, &allowed)) cpus.push_back(cpu);
    }
    return cpus;
}

client::Events open_into(std::deque<client::Event>& owned, client::Client& client, std::size_t events,
                         const std::function<proto::OpenRequest(std::size_t)>& request) {
    constexpr std::size_t at_once = 100;  // so that no burst of requests shows as the events' memory
    client::Events opened;
    while (opened.size() < events) {
        std::vector<proto::OpenRequest> requests;
        for (std::size_t i = opened.size(); i < std::min(opened.size() + at_once, events); ++i)
            requests.push_back(request(i));
        for (auto& outcome : client.open_all(requests)) {
            if (const auto* refusal = std::get_if<client::Error>(&outcome)) throw *refusal;
            opened.emplace_back(owned.emplace_back(std::get<client::Event>(std::move(outcome))));
        }
    }
    return opened;
}

}  // namespace

int cpu_of(Place place) {
    static const std::vector<std::size_t> cpus = allowed_cpus();
    if (place != Place::ours && cpus.size() < 2) throw Refusal(EINVAL, "This measure needs two CPUs.");
    return static_cast<int>(cpus[place == Place::ours ? 0 : 1]);
}

void pin(int pid, Place place) {
    cpu_set_t chosen{};
    CPU_SET(static_cast<std::size_t>(cpu_of(place)), &chosen);
    if (place == Place::either) CPU_SET(static_cast<std::size_t>(cpu_of(Place::ours)), &chosen);
    if (::sched_setaffinity(pid, sizeof chosen, &chosen) != 0)
        throw Refusal(errno, "Cannot pin pid {} to a CPU: {}.", pid, errno_text(errno));
}

Span cpu_time_of(int pid) {
    clockid_t clock{};
    timespec time{};
    ensure(::clock_getcpuclockid(pid, &clock) == 0 && ::clock_gettime(clock, &time) == 0,
           "the process lives");
    return std::chrono::seconds{time.tv_sec} + Duration{time.tv_nsec};
}

Rig::Rig(Place place, const std::string& config, bool manual_clock)
    : Rig(place, testing::DaemonSetup{.machine = "generic", .config = config, .manual_clock = manual_clock}) {
}

Rig::Rig(Place place, const testing::DaemonSetup& setup) : daemon(setup), client(daemon.socket()) {
    for (const std::string& thread : list_folder(fmt::format("/proc/{}/task", daemon.pid())))
        pin(std::stoi(thread), place);
}

testing::DaemonSetup large_machine(std::size_t cpus) {
    return {.machine = testing::generic_with_cpus(cpus), .manual_clock = false};
}

void rotate_on_all(Rig& rig, std::size_t cpus) {
    rig.open(rotating_events * cpus, [&](std::size_t number) {
        return proto::OpenRequest{.event = distinct_event(number / cpus).event,
                                  .cpu = static_cast<int>(number % cpus)};
    });
}

client::Events Rig::open(std::size_t count, const std::function<proto::OpenRequest(std::size_t)>& request) {
    return open_into(events, client, count, request);
}

proto::OpenRequest distinct_event(std::size_t number) {
    return {.event = fmt::format("emu_cpu/event={:#x}/", 0x100 + number)};
}

proto::OpenRequest same_event(std::size_t /*number*/) { return distinct_event(0); }

proto::OpenRequest disabled_event(std::size_t number) {
    return {.event = distinct_event(number).event, .disabled = true};
}

proto::OpenRequest clock_event(std::size_t /*number*/) { return {.event = "cpu-clock"}; }

Readers::Readers(const std::string& socket, std::size_t clients, std::size_t events_each) {
    const auto connected = std::make_shared<std::latch>(clients + 1);
    for (std::size_t i = 0; i < clients; ++i) {
        threads_.emplace_back([=, this](const std::stop_token& stop) {
            std::deque<client::Event> owned;
            client::Client client(socket);
            const client::Events events = open_into(owned, client, events_each, [](std::size_t number) {
                return proto::OpenRequest{.event = distinct_event(number).event, .cpu = 1};
            });
            connected->arrive_and_wait();
            for (; !stop.stop_requested(); ++reads_) {
                paused_.wait(true);
                client.read(events);
            }
        });
    }
    connected->arrive_and_wait();
}

Readers::~Readers() {
    for (std::jthread& thread : threads_) thread.request_stop();
    set_paused(false);
}

void Readers::set_paused(bool paused) {
    paused_ = paused;
    paused_.notify_all();
}

// One long chain of multiplications, which neither the compiler nor the processor can shorten.
void compute() {
    static volatile std::uint64_t result = 1;
    std::uint64_t state = result;
    for (int i = 0; i < 20'000'000; ++i) state = (state * 6364136223846793005U) ^ (state >> 29);
    result = state;
}

Span percentile(std::vector<Span> samples, double percent) {
    std::ranges::sort(samples);
    return samples.at(static_cast<std::size_t>(static_cast<double>(samples.size() - 1) * percent / 100));
}

std::vector<Span> medians(const std::vector<std::function<Span()>>& samplers, int turns,
                          int samples_per_turn) {
    std::vector<std::vector<Span>> samples(samplers.size());
    for (int turn = 0; turn < turns; ++turn) {
        for (std::size_t i = 0; i < samplers.size(); ++i)
            std::ranges::generate_n(std::back_inserter(samples[i]), samples_per_turn, samplers[i]);
    }
    std::vector<Span> results;
    for (const auto& each : samples) results.push_back(percentile(each, 50));
    return results;
}

}  // namespace perfcore::bench

#pragma once

// The messages of the perfcored protocol. Member names are the JSON keys; docs/protocol.md has the meanings.

#include <array>
#include <chrono>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

namespace perfcore::proto {

constexpr int protocol_version = 1;
constexpr const char* default_socket_path = "/run/perfcored/perfcored.sock";

using Nanoseconds = std::chrono::nanoseconds;

/// Names an event or a subscription on one connection. Numbers are never used twice.
enum class Handle : std::uint64_t {};
enum class SubscriptionId : std::uint64_t {};

struct Hello {
    int protocol = 0;
    std::string version;
    std::string instance;
    bool emulated = false;
};

struct WriteLimit {
    std::uint64_t writes = 0;
    Nanoseconds per{};
};

struct Policy {
    std::string mux;
    Nanoseconds mux_interval{};
    std::vector<WriteLimit> write_limit;
    std::optional<unsigned> counters;
    bool share = true;
};

struct NamedEvent {
    std::string name;
    std::string encoding;
    std::string unit;
    double scale = 1;
    std::string description;
};

struct Pmu {
    std::string name;
    std::string driver;
    bool emulated = false;
    bool uncore = false;
    std::optional<int> socket;
    std::vector<int> cpus;
    std::optional<unsigned> counters;  ///< none if unlimited
    std::map<std::string, std::string> formats;
    std::vector<NamedEvent> events;
    Policy policy;
    std::string identifier;  ///< left out of the JSON if empty
};

/// One of the events that an event string stands for.
struct Match {
    std::string pmu;
    std::string event;  ///< what to pass to `open`
    std::string unit;
    double scale = 1;
    bool emulated = false;
    bool uncore = false;
    std::vector<int> cpus;
    std::vector<std::vector<int>> serves;  ///< for each of `cpus`, the CPUs that its counters stand for
    std::string warning;       ///< why its count is not to be trusted; left out of the JSON if empty
    std::vector<int> sockets;  ///< the socket of each of `cpus`; empty from an older daemon
};

struct OpenRequest {
    std::string event;
    std::optional<int> cpu;
    std::optional<int> pid;
    std::optional<Handle> leader;
    bool disabled = false;
    bool pinned = false;
    bool exclusive = false;
    bool inherit = false;
    bool enable_on_exec = false;
    std::vector<std::string> exclude;  ///< of "user", "kernel", "hv", "idle", "host" and "guest"
    std::uint64_t sample_period = 0;
};

/// More parameters of `open`, with which an event counts only part of what it would.
struct Narrowing {
    std::optional<std::string> cgroup;  ///< its path from the cgroup mount; it takes a `cpu`
    std::string filter;                 ///< of a tracepoint, such as "fd == 1"
};

/// The names of the PERF_FORMAT_ flags, by the number of their bit.
inline constexpr std::array read_formats{"time_enabled", "time_running", "id", "group", "lost"};

/// The parameters that `open_direct` has beyond those of `open`.
struct DirectOptions {
    std::vector<std::string> read_format;  ///< of `read_formats`
    bool rdpmc = false;  ///< The task will read its own counter, which Arm's PMUs must be told.
};

struct Cgroup {
    std::string path;      ///< such as "/" or "/system.slice"
    std::uint64_t id = 0;  ///< tells it from an earlier one with that path
};

struct CpuPlace {
    int cpu = 0;
    int core = 0;  ///< within its socket, as is the die
    int die = 0;
    int socket = 0;
    int node = 0;
};

/// What vendors' metrics depend on.
struct Machine {
    std::string cpuid;  ///< such as "GenuineIntel-6-8F-4"; empty if unknown, or if the CPUs differ
    std::map<std::string, double> constants;
};

enum class State { off, inactive, active, error };

/// A count over one interval of a subscription.
struct IntervalCount {
    std::uint64_t value = 0;
    Nanoseconds time_enabled{};
    Nanoseconds time_running{};
    std::optional<std::uint64_t> scaled;
    std::optional<std::uint64_t> margin;
};

struct Count {
    Handle handle{};
    State state = State::off;
    std::uint64_t value = 0;
    Nanoseconds time_enabled{};
    Nanoseconds time_running{};
    std::optional<std::uint64_t> scaled;    ///< none if it never ran
    std::optional<std::uint64_t> margin;    ///< none if unknown
    std::string reason;                     ///< left out of the JSON if empty
    std::vector<std::string> flags;         ///< likewise; of "stale", "late_poll" and "gap"
    std::optional<IntervalCount> interval;  ///< only in a subscription's readings
};

struct Counts {
    Nanoseconds timestamp{};
    std::vector<Count> counts;
};

/// A count as it stands in a shared page.
struct PageCount {
    Nanoseconds timestamp{};  ///< when the daemon read it
    Handle handle{};
    State state = State::off;
    std::uint64_t value = 0;
    Nanoseconds time_enabled{};
    Nanoseconds time_running{};
    std::optional<std::uint64_t> scaled;  ///< none if it never ran
    std::optional<std::uint64_t> margin;  ///< none if unknown
    bool stale = false;
    bool late_poll = false;
    bool gap = false;
    bool closed = false;  ///< the state is then `error`, and the rest is as last published

    bool operator==(const PageCount&) const = default;
};

struct PmuStats {
    std::uint64_t adds = 0;
    std::uint64_t dels = 0;
    std::uint64_t reads = 0;
    std::uint64_t rotations = 0;
    std::uint64_t writes = 0;
    std::uint64_t deferred = 0;
};

struct Peer {
    int pid = 0;
    unsigned uid = 0;
};

/// An enabled event of a limited PMU, on a counter or waiting for one.
struct EventStatus {
    std::string event;
    std::optional<int> cpu;
    std::optional<int> pid;
    bool pinned = false;
    std::optional<unsigned> counter;  ///< none while it waits
    std::string reason;               ///< why it waits
    std::uint64_t sharers = 0;        ///< how many open events count through it
    std::vector<Peer> clients;        ///< the first few of their owners
};

struct BudgetStatus {
    std::uint64_t writes = 0;
    Nanoseconds per{};
    std::uint64_t used = 0;
};

/// One set of counters: a CPU's, an uncore block's, or with no `cpu` those of the host's tasks.
struct InstanceStatus {
    std::optional<int> cpu;
    std::vector<BudgetStatus> budget;
    std::vector<EventStatus> running;
    std::vector<EventStatus> waiting;  ///< the first 64, next in turn first
    std::uint64_t waiting_groups = 0;  ///< all of them
};

struct PmuStatus {
    std::string name;
    bool emulated = false;
    Policy policy;
    PmuStats stats;
    std::uint64_t open_events = 0;
    std::vector<InstanceStatus> instances;  ///< those that are in use or have spent budget
};

/// Something that stands between the machine and right counts, or a limit that holds.
struct Finding {
    std::string kind;     ///< such as "kernel_driver"; docs/doctor.md lists them
    std::string subject;  ///< the PMU, module or process that it is about, if any
    bool problem = true;  ///< false for one that is only worth knowing
    std::string text;
    std::string remedy;
};

struct Status {
    std::vector<PmuStatus> pmus;
    std::optional<std::vector<Finding>> findings;  ///< none from an older daemon
    std::optional<int> pid;                        ///< the daemon's; likewise
};

/// The notification `reading`.
struct Reading {
    SubscriptionId subscription{};
    Nanoseconds timestamp{};
    std::uint64_t missed = 0;  ///< intervals folded into this one, because the reader or the daemon was late
    std::vector<Count> counts;
};

/// The notification `sample`.
struct Sample {
    Handle handle{};
    Nanoseconds timestamp{};
    int cpu = 0;
    int pid = 0;  ///< 0 for the idle task
    std::uint64_t period = 0;
    bool last = false;  ///< it used up a `refresh`, and the event is now off
    std::vector<Count> counts;
};

/// The notification `lost`: samples that were due and not sent.
struct Lost {
    Handle handle{};
    std::uint64_t samples = 0;
    std::string cause;  ///< "slow_reader" or "throttled"
};

}  // namespace perfcore::proto

// The first byte chooses a user's rights, and each line after it has the parameters of an open_direct.
// Whatever the fake kernel is then asked to open is held against those rights.

#include <algorithm>

#include <spdlog/spdlog.h>

#include "tests/fuzz/local_daemon.hpp"
#include "tests/fuzz/targets.hpp"

namespace perfcore::fuzz {
namespace {

using testing::FakeSysfs;

enum Right : unsigned {
    direct_right,
    kernel_right,
    system_wide_right,
    tracepoints_right,
    pinned_right,
    exclusive_right
};
constexpr std::array right_names{"direct", "kernel", "system_wide", "tracepoints", "pinned", "exclusive"};
constexpr std::uint32_t tracing_type = 30;
constexpr std::uint32_t ungranted_type = 31;
constexpr int only_task = 7;
constexpr std::size_t most_events = 5;

const FakeSysfs& fake_machine() {
    static const FakeSysfs sysfs;
    [[maybe_unused]] static const bool is_made = [] {
        sysfs.add_thunderx2();
        sysfs.add_imc();
        sysfs.add_pmu("cpu", PERF_TYPE_RAW, {{"format/event", "config:0-7"}, {"format/any", "config:21"}});
        sysfs.add_pmu("intel_pt", tracing_type);
        sysfs.add_pmu("msr", ungranted_type);
        sysfs.add_tracepoint("sched", "sched_switch", 300);
        sysfs.add_task(only_task);
        return true;
    }();
    return sysfs;
}

std::string config_for(std::bitset<8> rights) {
    std::string config =
        fmt::format("limits.max_events = {}\n", most_events) +
        "[[access]]\nusers = '*'\npmus = ['cpu', 'software', 'tracepoint', 'uncore_*', 'intel_pt']\n";
    for (std::size_t nth = 0; nth < right_names.size(); ++nth)
        config += fmt::format("{} = {}\n", right_names.at(nth), rights.test(nth));
    return config + (rights.test(6) ? "[[policy]]\npmu = 'cpu'\nmux = 'off'\n" : "");
}

void check_given(const testing::FakeKernel::DirectEvent& event, std::bitset<8> rights) {
    const host::OpenRequest& request = event.request;
    const bool is_on_cpu_pmu = request.type == PERF_TYPE_HARDWARE || request.type == PERF_TYPE_HW_CACHE ||
                               request.type == PERF_TYPE_RAW;
    const bool is_tracepoint = request.type == PERF_TYPE_TRACEPOINT;
    const auto require_right = [&](Right right, bool is_used) {
        require(rights[right] || !is_used, "an event is within its entry", right_names.at(right));
    };
    require_right(direct_right, true);
    require_right(kernel_right, !request.exclude.kernel || is_tracepoint);
    require_right(system_wide_right, request.pid != only_task);
#ifdef __x86_64__
    require_right(system_wide_right, request.type == PERF_TYPE_RAW && (request.config[0] >> 21U & 1U) != 0);
#endif
    require_right(tracepoints_right, is_tracepoint);
    require_right(pinned_right, request.pinned);
    require_right(exclusive_right, request.exclusive);
    require((is_on_cpu_pmu && !rights[6]) || is_tracepoint || request.type == PERF_TYPE_SOFTWARE ||
                request.type == FakeSysfs::imc_type,
            "the PMU is granted, is not limited, and does not trace");
    require(request.type == PERF_TYPE_RAW || !is_on_cpu_pmu || request.config[0] <= PERF_HW_EVENT_MASK,
            "a generic event names no other PMU");
    require(event.read_format < 1U << proto::read_formats.size(), "a read_format has only known flags");
}

}  // namespace

void direct(std::string_view input) {
    if (input.empty()) return;
    spdlog::set_level(spdlog::level::off);
    const std::bitset<8> rights(static_cast<unsigned char>(input.front()));
    const FakeSysfs& sysfs = fake_machine();
    ManualClock clock;
    testing::FakeKernel kernel(clock);
    kernel.tracing_types = {tracing_type};
    daemon::Service service(
        {.files = {write_scratch("site.toml", config_for(rights))}}, clock,
        {.kernel = kernel, .sysfs = sysfs.sys(), .proc = sysfs.proc(), .check_only = true});
    daemon::Channel channel(service, {.pid = 1, .uid = 60001, .groups = {60001}}, [] {});

    std::vector<FileDescriptor> held;
    for (input.remove_prefix(1); !input.empty();) {
        const std::string_view line = input.substr(0, input.find('\n'));
        input.remove_prefix(std::min(input.size(), line.size() + 1));
        Json params = Json::parse(line.substr(0, 1000), nullptr, false);
        if (!params.is_object()) {
            if (!held.empty()) held.pop_back();
            continue;
        }
        // The kernel's ids cannot be guessed, so a leader of 1 stands for the oldest descriptor.
        if (!held.empty() && params.value("leader", Json()) == 1) {
            params["leader"] = *kernel.direct_id(held.front().get());
            channel.passed_leader().receive(FileDescriptor(::dup(held.front().get())));
        }
        channel.receive(
            Json{{"jsonrpc", "2.0"}, {"id", 1}, {"method", "open_direct"}, {"params", params}}.dump() + '\n');
        channel.begin_request();
        while (channel.has_job()) channel.continue_job();

        const Json reply = Json::parse(channel.unsent());
        const std::vector<int> given = channel.output().next_descriptors();
        require(given.size() == (reply.contains("result") ? 1 : 0), "only a result has a descriptor", line);
        if (!given.empty()) {
            require(kernel.direct_id(given.front()) == reply["result"]["id"].get<std::uint64_t>(),
                    "it is the event's", line);
            require(params.value("sample_period", Json()) <= 0, "no event samples", line);
            check_given(kernel.direct_events.at(reply["result"]["id"]), rights);
            held.emplace_back(::dup(given.front()));
            require(held.size() <= most_events, "the quota holds");
        } else if (reply["error"]["data"]["errno"] == "EMFILE") {
            require(held.size() == most_events, "a closed descriptor leaves the quota");
        }
        channel.mark_sent(channel.unsent().size());
    }
    require(kernel.events.empty(), "the daemon keeps no event");
}

}  // namespace perfcore::fuzz

// What the daemon takes while it does nothing.

#include <filesystem>
#include <list>

#include <sys/prctl.h>

#include "bench/cost/measures.hpp"
#include "bench/cost/rig.hpp"

namespace perfcore::bench {
namespace {

double field_of(const std::filesystem::path& file, const std::string& name) {
    const std::string text = testing::contents(file);
    return std::stod(text.substr(text.find('\n' + name + ':') + name.size() + 2));
}

std::filesystem::path folder_of(const testing::TestDaemon& daemon) {
    return fmt::format("/proc/{}", daemon.pid());
}

double sleeps(const testing::TestDaemon& daemon) {
    double total = 0;
    for (const auto& thread : std::filesystem::directory_iterator(folder_of(daemon) / "task"))
        total += field_of(thread.path() / "status", "voluntary_ctxt_switches");
    return total;
}

double bytes_per_event(proto::OpenRequest (*request)(std::size_t), bool reset = false) {
    constexpr std::size_t events = 20'000;
    Rig rig(Place::ours, unshared, /*manual_clock=*/true);
    const auto heap_bytes = [&] {
        return field_of(folder_of(rig.daemon) / "smaps_rollup", "Anonymous") * 1024;
    };
    const double before = heap_bytes();
    const auto let_time_pass = [&] { rig.client.call("emulator.advance", R"({"ns":100000000})"); };
    rig.open(1, same_event);  // so that sharers join a counter that has counted
    let_time_pass();
    const client::Events all = rig.open(events, request);
    let_time_pass();
    for (const client::Event& event : all) {
        if (reset) event.reset();
    }
    return (heap_bytes() - before) / events;
}

struct Subject {
    std::string name;
    std::string machine;
    std::string event;  ///< one that the daemon must poll
};

const std::vector<Subject> subjects{{"generic", "generic", "cycles"},
                                    {"thunderx2", "thunderx2", "uncore_l3c_0/read_request/"},
                                    {"this machine", "", ""}};

}  // namespace

void measure_wake_ups() {
    print_heading("Wake-ups in 3 s, with a client that has closed its events");
    std::list<testing::TestDaemon> daemons;
    std::vector<client::Client> clients;
    for (const Subject& subject : subjects) {
        const auto& daemon =
            daemons.emplace_back(testing::DaemonSetup{.machine = subject.machine, .manual_clock = false});
        client::Client& client = clients.emplace_back(daemon.socket());
        if (subject.event.empty()) continue;
        const client::Event event = client.open({.event = subject.event});
        client.publish({event}, 1ms);
    }
    // A deadline that was called off can still wake the loop once.
    std::this_thread::sleep_for(2s);
    std::vector<double> before;
    for (const auto& daemon : daemons) before.push_back(sleeps(daemon));
    std::this_thread::sleep_for(3s);
    for (std::size_t i = 0; const auto& daemon : daemons) {
        require_amount(subjects[i].name, sleeps(daemon) - before[i], "", at_most(0));
        ++i;
    }
}

void measure_memory() {
    print_heading("Resident memory");
    ::prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0);  // for the daemons too, or memory would come in steps of 2 MiB
    for (const Subject& subject : subjects) {
        const testing::TestDaemon daemon({.machine = subject.machine, .manual_clock = false});
        const client::Client client(daemon.socket());
        require_amount("idle, " + subject.name, field_of(folder_of(daemon) / "smaps_rollup", "Rss") / 1024,
                       " MiB", under(12));
    }
    require_amount("each event, sharing a counter", bytes_per_event(same_event), " B", under(1024));
    require_amount("each event, disabled", bytes_per_event(disabled_event), " B", under(1024));
    require_amount("each event, waiting for its own counter", bytes_per_event(distinct_event), " B",
                   under(1024));
    // These two are known to miss; docs/performance.md says why.
    print_amount("the same after a reset", bytes_per_event(distinct_event, /*reset=*/true), " B",
                 under(1024));
    print_amount("each event, running by itself", bytes_per_event(clock_event), " B", under(1024));
}

}  // namespace perfcore::bench

// What the daemon takes while it does nothing.

#include <filesystem>
#include <list>

#include "bench/cost/measures.hpp"
#include "bench/cost/rig.hpp"

namespace perfcore::bench {
namespace {

double status_field(const std::filesystem::path& task, const std::string& name) {
    const std::string status = testing::contents(task / "status");
    return std::stod(status.substr(status.find('\n' + name + ':') + name.size() + 2));
}

std::filesystem::path folder_of(const testing::TestDaemon& daemon) { return fmt::format("/proc/{}", daemon.pid()); }

double resident_kib(const testing::TestDaemon& daemon) { return status_field(folder_of(daemon), "VmRSS"); }

double sleeps(const testing::TestDaemon& daemon) {
    double total = 0;
    for (const auto& thread : std::filesystem::directory_iterator(folder_of(daemon) / "task"))
        total += status_field(thread, "voluntary_ctxt_switches");
    return total;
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

void measure_wake_ups(Report& report) {
    Report::heading("Wake-ups in 3 s, with a client that has closed its events");
    std::list<testing::TestDaemon> daemons;
    std::vector<client::Client> clients;
    for (const Subject& subject : subjects) {
        const auto& daemon = daemons.emplace_back(testing::DaemonSetup{.machine = subject.machine, .manual_clock = false});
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
        report.amount(subjects[i].name, sleeps(daemon) - before[i], "", at_most(0));
        ++i;
    }
}

void measure_memory(Report& report) {
    Report::heading("Resident memory");
    for (const Subject& subject : subjects) {
        const testing::TestDaemon daemon({.machine = subject.machine, .manual_clock = false});
        const client::Client client(daemon.socket());
        report.amount("idle, " + subject.name, resident_kib(daemon) / 1024, " MiB", under(12));
    }
    const auto measure = [&](std::string_view name, proto::OpenRequest (*request)(std::size_t)) {
        constexpr std::size_t events = 20'000;
        Rig rig(Place::ours, unshared, /*manual_clock=*/true);
        const double before = resident_kib(rig.daemon);
        rig.open(events, request);
        report.amount(name, (resident_kib(rig.daemon) - before) * 1024 / events, " B", under(1024));
    };
    measure("each event, sharing a counter", same_event);
    measure("each event, disabled", disabled_event);
    measure("each event, waiting for its own counter", distinct_event);
    measure("each event, running by itself", clock_event);
}

}  // namespace perfcore::bench

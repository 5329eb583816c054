#pragma once

// Plays the core's part towards the host backend.

#include <algorithm>
#include <optional>

#include "backends/host/host.hpp"
#include "backends/host/host_machine.hpp"
#include "proto/events/resolver.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/fake_kernel.hpp"
#include "tests/support/refusal.hpp"

namespace perfcore::testing {

using namespace std::chrono_literals;

/// An open event and the instance that it is on.
struct Opened {
    std::unique_ptr<PmuEvent> event;
    PmuInstance* instance = nullptr;

    Binding binding() const { return {event.get()}; }
    void start() const { instance->apply({.starts = {binding()}}); }
    void stop() const { instance->apply({.stops = {binding()}}); }
    Reading read(OperationId operation) const { return instance->read(binding(), operation); }
    Reading read() const {
        static std::uint64_t operations = 1'000'000;
        return read(OperationId{++operations});
    }
    std::uint64_t count() const { return read().raw; }
};

struct Discovered {
    Discovered(host::Kernel& kernel, const Clock& clock, const std::filesystem::path& sys,
               const std::filesystem::path& proc)
        : machine(sys, proc), found(host::discover(kernel, machine, clock, sys)) {}

    std::vector<std::string> names() const {
        std::vector<std::string> all;
        for (const auto& each : found.pmus) all.push_back(each->info().name);
        return all;
    }

    NamedPmu& pmu(const std::string& name) const {
        const auto all = names();
        return *found.pmus.at(static_cast<std::size_t>(std::ranges::find(all, name) - all.begin()));
    }

    Target task(int pid) const { return {.task = machine.find_task(Pid{pid})}; }

    /// With no target, on CPU 0.
    Opened open(std::string_view event, EventAttr attr = {}, const Opened* leader = nullptr) const {
        std::vector<events::NamedCatalog> catalogs;
        for (const auto& each : found.pmus) {
            catalogs.push_back({each->info().name, &each->catalog(), each->is_cpu_pmu()});
        }
        const events::ResolvedEvent resolved = events::resolve(event, catalogs).at(0);
        NamedPmu& chosen = *found.pmus[resolved.pmu];
        attr.code = resolved.code;
        if (attr.target == Target{}) attr.target.cpu = Cpu{0};
        const auto home = attr.target.task ? std::nullopt : std::optional(chosen.home_cpu(*attr.target.cpu));
        return {chosen.event_init(attr, leader != nullptr ? leader->event.get() : nullptr),
                &chosen.instance(home)};
    }

    host::HostMachine machine;
    host::HostPmus found;
};

/// A ThunderX2 with one more uncore PMU, one tracepoint and one task.
struct FakeHost {
    static constexpr int pid = 42;
    static constexpr std::uint32_t imc = FakeSysfs::imc_type;
    using Configs = std::multiset<std::uint64_t>;

    FakeHost() {
        sysfs.add_thunderx2();
        sysfs.add_imc();
        sysfs.add_tracepoint("sched", "sched_switch", 300);
        sysfs.add_task(pid);
        rediscover();
    }
    void rediscover() { host.emplace(kernel, clock, sysfs.sys(), sysfs.proc()); }

    /// What the kernel was last asked to open.
    const host::OpenRequest& last_request() const { return kernel.events.rbegin()->second.request; }

    ManualClock clock;
    FakeKernel kernel{clock};
    FakeSysfs sysfs;
    std::optional<Discovered> host;
};

}  // namespace perfcore::testing

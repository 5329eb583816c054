#include "backends/host/host_pmu.hpp"

#include <algorithm>
#include <exception>

#include <linux/perf_event.h>

#include "backends/host/one_group.hpp"
#include "base/error.hpp"
#include "base/text.hpp"
#include "proto/events/source_filter.hpp"

namespace perfcore::host {
namespace {

HostEvent& host_event(Binding binding) { return static_cast<HostEvent&>(*binding.event); }

/// The kernel picks the counters, so an instance is little more than a budget.
class HostInstance final : public InstanceWithoutRegisters {
public:
    using InstanceWithoutRegisters::InstanceWithoutRegisters;

    Writes cost(const Change& change) const override { return {change.stops.size() + change.starts.size()}; }

    void apply(const Change& change) override {
        for (const Binding stop : change.stops) host_event(stop).release();
        for (const Binding start : change.starts) host_event(start).hold();
        meter().spend(cost(change), [&] {
            const std::exception_ptr failure = settle(change);
            if (!failure) return;
            for (const Binding start : change.starts) host_event(start).release();
            settle(change);
            std::rethrow_exception(failure);
        });
    }

    Reading read(Binding binding, OperationId operation) override {
        return host_event(binding).read(operation);
    }

private:
    /// Settles every group, those that give up counters first, and returns the first refusal.
    static std::exception_ptr settle(const Change& change) {
        std::exception_ptr failure;
        std::shared_ptr<KernelGroup> group;  // kept alive while its members move out
        for (const auto* bindings : {&change.stops, &change.starts}) {
            for (const Binding binding : *bindings) {
                if (group == host_event(binding).group()) continue;
                group = host_event(binding).group();
                try {
                    group->settle();
                } catch (const Refusal&) {
                    if (!failure) failure = std::current_exception();
                }
            }
        }
        return failure;
    }
};

/// Whether `code` is that event, perhaps with filters added in the later words.
bool covers(const Uncountable& event, const EventCode& code) {
    const auto includes = [](std::uint64_t word, std::uint64_t bits) { return (word & bits) == bits; };
    return code.config[0] == event.code.config[0] &&
           std::ranges::equal(code.config, event.code.config, includes);
}

}  // namespace

HostPmu::HostPmu(System system, std::shared_ptr<SharedDescriptors> shared, const Clock& clock,
                 PmuDescription description)
    : system_(system),
      shared_(std::move(shared)),
      clock_(clock),
      description_(std::move(description)),
      info_{.name = description_.name,
            .driver = "host",
            .cpus = description_.cpus,
            .uncore = description_.uncore,
            .restrictions = {.no_sampling = EOPNOTSUPP},
            .one_turn = Writes{2},
            .kernel_multiplexes = description_.has_counters,
            .starts_groups_whole = true,
            .has_registers = false,
            .counts_tracepoints = description_.name == "tracepoint",
            .descriptors_on_cpu = 1,
            .descriptors_in_task = 4},  // the event, two that keep the task's time, and a pidfd
      trials_(system) {
#ifdef __x86_64__
    // With AnyThread, Intel's counters include whatever the core's other thread runs.
    constexpr std::uint64_t any_thread = 1 << 21;
    if (info_.name.starts_with("cpu")) info_.other_tasks_bits = any_thread;
#endif
    if (const auto& driver = description_.known_driver) {
        info_.counters = driver->counters;
        info_.one_turn = std::max({driver->start, driver->stop, driver->read});  // each can wait by itself
        info_.one_swap = driver->read * 2;
        info_.one_restart = driver->stop + driver->start;
        info_.kernel_multiplexes = info_.starts_groups_whole = false;
    }
    if (info_.uncore && info_.cpus.size() == 1) info_.socket = system_.machine.socket_of(info_.cpus.front());
}

Cpu HostPmu::home_cpu(Cpu asked) const {
    if (!info_.uncore || info_.cpus.size() == 1) return Pmu::home_cpu(asked);
    if (std::ranges::binary_search(info_.cpus, asked)) return asked;

    const auto same_socket = [&](Cpu cpu) {
        return system_.machine.socket_of(cpu) == system_.machine.socket_of(asked);
    };
    // With a block for each core or die, a guess could count another block's events.
    if (std::ranges::count_if(info_.cpus, same_socket) != 1) {
        throw Refusal(ENOENT, "{} has no single block for the socket of CPU {}; choose one of CPUs {}.",
                      info_.name, asked, format_cpu_list(info_.cpus));
    }
    return *std::ranges::find_if(info_.cpus, same_socket);
}

PmuInstance& HostPmu::instance(std::optional<Cpu> cpu) {
    auto& instance = instances_[cpu];
    if (instance) return *instance;
    if (const auto& driver = description_.known_driver; driver && cpu) {
        instance = std::make_unique<OneGroupInstance>(
            system_, clock_, *driver, [this, cpu] { return stand_in(*cpu, system_.machine); });
    } else {
        instance = std::make_unique<HostInstance>(clock_);
    }
    return *instance;
}

EventSpec HostPmu::spec_of(const EventAttr& attr) {
    const auto& [task, cpu, cgroup] = attr.target;
    OpenRequest request = encode(attr.code);
    request.exclude = attr.exclude;
    if (task) request.pid = format_as(task->pid);
    if (cpu) request.cpu = format_as(info_.uncore ? stand_in(home_cpu(*cpu), system_.machine) : *cpu);
    if (cgroup && !cgroup->folder) throw Refusal(ESRCH, "Its cgroup has been removed.");
    if (cgroup) request.cgroup = cgroup->folder.get();
    request.filter = attr.filter_text();
    request.disabled = attr.disabled;
    request.pinned = attr.pinned;
    request.exclusive = attr.exclusive;
    request.inherit = attr.inherit;
    request.enable_on_exec = attr.enable_on_exec;
    return {.pmu = info_.name,
            .uncore = info_.uncore,
            .task = task,
            .cgroup_id = cgroup ? cgroup->id : 0,
            .request = request,
            .has_counters = description_.has_counters,
            .confined = task && (cpu || description_.hybrid),
            .may_pool = !task && instance(cpu).meter().limits().empty()};
}

auto HostPmu::with_either_code(EventSpec spec, const auto& open) const {
    try {
        return open(spec);
    } catch (const Refusal& refusal) {
        // Before Linux 6.6 Arm's CPU PMUs could not be named in a generic event, but they list their own.
        const auto own = description_.own_codes.find(spec.request.config[0] & PERF_HW_EVENT_MASK);
        const bool names_pmu = description_.hybrid && spec.request.type == PERF_TYPE_HARDWARE;
        if (!names_pmu || refusal.code() != ENOENT || own == description_.own_codes.end()) throw;
        spec.request.type = description_.type;
        spec.request.config = own->second.config;
        return open(spec);
    }
}

std::unique_ptr<PmuEvent> HostPmu::event_init(const EventAttr& attr, PmuEvent* leader) {
    return with_either_code(spec_of(attr), [&](const EventSpec& spec) { return open(spec, leader); });
}

FileDescriptor HostPmu::open_direct(const EventAttr& attr, const DirectAttr& direct) {
    const auto& formats = catalog().formats();
    const auto rdpmc = std::ranges::find(formats, "rdpmc", &events::Format::name);
    return with_either_code(spec_of(attr), [&](EventSpec spec) {
        if (direct.rdpmc && rdpmc != formats.end()) spec.request.config[rdpmc->word] |= rdpmc->mask;
        require_only_counting(spec);
        return host::open_direct(system_, spec, direct.read_format, direct.leader_fd);
    });
}

// Software events, tracepoints and a CPU's events sample only if they are given a period. Of any other PMU
// the kernel is asked, on a copy of the event that never runs.
void HostPmu::require_only_counting(EventSpec spec) const {
    OpenRequest& copy = spec.request;
    if (description_.cpu_pmu || copy.type == PERF_TYPE_SOFTWARE || copy.type == PERF_TYPE_TRACEPOINT) return;
    copy.disabled = true;
    copy.inherit = copy.enable_on_exec = false;
    if (!system_.kernel.can_sample_or_trace(host::open_direct(system_, spec, 0, -1).get())) return;
    throw Refusal(
        EOPNOTSUPP,
        "A direct descriptor is only for counting, and with one of {} its holder might sample or trace.",
        info_.name);
}

std::unique_ptr<PmuEvent> HostPmu::open(EventSpec spec, PmuEvent* leader) {
    if (const auto& driver = description_.known_driver)
        return std::make_unique<OneGroupEvent>(system_, std::move(spec), *driver);

    // Under any other leader it stands alone in the kernel, and the core keeps the group together.
    auto* const host_leader = dynamic_cast<HostEvent*>(leader);
    const bool is_tracepoint = spec.request.type == PERF_TYPE_TRACEPOINT;
    std::unique_ptr<PmuEvent> event = host_leader != nullptr
                                          ? KernelGroup::join(*host_leader, std::move(spec))
                                          : KernelGroup::lead(system_, *shared_, std::move(spec));
    event->shape.intrusive = is_tracepoint;
    return event;
}

bool HostPmu::kernel_has_room(std::span<const Candidate> candidates) {
    std::vector<EventSpec> events;
    for (const Candidate& each : candidates) events.push_back(host_event({each.event}).spec());
    return trials_.fit_together(std::move(events));
}

OpenRequest HostPmu::encode(const EventCode& code) const {
    OpenRequest request{.type = description_.type, .config = code.config};
    if (code.numbering == EventCode::Numbering::pmu) {
        for (const Uncountable& event : description_.uncountable) {
            if (covers(event, code)) throw Refusal(EOPNOTSUPP, "{}", event.why);
        }
        // Older kernels write an empty filter as it is, and count nothing.
        request.config[1] = data::source_filter_of(info_.name).filled_in(code.config[1]);
        return request;
    }

    // The top half of a generic config names a PMU, and a client must not choose which.
    if (!description_.cpu_pmu || code.config[0] > PERF_HW_EVENT_MASK) {
        throw Refusal(ENOENT, "{} has no generic event {:#x}; choose an event from 'perfcore list'.",
                      info_.name, code.config[0]);
    }
    request.type =
        code.numbering == EventCode::Numbering::generic_cache ? PERF_TYPE_HW_CACHE : PERF_TYPE_HARDWARE;
    if (description_.hybrid) request.config[0] |= std::uint64_t{description_.type} << PERF_PMU_TYPE_SHIFT;
    return request;
}

}  // namespace perfcore::host

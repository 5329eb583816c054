#include "backends/host/one_group.hpp"

#include <algorithm>
#include <array>

namespace perfcore::host {
namespace {

OneGroupEvent* one_group_event(Binding binding) { return static_cast<OneGroupEvent*>(binding.event); }

bool needs_new_group(const Change& change) { return !change.starts.empty() || change.kept.empty(); }

}  // namespace

OneGroupEvent::OneGroupEvent(System system, EventSpec spec, const KnownDriver& driver)
    : spec_(std::move(spec)) {
    allowed_counters = first_counters(driver.counters);
    spec_.request.disabled = true;
    spec_.request.exclusive = false;  // The core keeps the others of this PMU off.
    const KernelEvent trial(system, spec_, nullptr);
}

OneGroupEvent::OneGroupEvent(const Saved& saved)
    : spec_(saved.spec), latest_(saved.latest), at_joining_(saved.at_joining) {
    allowed_counters = first_counters(saved.counters);
    if (!saved.lost.empty()) lost_ = Refusal(EIO, "{}", saved.lost);
}

OneGroupEvent::Saved OneGroupEvent::save() const {
    return {spec_, static_cast<unsigned>(allowed_counters.count()), latest_, at_joining_,
            lost_ ? lost_->what() : ""};
}

OneGroupInstance::OneGroupInstance(System system, const Clock& clock, const KnownDriver& driver,
                                   std::function<Cpu()> cpu)
    : InstanceWithoutRegisters(clock), system_(system), clock_(clock), driver_(driver), cpu_(std::move(cpu)) {
    // A second daemon's group would restart this one, and its leaving could stop it.
    meter().exclude_other_daemons_while([this] { return !group_.empty(); });
}

Writes OneGroupInstance::cost(const Change& change) const {
    if (!needs_new_group(change)) return {};
    // A group that was started under a more generous limit cannot be stopped in parts, so it takes a whole
    // window.
    return std::min(driver_.stop * group_.size(), capacity_of(meter().limits())) +
           driver_.start * (change.kept.size() + change.starts.size());
}

void OneGroupInstance::apply(const Change& change) {
    for (const Binding stop : change.stops) std::ranges::replace(owners_, one_group_event(stop), nullptr);
    if (!needs_new_group(change)) return;

    std::vector<OneGroupEvent*> wanted;
    std::ranges::transform(change.kept, std::back_inserter(wanted), one_group_event);
    for (const Binding start : change.starts) wanted.emplace_back(one_group_event(start))->lost_.reset();
    meter().spend(cost(change), [&] {
        const Time stopped_at = clock_.now();
        stop_group();
        try {
            start_group(wanted, stopped_at);
        } catch (const Refusal& refusal) {
            group_.close();
            for (OneGroupEvent* event : wanted) event->lost_ = refusal;
            throw;
        }
    });
}

// The old group goes before the new one is opened, since some kernels restart a PMU's events at each open.
void OneGroupInstance::stop_group() {
    if (group_.empty()) return;
    for (std::size_t member = 0; member < owners_.size(); ++member) {
        try {
            if (member == 0) group_.front()->set_enabled(false);
            if (owners_[member] != nullptr) fetch(member);  // The kernel has read it, so this is free.
        } catch (const Refusal& refusal) {
            if (owners_[member] != nullptr) owners_[member]->lost_ = refusal;
        }
    }
    group_.close();
    owners_.clear();
}

void OneGroupInstance::start_group(const std::vector<OneGroupEvent*>& events, Time stopped_at) {
    if (events.empty()) return;
    for (const OneGroupEvent* event : events) {
        EventSpec spec = event->spec_;
        spec.request.cpu = format_as(cpu_());
        spec.request.disabled = spec.request.pinned = group_.empty();
        group_.open(system_, std::move(spec));
    }
    const Duration pause = clock_.now() - stopped_at;
    group_.front()->set_enabled(true);
    owners_ = events;
    for (OneGroupEvent* event : events) {
        event->latest_.paused += pause;
        event->at_joining_ = event->latest_;
    }
}

Reading OneGroupInstance::read(Binding binding, OperationId /*operation*/) {
    OneGroupEvent* const event = one_group_event(binding);
    if (event->lost_) throw Refusal(*event->lost_);
    const auto member = static_cast<std::size_t>(std::ranges::find(owners_, event) - owners_.begin());
    meter().spend(driver_.read, [&] { fetch(member); });
    return event->latest_;
}

// Members are read one by one, since a group read would pay for those that nobody wants.
void OneGroupInstance::fetch(std::size_t member) {
    OneGroupEvent& event = *owners_.at(member);
    std::array<std::uint64_t, 3> words{};
    if (group_.front()->is_in_error() || group_[member]->read(words).empty())
        throw no_counter_for(event.spec_);

    const auto [count, enabled, running] = words;
    const Reading& base = event.at_joining_;
    if (static_cast<std::int64_t>(base.raw + count - event.latest_.raw) < 0) {
        throw Refusal(
            EIO,
            "A count of {} went backwards, as it does when another perf user starts an event there; "
            "'perfcore doctor' names them.",
            event.spec_.pmu);
    }
    event.latest_.raw = base.raw + count;
    event.latest_.times->enabled = base.times->enabled + Duration{enabled};
    event.latest_.times->running = base.times->running + Duration{running};
}

}  // namespace perfcore::host

#include "backends/intel_uncore/msr_box.hpp"

#include "backends/intel_uncore/box.hpp"

namespace perfcore::intel_uncore {

MsrBox::MsrBox(std::shared_ptr<bus::Msrs> msrs, std::shared_ptr<Package> package,
               std::vector<CounterMsrs> counters, const Clock& clock)
    : IndependentCounters(clock, {.add = {1}, .del = {1}, .add_replaces = true}),
      msrs_(std::move(msrs), meter()),
      package_(std::move(package)),
      counters_(std::move(counters)) {}

// The other boxes are scheduled apart, so by the time of the change this one may be the first or the last.
Writes MsrBox::cost(const Change& change) const {
    const bool may_write_global = package_->global && (joins(change) || leaves(change));
    return IndependentCounters::cost(change) + Writes{may_write_global ? 1U : 0U};
}

void MsrBox::apply(const Change& change) {
    const auto& global = package_->global;
    if (joins(change)) {
        // Even if it is enabled already: an earlier owner may have asked for a freeze on overflow.
        if (global && package_->users == 0) msrs_.write(global->msr, global->enable);
        ++package_->users;
        is_user_ = true;
    }
    IndependentCounters::apply(change);
    if (leaves(change)) {
        is_user_ = false;
        --package_->users;
        if (global && package_->users == 0) msrs_.write(global->msr, 0);
    }
}

void MsrBox::forget_state() {
    if (std::exchange(is_user_, false)) --package_->users;
}

Reading MsrBox::read(Binding binding, OperationId /*operation*/) {
    return {.raw = msrs_.read(counters_[binding.counter].value)};
}

void MsrBox::read_controls(std::span<const Binding> bindings, Controls& controls) {
    constexpr std::uint64_t global_enable = 1U << 29;
    if (const auto& global = package_->global)
        Control::read(msrs_, "UNC_PERF_GLOBAL_CTRL", global->msr, global_enable).require(global_enable);
    for (const Binding each : bindings)
        controls.push_back(Control::read(msrs_, "PERFEVTSEL", counters_[each.counter].select));
}

CounterSource MsrBox::source_of(Binding binding) const {
    return {NamedRegister::of("PERFCTR", counters_[binding.counter].value)};
}

void MsrBox::add(Binding binding) { msrs_.write(counters_[binding.counter].select, select_of(binding)); }

void MsrBox::del(Binding binding) { msrs_.write(counters_[binding.counter].select, 0); }

std::optional<bus::Msr> MsrBox::leftover() const {
    const auto& global = package_->global;
    if (global && msrs_.read(global->msr) != 0) return global->msr;
    for (const CounterMsrs& counter : counters_) {
        if ((msrs_.read(counter.select) & select_enable) != 0) return counter.select;
    }
    return std::nullopt;
}

}  // namespace perfcore::intel_uncore

#include "daemon/service/register_trace.hpp"

#include <algorithm>

#include "backends/bus/interposed.hpp"
#include "core/driver/control.hpp"

namespace perfcore::daemon {
namespace {

class Traced {
public:
    Traced(std::shared_ptr<RegisterTrace> trace, const Setting& bus, std::optional<Cpu> cpu)
        : trace_(std::move(trace)), window_(trace_->add_window(bus, cpu)) {}

    auto read(auto& bus, auto reg) {
        decltype(bus.read(reg)) value = 0;
        trace(reg, value, false, [&] { value = bus.read(reg); });
        return value;
    }
    void write(auto& bus, auto reg, auto value) {
        trace(reg, value, true, [&] { bus.write(reg, value); });
    }

private:
    void trace(auto reg, const auto& value, bool is_write, const auto& access) {
        const auto record = [&](bool failed) {
            trace_->record({.value = value,
                            .address = NamedRegister::of("", reg).address,
                            .window = window_,
                            .bits = 8 * sizeof value,
                            .is_write = is_write,
                            .failed = failed});
        };
        try {
            access();
        } catch (const Refusal&) {
            record(true);
            throw;
        }
        record(false);
    }

    std::shared_ptr<RegisterTrace> trace_;
    std::uint16_t window_;
};

}  // namespace

std::uint16_t RegisterTrace::add_window(const Setting& bus, std::optional<Cpu> cpu) {
    if (windows_.size() > UINT16_MAX) bus.reject("a device can have 65,536 windows.");
    windows_.push_back({bus.origin(), cpu});
    return static_cast<std::uint16_t>(windows_.size() - 1);
}

void RegisterTrace::record(Access access) {
    if (!access.failed) {
        LastValues& last = windows_[access.window].registers[access.address];
        (access.is_write ? last.written : last.read) = access.value;
        last.bits = access.bits;
    }
    if (is_refreshing_) return;
    access.number = made_++;
    access.time = clock_.now();
    std::deque<Access>& kept = access.is_write ? writes_ : reads_;
    if (kept.size() == kept_of_each) kept.pop_front();
    kept.push_back(access);
}

void RegisterTrace::refresh(const std::function<void()>& work) {
    is_refreshing_ = true;
    try {
        work();
    } catch (...) {
        is_refreshing_ = false;
        throw;
    }
    is_refreshing_ = false;
}

std::vector<RegisterTrace::Access> RegisterTrace::accesses() const {
    std::vector<Access> all;
    std::ranges::merge(reads_, writes_, std::back_inserter(all), {}, &Access::number, &Access::number);
    return all;
}

std::shared_ptr<bus::Mmio> TracedBuses::open_mmio(const Setting& bus, const Window& window) {
    auto registers = buses_.open_mmio(bus, window);
    return bus::interpose(std::move(registers), Traced(trace_, bus, window.cpu));
}

std::shared_ptr<bus::Msrs> TracedBuses::open_msrs(const Setting& bus, Cpu cpu) {
    auto registers = buses_.open_msrs(bus, cpu);
    return bus::interpose(std::move(registers), Traced(trace_, bus, cpu));
}

std::shared_ptr<bus::Msrs> TracedBuses::open_some_msrs(const Setting& bus, const Window& window) {
    auto registers = buses_.open_some_msrs(bus, window);
    return bus::interpose(std::move(registers), Traced(trace_, bus, window.cpu));
}

std::shared_ptr<bus::Sprs> TracedBuses::open_sprs(const Setting& bus, Cpu cpu) {
    auto registers = buses_.open_sprs(bus, cpu);
    return bus::interpose(std::move(registers), Traced(trace_, bus, cpu));
}

}  // namespace perfcore::daemon

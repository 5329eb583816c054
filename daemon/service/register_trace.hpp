#pragma once

// What a driver has done to its device, for whoever brings the device up. Every device has a trace, which
// sits between the driver and the bus, and so is the same for any driver and any bus.

#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "core/driver/probe.hpp"

namespace perfcore::daemon {

class RegisterTrace {
public:
    struct Access {
        std::uint64_t number = 0;  ///< among all of the device's, from 0
        Time time;
        std::uint64_t value = 0;
        std::uint32_t address = 0;
        std::uint16_t window = 0;
        std::uint8_t bits = 0;
        bool is_write : 1 = false;
        bool failed : 1 = false;
    };
    struct LastValues {
        std::optional<std::uint64_t> read;
        std::optional<std::uint64_t> written;
        unsigned bits = 0;
    };
    /// One opening of a bus.
    struct TracedWindow {
        std::string origin;
        std::optional<Cpu> cpu;
        std::map<std::uint32_t, LastValues> registers;
    };

    /// Reads are kept apart from writes, so that polls do not push the writes out.
    static constexpr std::size_t kept_of_each = 1024;

    explicit RegisterTrace(const Clock& clock) : clock_(clock) {}

    std::uint16_t add_window(const Setting& bus, std::optional<Cpu> cpu);
    /// Gives it its number and time.
    void record(Access access);
    /// The accesses of `work` only bring the last values up to date.
    void refresh(const std::function<void()>& work);

    const std::vector<TracedWindow>& windows() const { return windows_; }
    /// Oldest first.
    std::vector<Access> accesses() const;

private:
    const Clock& clock_;
    std::vector<TracedWindow> windows_;
    std::deque<Access> reads_;
    std::deque<Access> writes_;
    std::uint64_t made_ = 0;
    bool is_refreshing_ = false;
};

/// The buses as one device's driver is given them.
class TracedBuses final : public Buses {
public:
    TracedBuses(Buses& buses, std::shared_ptr<RegisterTrace> trace)
        : buses_(buses), trace_(std::move(trace)) {}

    std::shared_ptr<bus::Mmio> open_mmio(const Setting& bus, const Window& window) override;
    std::shared_ptr<bus::Msrs> open_msrs(const Setting& bus, Cpu cpu) override;
    std::shared_ptr<bus::Msrs> open_some_msrs(const Setting& bus, const Window& window) override;
    std::shared_ptr<bus::Sprs> open_sprs(const Setting& bus, Cpu cpu) override;
    bool kernel_has_pmu(const std::string& name) const override { return buses_.kernel_has_pmu(name); }

private:
    Buses& buses_;
    std::shared_ptr<RegisterTrace> trace_;
};

}  // namespace perfcore::daemon

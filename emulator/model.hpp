#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/event_code.hpp"
#include "base/settings.hpp"
#include "base/units.hpp"
#include "core/driver/mmio.hpp"
#include "core/driver/numbered.hpp"
#include "emulator/outage.hpp"
#include "proto/events/catalog.hpp"

namespace perfcore::emulator {

/// A model's own record of when it was written to, which owes nothing to the daemon's write budget.
class WriteLog {
public:
    void record(Time time) {
        constexpr std::size_t kept = 100'000;
        times_.push_back(time);
        if (times_.size() > kept) times_.pop_front();
    }
    std::vector<Time> times() const { return {times_.begin(), times_.end()}; }

private:
    std::deque<Time> times_;
};

/// By offset, or by the number of an MSR or SPR.
using RegisterValues = std::map<std::uint32_t, std::uint64_t>;

struct Inspection {
    RegisterValues registers;
    std::vector<Time> write_times;
    bool locked_up = false;
    bool counting = false;  ///< some counter that can be stopped is enabled
};

/// An event, as a model is asked about it.
struct Signal {
    std::string pmu;  ///< for a device that offers several
    EventCode code;
    Exclude exclude;
};

/// A register-level imitation of one device, and of the events that happen around it. It shares no constant
/// with the device's driver, so that a mistake in either fails a test and does not cancel out. An access that
/// the hardware would not accept is a Refusal with EIO.
class Model {
public:
    Model() = default;
    Model(const Model&) = delete;
    Model& operator=(const Model&) = delete;
    virtual ~Model() = default;

    /// The device's registers, or null if they are not of that kind. `cpu` is given to `mmio` only for a
    /// device that each CPU has one of.
    virtual bus::Mmio* mmio(std::optional<Cpu> /*cpu*/) { return nullptr; }
    virtual bus::Msrs* msrs(Cpu /*cpu*/) { return nullptr; }
    virtual bus::Sprs* sprs(Cpu /*cpu*/) { return nullptr; }

    /// Its own names for its events, if it has any, for when no driver gives them.
    virtual const events::Catalog* catalog() const { return nullptr; }

    /// In the units that a client reads. Refuses a rate that the hardware could not reach.
    virtual void set_rate(const Signal& signal, double per_second) = 0;
    /// What has really happened since the start, in the same units.
    virtual std::uint64_t truth(const Signal& signal, Cpu cpu) = 0;
    /// For a device with several PMUs, the log has the writes that concern `pmu`.
    virtual Inspection inspect(const std::string& pmu, Cpu cpu) = 0;

    /// The registers go back to their reset values, as in a suspend. Rates, true counts and the log go on.
    virtual void power_cycle() = 0;

    /// A CPU's `Activity` has just changed.
    virtual void mode_changed(Cpu /*cpu*/) {}

    /// Refuses an access, such as a "64-bit read", and remembers that there was one.
    [[noreturn]] void fault(const char* access, std::uint32_t address);
    std::uint64_t faults() const { return faults_; }
    /// The register at `address`, for a model that lists all of its registers. Any other address is a fault.
    std::uint64_t look_up(const RegisterValues& registers, const char* access, std::uint32_t address);

    Outage outage;

private:
    std::uint64_t faults_ = 0;
};

/// A window of 32-bit registers only.
class Mmio32 : public bus::Mmio {
public:
    explicit Mmio32(Model& model) : model_(model) {}

    using Mmio::read;
    using Mmio::write;
    std::uint64_t read(bus::Reg64 reg) final { model_.fault("64-bit read", reg.offset); }
    void write(bus::Reg64 reg, std::uint64_t /*value*/) final { model_.fault("64-bit write", reg.offset); }

protected:
    Model& model_;
};

/// For `Model::set_rate`: refuses a rate above `fastest`, the most that the device named `who` can count.
void check_rate(std::string_view who, double per_second, double fastest);

}  // namespace perfcore::emulator

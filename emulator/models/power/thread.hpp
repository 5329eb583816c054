#pragma once

#include <array>
#include <map>

#include "base/clock.hpp"
#include "emulator/model.hpp"
#include "emulator/models/power/workload.hpp"

namespace perfcore::emulator::power {

struct Chip {
    std::uint32_t pvr = 0;
    Isa isa = Isa::v2_07;
    bool bare_metal = false;
    bool interrupts = true;

    States supervisor_states() const { return bare_metal ? States() : states_in(kernel_mode); }
    States hypervisor_states() const { return ~(states_in(user_mode) | supervisor_states()); }
};

/// The performance monitor of one hardware thread. An access has the privilege of the SPR number that it
/// uses.
class Thread final : public bus::Sprs {
public:
    Thread(Model& model, const Chip& chip, Clock& clock);

    std::uint64_t read(bus::Spr spr) override;
    void write(bus::Spr spr, std::uint64_t value) override;
    InterruptLine* interrupt() override { return chip_.interrupts ? &interrupt_ : nullptr; }

    void enter(const ModeMix& mix, bool run_latch);
    void set_rate(Happening happening, double per_second);
    std::uint64_t truth(const Tap& tap);
    Inspection inspect();
    void fill_with_junk();
    void power_cycle();

private:
    static constexpr unsigned pmc_count = 6;

    struct Counter {
        Tap tap;
        std::uint32_t offset = 0;  // from the tap's count to the register's value
    };

    std::optional<std::uint64_t> peek(std::uint32_t spr);
    void store(std::uint32_t spr, std::uint64_t value);
    bool problem_state_may(bool write, std::uint32_t spr) const;

    std::uint32_t value_of(unsigned pmc);
    Tap tap_of(unsigned pmc) const;
    bool is_free_running(unsigned pmc) const;
    bool may_overflow(unsigned pmc) const;

    void catch_up();
    void run_until(Time time);
    void react();
    void rewire();
    void check_overflow();
    void schedule();
    void on_timer();

    Model& model_;
    Chip chip_;
    Clock& clock_;
    Workload workload_;
    Time reached_;  // how far the workload has run
    std::optional<Time> next_overflow_;

    std::map<std::uint32_t, std::uint64_t> stored_;  // every register but the PMCs
    std::array<Counter, pmc_count> counters_;
    bool alert_undelivered_ = false;

    InterruptLine interrupt_;
    WriteLog log_;
    Timer timer_;
};

}  // namespace perfcore::emulator::power

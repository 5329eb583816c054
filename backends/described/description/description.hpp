#pragma once

// What a description file says of a memory-mapped PMU, checked, and with every bank spelled out counter by
// counter. docs/descriptions.md defines the format.

#include <cmath>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "backends/described/description/select.hpp"
#include "base/settings.hpp"

namespace perfcore::described {

/// A register, and what its described bits do.
struct Register {
    unsigned bits = 32;
    std::uint64_t stored = 0;   ///< keep what is written
    std::uint64_t shown = 0;    ///< are the device's to change
    std::uint64_t strobes = 0;  ///< act when a one is written, and ignore a zero
    std::uint64_t self_clearing = 0;
    bool is_read = false;  ///< The driver reads it, so to read it does no harm.
};

/// A range of registers that has its own bus. A description lays its windows end to end, in whole pages.
struct RegisterWindow {
    std::string name;  ///< The first has none.
    Offset first = 0;
    std::uint32_t bytes = 0;

    bool holds(Offset offset) const { return offset - first < bytes; }
    /// Where the next one begins.
    Offset end() const { return (first + bytes + 0xfff) & ~Offset{0xfff}; }
};

struct Assignment {
    Field field;
    std::uint64_t value = 0;
};

/// A write, or a wait until a field has a value.
struct Step : Assignment {
    std::optional<Duration> waits_up_to;
};
using Sequence = std::vector<Step>;

/// Starts and stops a counter, or all of them.
struct Switch {
    Assignment on;
    Assignment off;
    /// What can be read while it is off. None if it has only registers that set and clear it.
    std::optional<Assignment> shown_off;
    bool off_to_change = false;
};

/// A bit that the device sets when a counter wraps.
struct OverflowFlag {
    Field status;
    Field clear;
};

/// A counter is polled twice a wrap, by an ordinary process that the scheduler may keep waiting.
constexpr std::chrono::milliseconds shortest_pollable_wrap{10};

inline bool can_be_polled(unsigned width, double peak_per_second) {
    return std::chrono::duration<double>{std::ldexp(1, static_cast<int>(width)) / peak_per_second} >=
           shortest_pollable_wrap;
}

/// What the counters of one bank have in common.
struct Bank {
    /// Events that match may use only these counters of the bank.
    struct Constraint {
        Condition events;
        std::vector<unsigned> counters;
    };

    /// What a counter does when it has reached its largest value. One that freezes stops all others too.
    enum class AtMax { wrap, saturate, freeze };

    std::string origin;
    unsigned width = 64;
    AtMax at_max = AtMax::wrap;
    bool is_said_to_wrap = false;                  ///< and not only taken to
    std::optional<std::uint64_t> peak_per_second;  ///< only 64 bits can do without
    bool counts_down = false;
    bool batched = true;
    Pattern only;
    std::vector<Constraint> constraints;
};

struct Counter {
    std::shared_ptr<const Bank> bank;
    unsigned number = 0;  ///< within its bank
    Offset offset = 0;
    std::optional<Offset> high;  ///< bits 32 and up, if they have a register of their own
    std::optional<Config> fixed_event;
    std::vector<Select> selects;
    std::optional<Switch> enable;
    std::optional<OverflowFlag> overflow;
    /// Whether to stop it before its selects are written.
    bool stops_to_select = false;
    Sequence prepare;                      ///< comes before its selects are written
    Sequence restart;                      ///< takes it away from its largest value
    std::optional<Assignment> cleared_by;  ///< the write that zeroes it, which only the model must know

    bool is_free_running() const { return selects.empty() && !enable; }
    /// The write that stops it, and how to see that it is stopped: its enable, or else a select.
    std::optional<Switch> stopper() const;
};

/// A field that tells the described device from any other.
struct Check {
    Field field;
    std::uint64_t at_least = 0;
    std::uint64_t at_most = 0;
    std::string about;
    std::string origin;
};

using RegisterValues = std::map<Offset, std::uint64_t>;

struct Description {
    std::string name;
    std::string full_name;  ///< a pattern for the PMU's name, or empty
    bool has_msrs = false;  ///< Its offsets are the numbers of MSRs, all in the first window.
    std::vector<RegisterWindow> windows;
    std::map<Offset, Register> registers;
    RegisterValues resets;
    std::vector<Check> checks;
    std::vector<Offset> id_registers;  ///< What follows depends on their values.
    Sequence setup;
    std::vector<Field> watched;      ///< those of `setup` that must keep their values
    std::vector<Assignment> needed;  ///< those without which the model does not count
    std::vector<Switch> enables;
    Sequence start;
    Sequence poll;
    Sequence stop;
    std::vector<Select> filters;  ///< All counters share them.
    std::vector<Counter> counters;
    events::Catalog catalog;
    /// The code of each named event that leaves no term to its user.
    std::map<std::string, Config> codes;

    /// Whether any number of events can run at once.
    bool is_free_running() const;
    bool is_read_only() const;
    const RegisterWindow& window_of(Offset offset) const;
    std::uint32_t bytes() const { return windows.back().end(); }

    bool can_count(const Counter& counter, const Config& code) const { return !bits_at_fault(counter, code); }
    /// The indices of the counters that an event may use, which are all of one width.
    std::vector<unsigned> counters_for(const Config& code) const;
    /// For an event that no counter takes: its terms that are to blame, such as "event=0x66".
    std::string terms_at_fault(const Config& code) const;
    bool filters_agree(const Config& one, const Config& other) const;

private:
    std::optional<Config> bits_at_fault(const Counter& counter, const Config& code) const;
};

/// Refuses anything wrong with a file by its line. `found` has registers that differ from their reset values.
Description parse_description(const Setting& file, const RegisterValues& found = {});

/// The file that a setting names: a shipped one, or one that is relative to the file that names it.
Setting description_file(const Setting& name);

/// The text of a setting, if it is a word that an event string can spell.
const std::string& pmu_name_from(const Setting& name);

}  // namespace perfcore::described

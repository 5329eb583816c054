#pragma once

// What a description file says of a memory-mapped PMU, checked, and with every bank spelled out counter by
// counter. docs/described.md defines the format.

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/settings.hpp"
#include "proto/events/catalog.hpp"

namespace perfcore::described {

using Offset = std::uint32_t;
using Config = decltype(EventCode::config);

/// Adjacent bits of one register.
struct Field {
    Offset offset = 0;
    unsigned shift = 0;
    unsigned width = 0;

    bool operator==(const Field&) const = default;
    std::uint64_t mask() const { return low_bits(width) << shift; }
    std::uint64_t value_in(std::uint64_t word) const { return (word >> shift) & low_bits(width); }
};

/// A register, and what its described bits do.
struct Register {
    unsigned bits = 32;
    std::uint64_t stored = 0;   ///< keep what is written
    std::uint64_t shown = 0;    ///< are the device's to change
    std::uint64_t strobes = 0;  ///< act when a one is written, and ignore a zero
};

struct Assignment {
    Field field;
    std::uint64_t value = 0;
};

/// Starts and stops a counter, or all of them.
struct Switch {
    Assignment on;
    Assignment off;
    /// What can be read while it is off. None if it has only registers that set and clear it.
    std::optional<Assignment> shown_off;
};

/// The event codes in which some terms have given values.
struct Pattern {
    Config mask{};
    Config bits{};

    bool matches(const Config& code) const;
};

/// A field that tells a counter what to count.
struct Select {
    Field field;
    std::optional<events::Format> term;
    std::uint64_t constant = 0;  ///< its value, if it has no term
    std::uint64_t at_most = 0;
    std::optional<std::uint64_t> off;  ///< the value that stops the counter

    std::uint64_t value_for(const Config& code) const;
};

/// A bit that the device sets when a counter wraps.
struct OverflowFlag {
    Field status;
    Field clear;
};

/// What the counters of one bank have in common.
struct Bank {
    /// Events that match may use only these counters of the bank.
    struct Constraint {
        Pattern events;
        std::vector<unsigned> counters;
    };

    std::string origin;
    unsigned width = 64;
    std::optional<std::uint64_t> peak_per_second;  ///< only 64 bits can do without
    bool counts_down = false;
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

    bool is_free_running() const { return selects.empty() && !enable; }
    bool can_count(const Config& code) const;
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

struct Description {
    std::string name;
    std::uint32_t window_bytes = 0;
    std::map<Offset, Register> registers;
    std::vector<Check> checks;
    std::vector<Assignment> setup;
    std::vector<Field> watched;  ///< those of `setup` that must keep their values
    std::vector<Switch> enables;
    std::vector<Counter> counters;
    events::Catalog catalog;
    /// The code of each named event that leaves no term to its user.
    std::map<std::string, Config> codes;

    bool is_free_running() const;
    bool is_read_only() const { return is_free_running() && setup.empty() && enables.empty(); }
    /// The indices of the counters that an event may use, which are all of one width.
    std::vector<unsigned> counters_for(const Config& code) const;
};

/// Refuses anything wrong with a file by its line.
Description parse_description(const Setting& file);

/// The description that a setting names: a shipped one, or a file relative to the one that names it.
Description load_description(const Setting& name);

/// The text of a setting, if it is a word that an event string can spell.
const std::string& pmu_name_from(const Setting& name);

}  // namespace perfcore::described

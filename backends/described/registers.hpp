#pragma once

#include <memory>
#include <vector>

#include "backends/described/description/description.hpp"
#include "core/driver/control.hpp"
#include "core/driver/metered.hpp"

namespace perfcore::described {

/// One write: new values for some bits of a register.
struct Edit {
    Offset offset = 0;
    std::uint64_t mask = 0;
    std::uint64_t bits = 0;
};

/// One edit for each register that the assignments touch, in the order of their first mention.
std::vector<Edit> edits_for(const std::vector<Assignment>& assignments);

/// A described device's registers, each accessed at its own width.
class Registers {
public:
    Registers(const Description& description, std::shared_ptr<bus::Mmio> window, WriteMeter& meter)
        : layout_(description.registers), window_(std::move(window), meter) {}

    std::uint64_t read(const Field& field) { return field.value_in(read_whole(field.offset)); }
    /// As a count that goes up, whichever way the counter does.
    std::uint64_t read(const Counter& counter);
    Control read_control(const char* name, const Field& field);
    /// False if it is on, or cannot be read.
    bool is_seen_off(const Switch& each) { return each.shown_off && holds(*each.shown_off); }

    /// Makes at most one write, which leaves the register's other bits as they are.
    void write(const Edit& edit);
    void write(const Assignment& assignment) { write(edits_for({assignment}).front()); }

private:
    bool holds(const Assignment& assignment) { return read(assignment.field) == assignment.value; }
    std::uint64_t read_whole(Offset offset);

    const std::map<Offset, Register>& layout_;
    MeteredMmio window_;
};

}  // namespace perfcore::described

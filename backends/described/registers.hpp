#pragma once

#include <memory>
#include <span>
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

/// For each of a description's windows, the copies that the device has of it. They are all written alike, and
/// their counters are added up.
using Windows = std::vector<std::vector<std::shared_ptr<bus::Mmio>>>;

/// A described device's registers, each accessed at its own width.
class Registers {
public:
    Registers(const Description& description, const Windows& windows, WriteMeter& meter);

    /// Of the first copy.
    std::uint64_t read_whole(Offset offset) { return read_whole(offset, copies_of(offset).front()); }
    std::uint64_t read(const Field& field) { return field.value_in(read_whole(field.offset)); }

    struct CounterValue {
        std::uint64_t sum = 0;
        std::uint64_t largest = 0;  ///< of any one copy
    };
    /// As a count that goes up, whichever way the counter does.
    CounterValue read(const Counter& counter);
    Control read_control(const char* name, const Field& field);
    /// The switch's register in the first copy that shows it on, or off. One that reads 0 is not on, unless 0
    /// turns it on.
    std::optional<std::uint64_t> register_where(const Switch& each, bool is_on);
    bool is_seen_off(const Switch& each) { return register_where(each, false).has_value(); }
    /// Refuses a device that fails one of the description's checks, with EIO.
    void check_identity();
    /// Reads each register that the driver would read at some time.
    void read_all();

    /// Leaves the register's other bits as they are, and writes nothing if these have their values already.
    void write(const Edit& edit) { write(edit, copies_of(edit.offset), false); }
    /// Returns whether that copy is the last.
    bool write_to_one(const Edit& edit, std::size_t copy);
    void write(const Assignment& assignment) { write(edits_for({assignment}).front()); }
    void write(const std::vector<Assignment>& assignments);
    /// Makes every write, in order, and refuses with ETIMEDOUT if a wait is in vain.
    void run(const Sequence& steps);

    std::size_t copies(Offset offset) const { return windows_[window_number(offset)].size(); }
    Writes cost_of(const Assignment& assignment) const { return {copies(assignment.field.offset)}; }
    Writes cost_of(const std::vector<Assignment>& assignments) const;
    Writes cost_of(const Sequence& steps) const;

private:
    std::size_t window_number(Offset offset) const;
    std::vector<MeteredMmio>& copies_of(Offset offset) { return windows_[window_number(offset)]; }
    Offset within_window(Offset offset) const { return offset - description_.window_of(offset).first; }
    std::uint64_t read_whole(Offset offset, bus::Mmio& copy);
    void write(const Edit& edit, std::span<MeteredMmio> copies, bool always);
    void await(const Step& step);

    const Description& description_;
    std::vector<std::vector<MeteredMmio>> windows_;
};

}  // namespace perfcore::described

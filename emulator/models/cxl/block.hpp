#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

#include "emulator/models/cxl/design.hpp"
#include "emulator/models/cxl/traffic.hpp"

namespace perfcore::emulator::cxl {

/// The counters of a CPMU, with their overflows and freezes. It stands at one moment until `run_until` moves
/// it on. Times are since the start, and Duration::max() is never.
class Block {
public:
    struct Counter {
        std::uint64_t configuration = 0;
        std::array<std::uint32_t, 8> filters{};
        std::uint64_t value = 0;

        const Stream* source = nullptr;  ///< null while disabled
        Uint128 seen = 0;                ///< how far along `source` it has come
        /// Events that came after its overflow but in the same nanosecond. They count after the freeze, so
        /// that a freeze loses exactly the events of its length.
        Uint128 held_over = 0;
        bool awaits_residual = false;  ///< it has wrapped, and the freeze has yet to act
    };

    Block(const Design& design, Traffic& traffic);

    void run_until(Duration time);
    Duration now() const { return now_; }
    /// When `take_interrupt` next needs asking, unless something is changed first.
    Duration next_alarm() const;
    /// Whether an interrupt has arrived since the last call.
    bool take_interrupt();

    const std::vector<Counter>& counters() const { return counters_; }
    std::uint64_t status() const { return status_; }
    std::uint64_t frozen() const { return frozen_; }
    /// When an overflow last froze it, if one has since the last call.
    std::optional<Duration> take_freeze_time() { return std::exchange(frozen_at_, std::nullopt); }
    bool counting() const;

    void configure(unsigned n, std::uint64_t word);
    void set_filter(unsigned n, unsigned filter, std::uint32_t value);
    void set_value(unsigned n, std::uint64_t value);
    void clear_status(std::uint64_t bits);
    void set_frozen(std::uint64_t bits);
    /// To the state after power-on.
    void reset();
    /// As a crashed owner might have left it: enabled, flagged, partly frozen and about to overflow.
    void fill_with_junk();

private:
    Uint128 modulus() const { return Uint128{low_bits(design_.bits)} + 1; }
    bool runs(unsigned n) const;
    bool freezes_on_overflow(const Counter& counter) const;
    /// The value, with its carry, at which an overflow takes effect.
    Uint128 limit_of(const Counter& counter) const;
    /// The next overflow of a counter that has this configuration bit.
    Duration next_overflow(std::uint64_t with_bit) const;
    void step_to(Duration time);
    /// Returns whether this freezes the block.
    bool add(unsigned n, Uint128 events);
    void follow(unsigned n);

    const Design& design_;
    Traffic& traffic_;
    std::vector<Counter> counters_;
    std::uint64_t status_ = 0;
    std::uint64_t frozen_ = 0;
    std::optional<Duration> frozen_at_;
    Duration now_{};
    Duration interrupt_at_ = Duration::max();
};

}  // namespace perfcore::emulator::cxl

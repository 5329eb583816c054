#pragma once

#include <algorithm>

#include "base/units.hpp"

namespace perfcore {

/// Holds one kind of work to a share of the loop's time. Work that took `t`, at one part in `n`, is paid for
/// after `n * t`, and more may start while no more than `credit` is owed.
class TimeShare {
public:
    static constexpr Duration credit = std::chrono::milliseconds{8};

    Time next_turn() const { return paid_at_ - credit; }

    void spend(Time start, Time end, std::size_t one_part_in) {
        // Anything longer is more likely the daemon's wait for a CPU than its work.
        constexpr Duration longest_work = std::chrono::milliseconds{2};
        paid_at_ = std::max(paid_at_, start) +
                   (std::min(end - start, longest_work) * static_cast<Duration::rep>(one_part_in));
    }

private:
    Time paid_at_{};
};

}  // namespace perfcore

#pragma once

#include <algorithm>

#include "base/units.hpp"

namespace perfcore::emulator {

/// A queue of register writes that a device works off one at a time. To overrun it latches a lockup.
class WriteBuffer {
public:
    WriteBuffer(int depth, Duration drain_time) : depth_(depth), drain_time_(drain_time) {}

    void accept(Time now) {
        empty_at_ = std::max(empty_at_, now) + drain_time_;
        if (empty_at_ - now > drain_time_ * depth_) overrun_ = true;
    }
    bool overrun() const { return overrun_; }

private:
    int depth_;
    Duration drain_time_;
    Time empty_at_ = Time::min();
    bool overrun_ = false;
};

}  // namespace perfcore::emulator

#pragma once

// For how long tasks of a cgroup have run on one CPU, on a machine that reports its task switches. As in
// Linux, that is the enabled time of the cgroup's events there.

#include "core/common/operations.hpp"

namespace perfcore {

class CgroupTime final : public TaskTimeline {
public:
    explicit CgroupTime(const Clock& clock) : clock_(clock) {}

    Duration elapsed() override { return entered_ ? ran_ + (clock_.now() - *entered_) : ran_; }
    Duration elapsed_in(OperationId /*operation*/) override { return elapsed(); }
    bool is_away() const override { return !entered_; }

    void set_running(bool running) {
        ran_ = elapsed();
        entered_ = running ? std::optional(clock_.now()) : std::nullopt;
    }

private:
    const Clock& clock_;
    Duration ran_{};
    std::optional<Time> entered_;
};

}  // namespace perfcore

#include "core/common/operations.hpp"

namespace perfcore {

OperationQueue::Operation::Operation(OperationQueue& operations) : operations_(operations) {
    if (operations_.depth_++ == 0) ++operations_.count_;
}

// NOLINTNEXTLINE(bugprone-exception-escape): deferred work that throws has left the core half changed
OperationQueue::Operation::~Operation() {
    do_deferred_work();
    --operations_.depth_;
}

void OperationQueue::Operation::do_deferred_work() const {
    if (operations_.depth_ > 1) return;
    operations_.monitor_.check_machine();
    while (!operations_.deferred_.empty()) {
        DeferredWork& work = *operations_.deferred_.front();
        work.cancel();
        const auto action = work.action_;  // a copy, which outlives work that destroys itself
        action();
    }
}

std::function<void()> OperationQueue::as_operation(std::function<void()> action) {
    return [this, action = std::move(action)] {
        const Operation operation(*this);
        action();
    };
}

void DeferredWork::request() {
    if (!entry_) entry_ = operations_.deferred_.insert(operations_.deferred_.end(), this);
}

void DeferredWork::cancel() {
    if (entry_) operations_.deferred_.erase(*std::exchange(entry_, std::nullopt));
}

}  // namespace perfcore

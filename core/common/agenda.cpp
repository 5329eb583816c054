#include "core/common/agenda.hpp"

namespace perfcore {

Agenda::Operation::Operation(Agenda& agenda) : agenda_(agenda) {
    if (agenda_.depth_++ == 0) ++agenda_.operations_;
}

// NOLINTNEXTLINE(bugprone-exception-escape): a chore that throws has left the core half changed
Agenda::Operation::~Operation() {
    do_chores();
    --agenda_.depth_;
}

void Agenda::Operation::do_chores() const {
    if (agenda_.depth_ > 1) return;
    agenda_.lookout_.look_around();
    while (!agenda_.chores_.empty()) {
        Chore& chore = *agenda_.chores_.front();
        chore.cancel();
        const auto action = chore.action_;  // a copy, which outlives a chore that destroys itself
        action();
    }
}

std::function<void()> Agenda::as_operation(std::function<void()> action) {
    return [this, action = std::move(action)] {
        const Operation operation(*this);
        action();
    };
}

void Chore::request() {
    if (!entry_) entry_ = agenda_.chores_.insert(agenda_.chores_.end(), this);
}

void Chore::cancel() {
    if (entry_) agenda_.chores_.erase(*std::exchange(entry_, std::nullopt));
}

}  // namespace perfcore

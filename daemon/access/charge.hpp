#pragma once

#include <cstddef>
#include <utility>

namespace perfcore::daemon {

/// An amount that is part of a total for as long as this lives.
class Charge {
public:
    Charge() = default;
    Charge(std::size_t& total, std::size_t amount) : total_(&total) { set(amount); }
    Charge(Charge&& other) noexcept
        : total_(std::exchange(other.total_, nullptr)), amount_(std::exchange(other.amount_, 0)) {}
    Charge& operator=(Charge other) noexcept {
        std::swap(total_, other.total_);
        std::swap(amount_, other.amount_);
        return *this;
    }
    ~Charge() { set(0); }

    std::size_t amount() const { return amount_; }
    void set(std::size_t amount) {
        if (total_ != nullptr) *total_ += amount - std::exchange(amount_, amount);
    }

private:
    std::size_t* total_ = nullptr;
    std::size_t amount_ = 0;
};

}  // namespace perfcore::daemon

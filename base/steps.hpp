#pragma once

// Long work is written as a coroutine that returns to the event loop between its steps.
//
//     Steps<int> total(const Items& items) {
//         int sum = 0;
//         for (const Item& item : items) {
//             sum += co_await on_worker([&] { return weigh(item); });
//             co_await next_step();
//         }
//         co_return sum;
//     }
//
// Timers and other clients run at each co_await, so the coroutine must not be within an operation of the core
// there, or hold anything that they can change. A Job runs the outermost coroutine.

#include <coroutine>
#include <exception>
#include <functional>
#include <optional>
#include <utility>
#include <variant>

namespace perfcore {

/// Work for another thread. It may touch only what nothing on the loop changes meanwhile, and never throws.
using Errand = std::function<void()>;

namespace detail {

/// Where a Job goes on, and what must be done first.
struct Progress {
    std::coroutine_handle<> next;
    Errand errand;
};

class Pause : public std::suspend_always {
public:
    explicit Pause(Errand errand) : errand_(std::move(errand)) {}

    template <typename Promise>
    void await_suspend(std::coroutine_handle<Promise> paused) {
        *paused.promise().progress = {paused, std::move(errand_)};
    }

private:
    Errand errand_;
};

/// What a coroutine or an errand has returned or thrown.
template <typename T>
struct Outcome {
    void return_value(T returned) { value = std::move(returned); }
    void unhandled_exception() { error = std::current_exception(); }
    T take() {
        if (error) std::rethrow_exception(error);
        return std::move(*value);
    }

    std::optional<T> value;
    std::exception_ptr error;
};

}  // namespace detail

/// A coroutine that starts when it is awaited. With no result it ends in `co_return {}`.
template <typename T = std::monostate>
class [[nodiscard]] Steps {
public:
    struct promise_type : detail::Outcome<T> {
        struct ReturnToCaller : std::suspend_always {
            std::coroutine_handle<> await_suspend(std::coroutine_handle<promise_type> ended) const noexcept {
                return ended.promise().caller;
            }
        };

        Steps get_return_object() { return Steps(std::coroutine_handle<promise_type>::from_promise(*this)); }
        std::suspend_always initial_suspend() const noexcept { return {}; }
        ReturnToCaller final_suspend() const noexcept { return {}; }

        detail::Progress* progress = nullptr;
        std::coroutine_handle<> caller = std::noop_coroutine();
    };

    Steps(Steps&& other) noexcept : handle_(std::exchange(other.handle_, nullptr)) {}
    Steps& operator=(Steps&& other) noexcept {
        std::swap(handle_, other.handle_);
        return *this;
    }
    ~Steps() {
        if (handle_) handle_.destroy();
    }

    bool await_ready() const { return false; }
    template <typename Promise>
    std::coroutine_handle<> await_suspend(std::coroutine_handle<Promise> caller) const {
        handle_.promise().progress = caller.promise().progress;
        handle_.promise().caller = caller;
        return handle_;
    }
    T await_resume() const { return handle_.promise().take(); }

private:
    friend class Job;
    explicit Steps(std::coroutine_handle<promise_type> handle) : handle_(handle) {}

    std::coroutine_handle<promise_type> handle_;
};

/// Returns to the loop. The next step comes once `errand`, if there is one, has been run.
inline detail::Pause next_step(Errand errand = {}) { return detail::Pause(std::move(errand)); }

/// Calls `work` as an Errand, and gives what it returns or throws.
template <typename Work>
Steps<std::invoke_result_t<const Work&>> on_worker(const Work& work) {
    detail::Outcome<std::invoke_result_t<const Work&>> outcome;
    co_await next_step([&] {
        try {
            outcome.return_value(work());
        } catch (...) {
            outcome.unhandled_exception();
        }
    });
    co_return outcome.take();
}

/// Runs a coroutine, one step at a time. It may be destroyed between steps, but not while its errand is out.
class Job {
public:
    explicit Job(Steps<> steps) : steps_(std::move(steps)), progress_{steps_.handle_} {
        steps_.handle_.promise().progress = &progress_;
    }
    Job(const Job&) = delete;
    Job& operator=(const Job&) = delete;

    bool has_errand() const { return progress_.errand != nullptr; }
    /// Whoever takes it must have run it before the next step. Otherwise that step runs it.
    Errand take_errand() { return std::exchange(progress_.errand, nullptr); }

    /// Returns false after the last step, or throws what the coroutine did.
    bool step() {
        if (has_errand()) take_errand()();
        progress_.next.resume();
        if (!steps_.handle_.done()) return true;
        steps_.await_resume();
        return false;
    }

    /// For where there is no loop to return to.
    void finish() {
        while (step()) continue;
    }

private:
    Steps<> steps_;
    detail::Progress progress_;
};

}  // namespace perfcore

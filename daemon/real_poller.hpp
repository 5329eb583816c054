#pragma once

#include "base/poller.hpp"
#include "daemon/asio.hpp"

namespace perfcore::daemon {

/// Waits for descriptors on an Asio loop.
class RealPoller final : public Poller {
public:
    explicit RealPoller(asio::io_context& loop) : loop_(loop) {}

    std::unique_ptr<Watch> watch(int fd, std::function<void()> action) override {
        return std::make_unique<LoopWatch>(std::make_shared<Waiter>(loop_, fd, std::move(action)));
    }

private:
    struct Waiter {
        Waiter(asio::io_context& loop, int fd, std::function<void()> on_ready)
            : descriptor(loop, fd), action(std::move(on_ready)) {}
        asio::posix::stream_descriptor descriptor;
        std::function<void()> action;
    };

    class LoopWatch final : public Watch {
    public:
        explicit LoopWatch(std::shared_ptr<Waiter> waiter) : waiter_(std::move(waiter)) { await(waiter_); }
        ~LoopWatch() override { waiter_->descriptor.release(); }

    private:
        static void await(const std::shared_ptr<Waiter>& waiter) {
            waiter->descriptor.async_wait(asio::posix::descriptor_base::wait_read,
                                          [waiter](AsioError /*error*/) {
                                              if (waiter->descriptor.is_open()) waiter->action();
                                              if (waiter->descriptor.is_open()) await(waiter);
                                          });
        }

        std::shared_ptr<Waiter> waiter_;
    };

    asio::io_context& loop_;
};

}  // namespace perfcore::daemon

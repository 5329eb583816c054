#pragma once

// Counts regions of the calling thread's own code; docs/library.md is the manual. The daemon only opens the
// events. After that each call goes straight to the kernel, and works even if the daemon has gone.

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include <perfcore/client.hpp>

namespace perfcore::client {

/// What one event has counted in all regions since the last reset.
struct RegionCount {
    std::uint64_t value = 0;
    proto::Nanoseconds time_enabled{};
    proto::Nanoseconds time_running{};
    /// The estimate for all of `time_enabled`, which is `value` unless the kernel multiplexed the group. None
    /// if it never ran.
    std::optional<std::uint64_t> scaled;
};

/// A group of events that counts the thread that made it, while it is started. Use it from one thread at a
/// time.
class RegionCounter {
public:
    /// Keeps its counter started for as long as it lives.
    class [[nodiscard]] Region {
    public:
        explicit Region(RegionCounter& counter) : counter_(counter) { counter_.start(); }
        Region(const Region&) = delete;
        Region& operator=(const Region&) = delete;
        ~Region() { counter_.stop(); }

    private:
        RegionCounter& counter_;
    };

    /// Each event is a string such as "instructions:u", and the first leads. The counter begins stopped.
    explicit RegionCounter(const std::vector<std::string>& events);
    RegionCounter(Client& daemon, const std::vector<std::string>& events);
    RegionCounter(RegionCounter&&) noexcept;
    RegionCounter& operator=(RegionCounter&&) noexcept;
    ~RegionCounter();

    std::size_t size() const;

    Region measure() { return Region(*this); }
    /// Starts nest: the counter runs until each has had its stop. Throws in any other thread or process.
    void start();
    void stop() noexcept;
    void reset();

    /// In the order of the events. It may be started or stopped.
    std::vector<RegionCount> read();
    /// The same, with no allocation. `counts` must have `size()` items.
    void read(std::span<RegionCount> counts);
    /// Whether a read of the started counter, by its own thread, can do without a system call.
    bool has_rdpmc() const;

private:
    struct Group;
    Group& group() const;

    std::unique_ptr<Group> group_;
};

}  // namespace perfcore::client

#pragma once

// The layout of a shared page, and both sides of its sequence lock. docs/shared-memory.md is its manual.

#include <algorithm>
#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <span>

#include "perfcore/messages.hpp"

namespace perfcore::proto {

/// The first 32 bits of the lifeline have this bit once the daemon has died: Linux's FUTEX_OWNER_DIED.
constexpr std::uint32_t daemon_died = 0x4000'0000;

/// A view of a header and two copies of the counts.
///
/// The writer fills the copy that is not being read, and then advances the sequence, whose lowest bit chooses
/// the copy. So a reader never waits for a writer that is descheduled or dead.
class PageView {
public:
    static constexpr std::uint64_t format_version = 1;

    static constexpr std::size_t bytes_for(std::size_t events) {
        return sizeof(Header) + (2 * events * sizeof(Entry));
    }

    explicit PageView(std::byte* page)
        : header_(reinterpret_cast<Header*>(page)),
          entries_(reinterpret_cast<Entry*>(page + sizeof(Header))) {}

    // These are for the daemon, whose page starts as zeros.

    void begin(std::size_t events) const {
        header_->format.store(format_version, relaxed);
        header_->events.store(events, relaxed);
    }

    void publish(std::span<const PageCount> counts, Nanoseconds next_due) const {
        const std::uint64_t next = header_->sequence.load(relaxed) + 1;
        // A reader that sees any of these stores must also see the sequence that took their copy out of use.
        std::atomic_thread_fence(std::memory_order_release);
        for (Entry* entry = copy_for(next); const PageCount& count : counts) store(count, *entry++);
        header_->next_due.store(word_of(next_due), relaxed);
        header_->sequence.store(next, std::memory_order_release);
    }

    void end() const { header_->ended.store(1, relaxed); }

    // These are for a client.

    std::uint64_t format() const { return header_->format.load(relaxed); }
    std::size_t events() const { return header_->events.load(relaxed); }
    bool ended() const { return header_->ended.load(relaxed) != 0; }
    /// This is zero on the manual clock.
    Nanoseconds next_due() const { return time_in(header_->next_due); }

    PageCount read(std::size_t index) const {
        return from_one_publication([&](const Entry* entries) { return load(entries[index]); });
    }

    /// Fills `counts` from one publication, starting with its count number `first`.
    void read(std::size_t first, std::span<PageCount> counts) const {
        from_one_publication([&](const Entry* entries) {
            return std::transform(entries + first, entries + first + counts.size(), counts.begin(), load);
        });
    }

private:
    using Word = std::atomic<std::uint64_t>;
    static constexpr auto relaxed = std::memory_order_relaxed;

    struct Header {
        Word format, events, sequence, next_due, ended;
        std::array<Word, 3> reserved;
    };
    struct Entry {
        Word timestamp, handle, status, value, time_enabled, time_running, scaled, margin;
    };
    static_assert(Word::is_always_lock_free && sizeof(Header) == 64 && sizeof(Entry) == 64);

    enum Status : std::uint64_t {
        state_bits = 0xff,
        has_scaled = 1 << 8,
        has_margin = 1 << 9,
        stale = 1 << 10,
        late_poll = 1 << 11,
        gap = 1 << 12,
        closed = 1 << 13,
    };

    Entry* copy_for(std::uint64_t sequence) const { return entries_ + (sequence % 2 * events()); }

    template <typename Read, typename Result = std::invoke_result_t<Read, const Entry*>>
    Result from_one_publication(Read read) const {
        for (;;) {
            const std::uint64_t sequence = header_->sequence.load(std::memory_order_acquire);
            const Result result = read(copy_for(sequence));
            std::atomic_thread_fence(std::memory_order_acquire);
            if (header_->sequence.load(relaxed) == sequence) return result;
        }
    }

    static std::uint64_t word_of(Nanoseconds time) { return static_cast<std::uint64_t>(time.count()); }
    static Nanoseconds time_in(const Word& word) {
        return Nanoseconds{static_cast<Nanoseconds::rep>(word.load(relaxed))};
    }

    static void store(const PageCount& count, Entry& entry) {
        const auto bit = [](Status status, bool is_set) { return is_set ? std::uint64_t{status} : 0; };
        entry.timestamp.store(word_of(count.timestamp), relaxed);
        entry.handle.store(static_cast<std::uint64_t>(count.handle), relaxed);
        entry.status.store(
            static_cast<std::uint64_t>(count.state) | bit(has_scaled, count.scaled.has_value()) |
                bit(has_margin, count.margin.has_value()) | bit(stale, count.stale) |
                bit(late_poll, count.late_poll) | bit(gap, count.gap) | bit(closed, count.closed),
            relaxed);
        entry.value.store(count.value, relaxed);
        entry.time_enabled.store(word_of(count.time_enabled), relaxed);
        entry.time_running.store(word_of(count.time_running), relaxed);
        entry.scaled.store(count.scaled.value_or(0), relaxed);
        entry.margin.store(count.margin.value_or(0), relaxed);
    }

    static PageCount load(const Entry& entry) {
        const std::uint64_t status = entry.status.load(relaxed);
        const auto number_if = [&](Status is_there, const Word& word) {
            return (status & is_there) != 0 ? std::optional(word.load(relaxed)) : std::nullopt;
        };
        return {.timestamp = time_in(entry.timestamp),
                .handle = Handle{entry.handle.load(relaxed)},
                .state = static_cast<State>(
                    std::min(status & state_bits, static_cast<std::uint64_t>(State::error))),
                .value = entry.value.load(relaxed),
                .time_enabled = time_in(entry.time_enabled),
                .time_running = time_in(entry.time_running),
                .scaled = number_if(has_scaled, entry.scaled),
                .margin = number_if(has_margin, entry.margin),
                .stale = (status & stale) != 0,
                .late_poll = (status & late_poll) != 0,
                .gap = (status & gap) != 0,
                .closed = (status & closed) != 0};
    }

    Header* header_;
    Entry* entries_;
};

}  // namespace perfcore::proto

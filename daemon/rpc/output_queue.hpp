#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "daemon/session/notification_sink.hpp"

namespace perfcore::daemon {

/// The bytes and descriptors that wait to be sent to one client.
///
/// Each message is a line, except that the answers to a batch share one. Notifications that arise while a
/// line is unfinished are held back until it ends. At most one queued answer has descriptors.
class OutputQueue {
public:
    /// The descriptors of an answer, and the error that replaces it if the kernel will not pass them.
    struct Parcel {
        Enclosure enclosure;
        std::string error;
        std::size_t bytes_before = 0;  ///< The queue sets this and `bytes`, to find the answer again.
        std::size_t bytes = 0;
    };

    struct SavedParcel {
        SavedDescriptor file{};
        std::optional<std::int64_t> subscription;
        std::string error;
        std::size_t bytes_before = 0;
        std::size_t bytes = 0;
    };
    struct Saved {
        std::string unsent_hex;  ///< It can begin within a character.
        std::size_t answer_bytes = 0;
        bool in_batch = false;
        bool line_begun = false;
        std::string held;
        std::optional<SavedParcel> parcel;

        /// For a client that is to be turned away: the unsent bytes, with their last line ended.
        std::string whole_lines() const;
    };

    /// No answer or notification may be unfinished, though a batch may.
    Saved save(LentDescriptors& lent) const;
    void restore(const Saved& saved, ReceivedDescriptors& received);

    /// Adds a part of an answer whose end is still to come.
    void add_part(std::string_view part);
    /// Adds a whole answer, or the end of one that was begun with `add_part`.
    void add_answer(std::string_view answer, std::optional<Parcel> parcel = {});
    /// `params` is JSON.
    void add_notification(const char* method, std::string_view params);
    /// Adds a part of the `params` of the one notification that is unfinished, or begins that.
    void add_notification_part(const char* method, std::string_view part, bool is_last);
    void begin_batch() { in_batch_ = true; }
    /// Ends the line of a batch or an answer, if one was begun, and queues the notifications that waited.
    void end_line();

    std::string_view unsent() const { return std::string_view(buffer_).substr(sent_); }
    /// The bytes that can go in the next call, which stop short of an answer that has descriptors.
    std::string_view next_bytes() const;
    /// The descriptors that must go with those bytes.
    std::vector<int> next_descriptors() const;
    void mark_sent(std::size_t bytes);
    /// Replaces the answer that has descriptors by its error, and returns any subscription that they were
    /// for.
    std::optional<std::int64_t> give_up_parcel();

    bool has_parcel() const { return parcel_.has_value(); }
    /// How many bytes of answers are queued, if everything that was sent is counted against answers first.
    std::size_t answer_bytes() const { return answer_bytes_; }
    std::size_t waiting_bytes() const { return unsent().size() + held_.size() + draft_.size(); }
    /// This includes sent bytes whose memory has not been given back yet.
    std::size_t buffered_bytes() const { return buffer_.size() + held_.size() + draft_.size(); }

private:
    void append(std::string_view text);

    std::string buffer_;
    std::size_t sent_ = 0;
    std::size_t answer_bytes_ = 0;
    std::optional<Parcel> parcel_;
    bool in_batch_ = false;
    bool line_begun_ = false;
    bool answer_begun_ = false;
    std::string held_;
    /// An unfinished notification goes out as it is made, unless another line had begun before it.
    enum class Unfinished { none, in_buffer, in_draft } notification_ = Unfinished::none;
    std::string draft_;
};

}  // namespace perfcore::daemon

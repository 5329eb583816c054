#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <utility>

namespace perfcore::daemon {

/// Drops the `used` front of a buffer once that is half of it, and gives back memory that a burst has left.
inline void compact(std::string& buffer, std::size_t& used) {
    constexpr std::size_t spare_bytes = 16'384;
    if (used * 2 < buffer.size()) return;
    buffer.erase(0, std::exchange(used, 0));
    if (buffer.capacity() > 2 * buffer.size() + spare_bytes) buffer.shrink_to_fit();
}

/// Cuts a byte stream into lines, and never holds much more than one of them.
class LineReader {
public:
    struct Line {
        std::string_view text;  ///< It is valid until the next `append` or `tidy`
        bool too_long = false;  ///< This is reported at once, and the rest of the line is dropped.
    };

    void append(std::string_view bytes) { buffer_ += bytes; }
    void tidy() { compact(buffer_, consumed_); }
    std::size_t size() const { return buffer_.size(); }
    std::string_view unread() const { return std::string_view(buffer_).substr(consumed_); }
    /// Whether it is in a line that was too long.
    bool dropping() const { return dropping_; }
    void drop_rest_of_line() { dropping_ = true; }

    std::optional<Line> next(std::size_t longest_line) {
        for (;;) {
            const std::size_t end = buffer_.find('\n', consumed_ + searched_);
            const std::string_view text = std::string_view(buffer_).substr(consumed_, end - consumed_);
            const bool complete = end != std::string::npos;
            if (!complete && !dropping_ && text.size() <= longest_line) {
                searched_ = text.size();
                return std::nullopt;
            }
            consumed_ = complete ? end + 1 : buffer_.size();
            searched_ = 0;
            if (!std::exchange(dropping_, !complete)) return Line{text, text.size() > longest_line};
            if (!complete) return std::nullopt;
        }
    }

private:
    std::string buffer_;
    std::size_t consumed_ = 0;
    /// This many unconsumed bytes have no newline, so a line that is sent a byte at a time is scanned once.
    std::size_t searched_ = 0;
    bool dropping_ = false;
};

}  // namespace perfcore::daemon

#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <utility>

namespace perfcore::daemon {

/// Cuts a byte stream into lines, and never holds much more than one of them.
class LineReader {
public:
    static constexpr std::size_t longest_line = std::size_t{1} << 20;

    struct Line {
        std::string_view text;  ///< valid until the next `append`
        bool too_long = false;  ///< reported as soon as it is known; the rest of the line is dropped
    };

    void append(std::string_view bytes) {
        buffer_.erase(0, std::exchange(consumed_, 0));
        buffer_ += bytes;
    }

    std::optional<Line> next() {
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
    std::size_t searched_ = 0;  // of the rest, so that a line sent a byte at a time is scanned once
    bool dropping_ = false;
};

}  // namespace perfcore::daemon

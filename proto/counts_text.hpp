#pragma once

#include <functional>
#include <map>
#include <string>
#include <string_view>

#include "perfcore/messages.hpp"

namespace perfcore::proto {

/// Writes a message count by count, straight into text. The bytes are those that json.hpp's tree would give,
/// with no tree to build. Released libraries cut a long answer at `},{"handle":`, so a count must never hold
/// that.
class CountsText {
public:
    explicit CountsText(std::size_t counts_to_come);

    void add(const Count& count);

    /// Takes out what has been written so far, which is then no part of what `finish` returns.
    void flush(const std::function<void(std::string_view)>& write);

    /// Returns the message, with the other members of `rest`.
    std::string finish(const Counts& rest) &&;
    std::string finish(const Reading& rest) &&;
    std::string finish(const Sample& rest) &&;

private:
    const std::string& quoted(const std::string& text);
    void end_list();

    std::string text_;
    std::map<std::string, std::string> quoted_;  // Many counts have the same few reasons.
};

}  // namespace perfcore::proto

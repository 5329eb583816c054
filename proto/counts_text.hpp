#pragma once

#include <functional>
#include <map>
#include <string>
#include <string_view>

#include "perfcore/messages.hpp"

namespace perfcore::proto {

/// Writes a message count by count, faster than json.hpp would. Released libraries cut a long answer at
/// `},{"handle":`, so a count must never hold that.
class CountsText {
public:
    using WriteEarly = std::function<void(std::string_view)>;

    /// With `write_early`, that is given each part of a long message except the last. With one buffer for all
    /// of it, page faults would cost more than writing the counts does.
    explicit CountsText(std::size_t counts_to_come, WriteEarly write_early = {});

    void add(const Count& count);

    /// Returns the rest of the message, with the other members of `rest`.
    std::string finish(const Counts& rest) &&;
    std::string finish(const Reading& rest) &&;
    std::string finish(const Sample& rest) &&;

private:
    const std::string& quoted(const std::string& text);
    void flush();

    WriteEarly write_early_;
    std::size_t counts_in_part_ = 0;
    std::string text_;
    std::map<std::string, std::string> quoted_;  // Many counts have the same few reasons.
};

}  // namespace perfcore::proto

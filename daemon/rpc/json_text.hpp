#pragma once

// Parses JSON in ways that keep a long line from holding much memory.

#include <optional>
#include <string>
#include <string_view>

#include "daemon/rpc/params.hpp"

namespace perfcore::daemon {

/// Looks only at brackets, so the text need not be valid.
bool nests_deeper_than(std::size_t levels, std::string_view text);
/// Throws an RpcError if it is not JSON.
/// An id that is no 64-bit integer keeps its digits, as a binary value.
Json parse_json(std::string_view text);

/// A batch, kept as text because parsed it could take thirty times the memory.
class BatchText {
public:
    /// Returns nothing unless `line` is a list with something in it. Throws an RpcError if that is not JSON.
    static std::optional<BatchText> from(std::string_view line);

    std::string_view next_request();
    bool finished() const { return text_[next_ - 1] == ']'; }
    /// The requests that are still to come, as a batch.
    std::string rest() const { return '[' + text_.substr(next_); }
    std::size_t size() const { return text_.size(); }

private:
    explicit BatchText(std::string_view list) : text_(list) {}

    std::string text_;
    std::size_t next_ = 1;
};

}  // namespace perfcore::daemon

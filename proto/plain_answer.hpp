#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "perfcore/messages.hpp"

namespace perfcore::proto {

/// Reads an answer to `read` while it is still arriving, if it is byte for byte what this release's daemon
/// writes and has no flags or errors. Any other line is for the Decoder, which must wait for its end and then
/// takes half of the time that a whole read may.
class PlainAnswer {
public:
    PlainAnswer(std::uint64_t id, std::size_t counts_to_expect)
        : id_(id), counts_to_expect_(counts_to_expect) {}

    /// Each call is given more of the same line, from its start.
    void scan(std::string_view so_far);
    /// Nothing if the line is not such an answer.
    std::optional<Counts> finish(std::string_view whole) &&;

private:
    std::uint64_t id_;
    std::size_t counts_to_expect_;
    std::size_t scanned_ = 0;
    Counts answer_;
};

}  // namespace perfcore::proto

#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "perfcore/messages.hpp"
#include "proto/decoded.hpp"

namespace perfcore::proto {

/// The `error` of an answer.
struct Failure {
    struct Data {
        std::string errno_name;
        bool unsupported = false;
    };

    std::string message;
    std::optional<Data> data;
};

/// Reads the protocol's messages straight from their text. Unknown keys are ignored. A key whose value may be
/// null, or is left out at its default, may be missing.
class Decoder {
public:
    /// This many bytes after a line must be readable.
    static constexpr std::size_t padding = 64;

    Decoder();
    ~Decoder();

    /// `line` is an object, and must stay until the next is opened.
    void open(std::string_view line);

    /// Returns the value of `key`, or of `inner` within it, or nothing if there is no `key`. It is fastest to
    /// ask in the order of the line. decoder.cpp lists the types that this is defined for.
    template <typename T>
    std::optional<T> find(std::string_view key, std::string_view inner = {});

private:
    struct Parser;
    std::unique_ptr<Parser> parser_;
};

}  // namespace perfcore::proto

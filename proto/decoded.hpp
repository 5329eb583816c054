#pragma once

// What decoding can give besides a message.

#include <stdexcept>
#include <string>

namespace perfcore::proto {

/// A text is not JSON, a key is missing, or a value has the wrong type or range.
class Misshapen : public std::runtime_error {
    using runtime_error::runtime_error;
};

/// Any value, left as JSON.
struct Verbatim {
    std::string text;
};

}  // namespace perfcore::proto

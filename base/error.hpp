#pragma once

#include <cerrno>
#include <source_location>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>

#include <fmt/format.h>

namespace perfcore {

/// Something that cannot be done: the errno that Linux would give, and a sentence with the cause and remedy.
class Refusal : public std::runtime_error {
public:
    template <typename... Args>
    Refusal(int code, fmt::format_string<Args...> sentence, Args&&... args)
        : std::runtime_error(fmt::format(sentence, std::forward<Args>(args)...)), code_(code) {}

    int code() const { return code_; }

private:
    int code_;
};

/// "EINVAL" for EINVAL.
std::string_view errno_name(int code);

/// "Invalid argument" for EINVAL.
std::string errno_text(int code);

/// Ends the process when an invariant is broken: carrying on could report a wrong count or harm a device.
void ensure(bool holds, const char* invariant, std::source_location where = std::source_location::current());

}  // namespace perfcore

#include "base/error.hpp"

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <system_error>

namespace perfcore {

std::string_view errno_name(int code) {
    const char* name = strerrorname_np(code);
    return name != nullptr ? name : "EIO";
}

std::string errno_text(int code) { return std::generic_category().message(code); }

void ensure(bool holds, const char* invariant, std::source_location where) {
    if (holds) return;
    fmt::print(stderr, "{}:{}: broken invariant: {}\n", where.file_name(), where.line(), invariant);
    std::abort();
}

}  // namespace perfcore

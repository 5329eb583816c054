#pragma once

// Real tasks to count, and what they do.

#include <sys/mman.h>
#include <sys/prctl.h>

#include "tests/support/other_users.hpp"

namespace perfcore::testing {

constexpr const char* own_tasks = "[[access]]\nusers = '*'\npmus = 'software'\n";
constexpr std::size_t pages = 300;

inline void touch_pages() {
    const auto page = static_cast<std::size_t>(::getpagesize());
    void* memory = ::mmap(nullptr, pages * page, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    ::madvise(memory, pages * page, MADV_NOHUGEPAGE);
    for (std::size_t i = 0; i < pages; ++i) static_cast<volatile char*>(memory)[i * page] = 1;
}

/// A copy that runs as alice. It is beside the build's programs, since /tmp may be mounted nosuid.
struct SetUserId {
    explicit SetUserId(const std::filesystem::path& program)
        : path(built(fmt::format("suid-{}", ::getpid()))) {
        std::filesystem::copy_file(program, path);
        REQUIRE(::chown(path.c_str(), alice.uid, alice.gid) == 0);
        std::filesystem::permissions(path, std::filesystem::perms::set_uid,
                                     std::filesystem::perm_options::add);
    }
    SetUserId(const SetUserId&) = delete;
    SetUserId& operator=(const SetUserId&) = delete;
    ~SetUserId() { ::unlink(path.c_str()); }

    std::string path;
};

inline void be_alice() { become(alice); }
inline void stop_being_dumpable() { ::prctl(PR_SET_DUMPABLE, 0); }

inline std::string try_task(Wire& wire, int pid) { return try_open(wire, "page-faults:u", {{"pid", pid}}); }
inline std::size_t faults(Wire& wire, Handle handle) { return wire.read(handle)["value"]; }

}  // namespace perfcore::testing

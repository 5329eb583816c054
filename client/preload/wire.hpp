#pragma once

// What the preload library and its broker, the `perfcore exec` above it, say to each other. They are built
// and installed together, so this is no public interface.
//
// An event's descriptor is the writing end of a pipe whose other end the broker holds. So the kernel tracks
// dup, fork, exec and close for us, and the library keeps no state: the broker sees a hang-up when the last
// copy goes, and a read or an ioctl on it fails, which is the library's cue to ask the broker.
//
// An open that the kernel has refused the caller is different: the broker gets the kernel's own descriptor
// from the daemon, passes it on, and keeps nothing.
//
// A call is one connection: a Request, then an `int` errno followed by the bytes of the result.

#include <cstdint>

#include <linux/perf_event.h>
#include <sys/stat.h>

namespace perfcore::preload {

constexpr const char* socket_variable = "PERFCORE_EXEC_SOCKET";

/// The types of the kernel's PMUs whose events must go through the daemon too, in decimal and parted by
/// spaces.
constexpr const char* types_variable = "PERFCORE_EXEC_TYPES";

/// This is set if the daemon may be able to open what the kernel refuses. It names a file that, if it exists,
/// is read in place of `paranoia_file`.
constexpr const char* direct_variable = "PERFCORE_EXEC_DIRECT";
constexpr const char* paranoia_file = "/proc/sys/kernel/perf_event_paranoid";

/// The daemon's own PMUs have types from here up. The kernel numbers its own from 0.
constexpr std::uint32_t first_type = 1'000'000;

/// The broker sends this instead of an errno if the pipe is not an event.
constexpr int not_an_event = -1;

struct PipeId {
    std::uint64_t device = 0;
    std::uint64_t inode = 0;

    bool operator==(const PipeId&) const = default;
    explicit operator bool() const { return inode != 0; }
};

/// Returns an id that tests false if the descriptor is not a pipe.
inline PipeId pipe_behind(int fd) {
    struct stat status{};
    if (fstat(fd, &status) != 0 || !S_ISFIFO(status.st_mode)) return {};
    return {status.st_dev, status.st_ino};
}

/// The size of perf_event_attr as of Linux 6.3. Its last word is config3, which older headers lack.
constexpr std::uint32_t attr_size = 136;

struct Open {
    std::uint64_t attr[attr_size / sizeof(std::uint64_t)] = {};
    int pid = 0;
    int cpu = 0;
    int group_fd = 0;
    unsigned long flags = 0;
    int caller = 0;         ///< This is its pid in its own namespace.
    int kernels_errno = 0;  ///< An open_direct fails with this if the daemon has nothing better to say.
};

struct Request {
    enum class Call { open, open_direct, read, ioctl };  // An open_direct passes its leader, if it has one.

    Call call = Call::open;
    PipeId event;               ///< An open names the leader here, and passes the new event's pipe.
    std::uint64_t room = 0;     ///< The result may have this many bytes.
    std::uint32_t command = 0;  ///< Only an ioctl has a command and an argument.
    std::uint64_t argument = 0;
    Open open;
};

inline bool is_generic(const perf_event_attr& attr) {
    return attr.type == PERF_TYPE_HARDWARE || attr.type == PERF_TYPE_HW_CACHE;
}

/// The type of the PMU that an event is meant for. A generic event can name one in its config, and
/// otherwise gives PERF_TYPE_HARDWARE.
inline std::uint32_t pmu_type_of(const perf_event_attr& attr) {
    return is_generic(attr) ? static_cast<std::uint32_t>(attr.config >> PERF_PMU_TYPE_SHIFT) : attr.type;
}

}  // namespace perfcore::preload

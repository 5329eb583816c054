#include "backends/host/kernel.hpp"

#include <cerrno>
#include <cstring>
#include <sstream>

#include <linux/mount.h>
#include <linux/perf_event.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "backends/host/slow_closer.hpp"
#include "base/file_descriptor.hpp"
#include "base/shared_mapping.hpp"
#include "base/text_file.hpp"

namespace perfcore::host {
namespace {

/// perf_event_attr as of Linux 6.3, whose last word, config3, older headers lack. An older kernel accepts it
/// while that word is 0.
using AttrWords = std::array<std::uint64_t, PERF_ATTR_SIZE_VER7 / sizeof(std::uint64_t) + 1>;

AttrWords attr_words(const OpenRequest& request, std::uint64_t read_format) {
    perf_event_attr attr{};
    attr.size = sizeof(AttrWords);
    attr.type = request.type;
    attr.config = request.config[0];
    attr.config1 = request.config[1];
    attr.config2 = request.config[2];
    attr.read_format = read_format;
    attr.disabled = request.disabled;
    attr.pinned = request.pinned;
    attr.exclusive = request.exclusive;
    attr.inherit = request.inherit;
    attr.enable_on_exec = request.enable_on_exec;
    attr.exclude_user = request.exclude.user;
    attr.exclude_kernel = request.exclude.kernel;
    attr.exclude_hv = request.exclude.hv;
    attr.exclude_idle = request.exclude.idle;
    attr.exclude_host = request.exclude.host;
    attr.exclude_guest = request.exclude.guest;

    AttrWords words{};
    std::memcpy(words.data(), &attr, PERF_ATTR_SIZE_VER7);
    words.back() = request.config[3];
    return words;
}

int or_errno(long result) { return result < 0 ? -errno : static_cast<int>(result); }

int perf_event_open(const OpenRequest& request, std::uint64_t read_format, int group_fd) {
    AttrWords attr = attr_words(request, read_format);
    const bool in_cgroup = request.cgroup >= 0;
    return or_errno(syscall(SYS_perf_event_open, attr.data(), in_cgroup ? request.cgroup : request.pid,
                            request.cpu, group_fd,
                            PERF_FLAG_FD_CLOEXEC | (in_cgroup ? PERF_FLAG_PID_CGROUP : 0)));
}

class RealKernel final : public Kernel {
public:
    int open(const OpenRequest& request, int group_fd) override {
        constexpr std::uint64_t times = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING;
        return open_as(request, request.read_group ? times | PERF_FORMAT_GROUP | PERF_FORMAT_ID : times,
                       group_fd);
    }
    int enable(int fd) override { return or_errno(ioctl(fd, PERF_EVENT_IOC_ENABLE, 0)); }
    int disable(int fd) override { return or_errno(ioctl(fd, PERF_EVENT_IOC_DISABLE, 0)); }
    int identify(int fd, std::uint64_t& id) override { return or_errno(ioctl(fd, PERF_EVENT_IOC_ID, &id)); }
    int read(int fd, std::span<std::uint64_t> words) override {
        const int bytes = or_errno(::read(fd, words.data(), words.size_bytes()));
        return bytes < 0 ? bytes : bytes / static_cast<int>(sizeof(std::uint64_t));
    }
    void close(int fd) override {
        ::close(fd);
        release_tracepoint(fd);
    }
    void adopt(int fd, const OpenRequest& request) override {
        if (request.type == PERF_TYPE_TRACEPOINT) hold_tracepoint(fd, request);
    }

    int open_direct(const OpenRequest& request, std::uint64_t read_format, int group_fd) override {
        const int fd = open_as(request, read_format, group_fd);
        release_tracepoint(fd);
        return fd;
    }

    // The link comes first, since an ioctl on some other file could block, or do harm with our privileges.
    std::optional<std::uint64_t> direct_id(int fd) override {
        std::error_code unreadable;
        const auto kind = std::filesystem::read_symlink("/proc/self/fd/" + std::to_string(fd), unreadable);
        std::uint64_t id = 0;
        return kind == "anon_inode:[perf_event]" && identify(fd, id) == 0 ? std::optional(id) : std::nullopt;
    }

    // AMD's IBS makes a sampling period out of its config, and only a sampling event accepts a new one.
    // Intel PT, Arm SPE and their like trace into an AUX area, which any holder may map.
    bool can_sample_or_trace(int fd) override {
        std::uint64_t period = 1U << 20U;
        if (ioctl(fd, PERF_EVENT_IOC_PERIOD, &period) == 0) return true;
        const auto page = static_cast<std::size_t>(::getpagesize());
        const SharedMapping header(fd, page, SharedMapping::Access::write);
        if (!header) return true;
        auto* const layout = reinterpret_cast<perf_event_mmap_page*>(header.data());
        layout->aux_offset = layout->aux_size = page;
        const SharedMapping aux(fd, page, SharedMapping::Access::write, static_cast<off_t>(page));
        return aux || errno != EOPNOTSUPP;
    }

    KernelVersion version() override {
        utsname names{};
        ::uname(&names);
        KernelVersion version;
        char dot = 0;
        std::istringstream(names.release) >> version.first >> dot >> version.second;
        return version;
    }

    std::optional<int> paranoia() override {
        return read_number<int>("/proc/sys/kernel/perf_event_paranoid");
    }

    int mount_private_tracefs() override {
        // glibc has wrappers for these calls only since 2.36.
        const FileDescriptor context(static_cast<int>(syscall(SYS_fsopen, "tracefs", FSOPEN_CLOEXEC)));
        if (!context || syscall(SYS_fsconfig, context.get(), FSCONFIG_CMD_CREATE, nullptr, nullptr, 0) < 0)
            return -errno;
        return or_errno(syscall(SYS_fsmount, context.get(), FSMOUNT_CLOEXEC, MOUNT_ATTR_RDONLY));
    }

private:
    int open_as(const OpenRequest& request, std::uint64_t read_format, int group_fd) {
        const auto is_barred = [&] { return request.pid > 0 && !may_open_task(request.pid); };
        if (is_barred()) return -ESRCH;
        const int fd = perf_event_open(request, read_format, group_fd);
        if (fd < 0) return fd;
        FileDescriptor opened(fd);
        if (is_barred()) return -ESRCH;
        adopt(fd, request);
        if (request.filter.empty() || ioctl(fd, PERF_EVENT_IOC_SET_FILTER, request.filter.c_str()) == 0)
            return opened.release();
        const int code = errno;
        close(opened.release());
        return -code;
    }

    // Closing the last event on a tracepoint blocks for tens of milliseconds while the kernel retires the
    // probe. So each tracepoint in use has one more event, never enabled, which is last and is closed
    // elsewhere.
    struct Keeper {
        FileDescriptor fd;
        std::size_t users = 0;
    };

    void hold_tracepoint(int fd, const OpenRequest& request) {
        Keeper& keeper = keepers_[tracepoint_of_[fd] = request.config[0]];
        if (keeper.users++ > 0) return;
        const OpenRequest on_ourselves{.type = request.type,
                                       .config = request.config,
                                       .exclude = request.exclude,
                                       .pid = 0,
                                       .disabled = true};
        keeper.fd = FileDescriptor(perf_event_open(on_ourselves, 0, -1));
    }

    void release_tracepoint(int fd) {
        const auto held = tracepoint_of_.extract(fd);
        if (!held || --keepers_.at(held.mapped()).users > 0) return;
        closer_.close_later(held.mapped(), std::move(keepers_.extract(held.mapped()).mapped().fd));
    }

    std::map<int, std::uint64_t> tracepoint_of_;
    std::map<std::uint64_t, Keeper> keepers_;
    SlowCloser closer_;
};

}  // namespace

std::unique_ptr<Kernel> real_kernel() { return std::make_unique<RealKernel>(); }

}  // namespace perfcore::host

#include "daemon/session/sealed_memory.hpp"

#include <cstdint>

#include <fcntl.h>
#include <linux/futex.h>
#include <sys/syscall.h>

#include <spdlog/spdlog.h>

#include "base/error.hpp"
#include "proto/page.hpp"

namespace perfcore::daemon {
namespace {

static_assert(proto::daemon_died == FUTEX_OWNER_DIED);

[[noreturn]] void refuse_memory(int code) {
    throw Refusal(code, "Cannot make a shared page: {}. End other pages, or raise the daemon's limits.",
                  errno_text(code));
}

// A robust futex that is held for life. A pthread mutex would do, but its links would show our addresses to
// every client. This list replaces the C library's, so the daemon can have no robust mutex.
class Lifeline {
public:
    Lifeline() : memory_(SealedMemory::make("perfcored-lifeline", sizeof(std::uint32_t))) {
        auto* const futex = reinterpret_cast<std::uint32_t*>(memory_.mapping.data());
        *futex = static_cast<std::uint32_t>(::gettid());
        head_.futex_offset =
            reinterpret_cast<std::intptr_t>(futex) - reinterpret_cast<std::intptr_t>(&entry_);
        if (::syscall(SYS_set_robust_list, &head_, sizeof head_) != 0) {
            spdlog::warn(
                "Readers of shared pages will learn of a crash only by its silence: set_robust_list: {}.",
                errno_text(errno));
        }
    }

    int fd() const { return memory_.file.get(); }

private:
    SealedMemory memory_;
    robust_list_head head_{.list = {&entry_}};
    robust_list entry_{&head_.list};
};

}  // namespace

SealedMemory SealedMemory::make(const char* name, std::size_t bytes) {
    FileDescriptor file(::memfd_create(name, MFD_CLOEXEC | MFD_ALLOW_SEALING));
    if (!file) refuse_memory(errno);
    // The memory is allocated now, or a lack of it would be a SIGBUS later.
    if (const int code = ::posix_fallocate(file.get(), 0, static_cast<off_t>(bytes))) refuse_memory(code);
    SharedMapping mapping(file.get(), bytes, SharedMapping::Access::write);
    constexpr int seals = F_SEAL_FUTURE_WRITE | F_SEAL_GROW | F_SEAL_SHRINK | F_SEAL_SEAL;
    if (!mapping || ::fcntl(file.get(), F_ADD_SEALS, seals) != 0) refuse_memory(errno);
    return {std::move(file), std::move(mapping)};
}

int lifeline() {
    static const auto* const held = new Lifeline;  // The kernel reads it after exit(), so it is never freed.
    return held->fd();
}

}  // namespace perfcore::daemon

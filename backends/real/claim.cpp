#include "backends/real/claim.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#include "base/error.hpp"
#include "base/text.hpp"

namespace perfcore::real {

// A process's lock, and not flock(2), since only this kind tells who holds it.
Claim::Claim(const std::filesystem::path& file, bool only_look, std::optional<Pid> predecessor) {
    const auto refusal = [&](int code) {
        return Refusal(code,
                       "Cannot use the lock file {} ({}); perfcored must be able to make a plain file there.",
                       quote(file.native()), errno_text(code));
    };
    std::error_code no_folder;
    if (!only_look) std::filesystem::create_directories(file.parent_path(), no_folder);
    if (no_folder) throw refusal(no_folder.value());

    const int mode = only_look ? O_RDONLY : O_RDWR | O_CREAT;
    fd_ = FileDescriptor(::open(file.c_str(), mode | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC, S_IRUSR | S_IWUSR));
    if (!fd_ && only_look && errno == ENOENT) return;
    if (!fd_) throw refusal(errno);
    // It will be truncated, and may be in a folder that others can write to.
    if (struct stat status{};
        ::fstat(fd_.get(), &status) != 0 || !S_ISREG(status.st_mode) || status.st_nlink != 1)
        throw refusal(EEXIST);

    locked_ = !only_look && predecessor && join(*predecessor);
    while (!locked_ && !rival_) {
        if (!only_look && set_lock(F_WRLCK, {})) {
            locked_ = true;
            set_lock(F_UNLCK, {.length = ::getpid()});
            set_lock(F_UNLCK, {.start = ::getpid() + 1});
            return;
        }
        if (!only_look && errno != EAGAIN && errno != EACCES) throw refusal(errno);
        if (const auto holder = other_holder({}))
            rival_ = fmt::format("another perfcored (process {})", *holder);
        if (only_look) return;  // Otherwise, with no rival, the holder has just left.
    }
}

bool Claim::set_lock(short type, Bytes bytes) const {
    const struct flock lock{
        .l_type = type, .l_whence = SEEK_SET, .l_start = bytes.start, .l_len = bytes.length};
    return ::fcntl(fd_.get(), F_SETLK, &lock) == 0;
}

std::optional<Pid> Claim::other_holder(Bytes bytes) const {
    struct flock lock{.l_type = F_WRLCK, .l_whence = SEEK_SET, .l_start = bytes.start, .l_len = bytes.length};
    if (::fcntl(fd_.get(), F_GETLK, &lock) != 0)
        throw Refusal(errno, "Cannot test the device's lock file ({}); check its disk.", errno_text(errno));
    return lock.l_type != F_UNLCK ? std::optional(Pid{lock.l_pid}) : std::nullopt;
}

// Our byte comes first, so that no third daemon can have come in if the predecessor is still there.
bool Claim::join(Pid predecessor) const {
    if (set_lock(F_WRLCK, {::getpid(), 1}) && other_holder({format_as(predecessor), 1}) == predecessor)
        return true;
    set_lock(F_UNLCK, {});
    return false;
}

bool Claim::is_held_alone() const { return locked_ && !other_holder({}); }

bool Claim::is_marked() const {
    struct stat status{};
    return ::fstat(fd_.get(), &status) == 0 && status.st_size != 0;
}

void Claim::set_mark(bool marked) const {
    if (is_held_alone() && ::ftruncate(fd_.get(), marked ? 1 : 0) != 0)
        throw Refusal(errno, "Cannot change the device's lock file ({}); check its disk.", errno_text(errno));
}

}  // namespace perfcore::real

#pragma once

#include <cstddef>
#include <memory>
#include <tuple>

#include <sys/mman.h>

namespace perfcore {

/// Owns a MAP_SHARED mapping of a file, or nothing.
class SharedMapping {
public:
    enum class Access { read, write };

    /// Holds nothing, with errno set, if the kernel refuses.
    SharedMapping(int fd, std::size_t bytes, Access access, off_t offset = 0) : first_(nullptr, {bytes}) {
        const int protection = access == Access::read ? PROT_READ : PROT_READ | PROT_WRITE;
        void* const first = ::mmap(nullptr, bytes, protection, MAP_SHARED, fd, offset);
        if (first != MAP_FAILED) first_.reset(static_cast<std::byte*>(first));
    }

    explicit operator bool() const { return first_ != nullptr; }
    std::byte* data() const { return first_.get(); }
    /// Forgets it without unmapping anything.
    void abandon() { std::ignore = first_.release(); }

private:
    struct Unmap {
        std::size_t bytes;
        void operator()(std::byte* first) const { ::munmap(first, bytes); }
    };

    std::unique_ptr<std::byte, Unmap> first_;
};

}  // namespace perfcore

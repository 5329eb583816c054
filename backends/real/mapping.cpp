#include "backends/real/mapping.hpp"

#include <atomic>
#include <csetjmp>
#include <csignal>

#include <endian.h>
#include <unistd.h>

namespace perfcore::real {
namespace {

std::uint64_t round_up(std::uint64_t bytes, std::uint64_t page) { return (bytes + page - 1) / page * page; }

// A C++ fence orders memory among CPUs, which on arm64 and POWER leaves devices out.
void device_barrier() {
#if defined(__aarch64__)
    asm volatile("dsb sy" ::: "memory");
#elif defined(__powerpc__)
    asm volatile("sync" ::: "memory");
#elif defined(__riscv)
    asm volatile("fence iorw, iorw" ::: "memory");
#else
    std::atomic_thread_fence(std::memory_order_seq_cst);
#endif
}

std::uint32_t little_endian(std::uint32_t word) { return htole32(word); }
std::uint64_t little_endian(std::uint64_t word) { return htole64(word); }

thread_local sigjmp_buf* volatile way_out = nullptr;
struct sigaction earlier_action;

void on_sigbus(int signal, siginfo_t* info, void* /*context*/) {
    const bool is_fault = info->si_code > 0;                      // and not from kill(2)
    if (is_fault && way_out != nullptr) siglongjmp(*way_out, 1);  // NOLINT(modernize-avoid-setjmp-longjmp)
    ::sigaction(signal, &earlier_action, nullptr);
    if (!is_fault) ::raise(signal);  // a fault repeats by itself
}

// With SA_NODEFER the handler leaves the signal mask alone, so a guard needs no system call to save it.
void catch_sigbus() {
    [[maybe_unused]] static const int once = [] {
        struct sigaction action{};
        action.sa_sigaction = on_sigbus;
        action.sa_flags = SA_SIGINFO | SA_NODEFER;
        return ::sigaction(SIGBUS, &action, &earlier_action);
    }();
}

/// False if `access`, which must own nothing, was cut short by SIGBUS.
template <typename Access>
bool guarded(Access access) {
    sigjmp_buf here;
    if (sigsetjmp(here, 0) != 0) {  // NOLINT(modernize-avoid-setjmp-longjmp)
        way_out = nullptr;
        return false;
    }
    way_out = &here;
    device_barrier();
    access();
    device_barrier();
    way_out = nullptr;
    return true;
}

}  // namespace

std::uint64_t page_size() { return static_cast<std::uint64_t>(::sysconf(_SC_PAGESIZE)); }

Pages pages_around(Range window, std::uint64_t page) {
    const std::uint64_t lead = window.first % page;
    return {
        .file_offset = window.first - lead, .length = round_up(lead + window.bytes(), page), .lead = lead};
}

Pages pages_of_bar(Range bar, Range window, std::uint64_t page) {
    return pages_around(Range::of((bar.first % page) + window.first, window.bytes()), page);
}

Pages pages_of_uio_map(unsigned map, Range window, std::uint64_t page) {
    return {.file_offset = map * page, .length = round_up(window.last + 1, page), .lead = window.first};
}

std::optional<Mapping> Mapping::of(int fd, const Pages& pages, bool read_only) {
    catch_sigbus();
    using enum SharedMapping::Access;
    SharedMapping mapped(fd, pages.length, read_only ? read : write, static_cast<off_t>(pages.file_offset));
    if (!mapped) return std::nullopt;
    return Mapping(std::move(mapped), pages.lead);
}

template <typename Word>
std::optional<Word> Mapping::load(std::uint32_t offset) const {
    Word word = 0;
    if (!guarded([&] { word = *reinterpret_cast<const volatile Word*>(window_ + offset); }))
        return std::nullopt;
    return little_endian(word);
}

template <typename Word>
bool Mapping::store(std::uint32_t offset, Word value) const {
    return guarded([&] { *reinterpret_cast<volatile Word*>(window_ + offset) = little_endian(value); });
}

template std::optional<std::uint32_t> Mapping::load(std::uint32_t) const;
template std::optional<std::uint64_t> Mapping::load(std::uint32_t) const;
template bool Mapping::store(std::uint32_t, std::uint32_t) const;
template bool Mapping::store(std::uint32_t, std::uint64_t) const;

}  // namespace perfcore::real

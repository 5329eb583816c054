#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>

#include "backends/real/range.hpp"
#include "base/shared_mapping.hpp"

namespace perfcore::real {

/// The whole pages of a file that hold a window of registers.
struct Pages {
    std::uint64_t file_offset = 0;
    std::uint64_t length = 0;
    std::uint64_t lead = 0;  ///< from the first page to the window

    bool operator==(const Pages&) const = default;
};

std::uint64_t page_size();

Pages pages_around(Range window, std::uint64_t page);
/// A BAR's file starts at the page that holds the BAR, which a BAR smaller than a page need not begin.
Pages pages_of_bar(Range bar, Range window, std::uint64_t page);
/// A UIO device's file offset selects a map, so a map can be had only from its beginning.
Pages pages_of_uio_map(unsigned map, Range window, std::uint64_t page);

/// Shared pages that may be torn away at any moment. Each access is one load or store of a little-endian
/// `Word`, complete before any later access begins, and its offset is from the window.
class Mapping {
public:
    /// Nothing, with errno set, if the kernel refuses.
    static std::optional<Mapping> of(int fd, const Pages& pages, bool read_only);

    /// Nothing if the access raised SIGBUS.
    template <typename Word>
    std::optional<Word> load(std::uint32_t offset) const;
    /// False if the access raised SIGBUS.
    template <typename Word>
    bool store(std::uint32_t offset, Word value) const;

private:
    Mapping(SharedMapping pages, std::uint64_t lead)
        : pages_(std::move(pages)), window_(pages_.data() + lead) {}

    SharedMapping pages_;
    std::byte* window_;
};

}  // namespace perfcore::real

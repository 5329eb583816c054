#include <algorithm>
#include <cstdint>
#include <random>
#include <string>

#include "tests/fuzz/targets.hpp"

extern "C" std::size_t LLVMFuzzerMutate(std::uint8_t* data, std::size_t size, std::size_t capacity);

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
    perfcore::fuzz::PERFCORE_FUZZ_TARGET({reinterpret_cast<const char*>(data), size});
    return 0;
}

// Most changes of bytes only break the syntax of JSON or TOML. So half the time, a number becomes one that is
// near some limit.
extern "C" std::size_t LLVMFuzzerCustomMutator(std::uint8_t* data, std::size_t size, std::size_t capacity,
                                               unsigned seed) {
    std::mt19937 random(seed);
    std::string text(data, data + size);
    const std::size_t digit = text.find_first_of("0123456789", random() % ((2 * size) + 1));
    if (digit == std::string::npos) return LLVMFuzzerMutate(data, size, capacity);

    constexpr const char* in_number = "0123456789abcdefx";
    const std::size_t first = text.find_last_not_of(in_number, digit) + 1;
    const std::uint64_t power = std::uint64_t{1} << (random() % (random() % 2 == 0 ? 8 : 64));
    text.replace(first, text.find_first_not_of(in_number, digit) - first,
                 std::to_string(power - 1 + (random() % 3)));
    text.resize(std::min(text.size(), capacity));
    std::ranges::copy(text, data);
    return text.size();
}

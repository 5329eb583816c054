#include "proto/events/catalog.hpp"

#include <algorithm>
#include <array>
#include <bit>

#include <fmt/ranges.h>

#include "base/error.hpp"
#include "base/number.hpp"
#include "base/text.hpp"

namespace perfcore::events {
namespace {

constexpr std::array<std::string_view, 4> config_words{"config", "config1", "config2", "config3"};
constexpr int bits_per_word = 64;

std::uint64_t bit_range(int low, int high) {
    constexpr auto ones = ~std::uint64_t{0};
    return (ones << low) & (ones >> (bits_per_word - 1 - high));
}

std::optional<int> parse_bit(std::string_view text) {
    const auto bit = number_in<int>(text);
    return bit >= 0 && bit < bits_per_word ? bit : std::nullopt;
}

std::optional<std::uint64_t> parse_mask(std::string_view ranges) {
    std::uint64_t mask = 0;
    for (std::size_t from = 0; from <= ranges.size();) {
        const auto range = ranges.substr(from, ranges.find(',', from) - from);
        const auto dash = range.find('-');
        const auto low = parse_bit(range.substr(0, dash));
        const auto high = dash == std::string_view::npos ? low : parse_bit(range.substr(dash + 1));
        if (!low || !high || *high < *low) return std::nullopt;
        mask |= bit_range(*low, *high);
        from += range.size() + 1;
    }
    return mask;
}

}  // namespace

std::optional<unsigned> config_word(std::string_view name) {
    const auto* word = std::ranges::find(config_words, name);
    if (word == config_words.end()) return std::nullopt;
    return static_cast<unsigned>(word - config_words.begin());
}

Format Format::parse(std::string name, std::string_view layout) {
    layout = trimmed(layout);
    if (const auto colon = layout.find(':'); colon != std::string_view::npos) {
        const auto word = config_word(layout.substr(0, colon));
        const auto mask = parse_mask(layout.substr(colon + 1));
        if (word && mask) return {std::move(name), *word, *mask};
    }
    throw Refusal(EINVAL,
                  "The term {} has the layout {}; name a word from config to config3 and its bits from 0 to "
                  "63, like config:0-7 or config1:32-33,36.",
                  quote(name), quote(layout));
}

std::string Format::layout() const {
    std::vector<std::string> ranges;
    for (std::uint64_t rest = mask; rest != 0;) {
        const int low = std::countr_zero(rest);
        const int high = low + std::countr_one(rest >> low) - 1;
        ranges.push_back(low == high ? fmt::format("{}", low) : fmt::format("{}-{}", low, high));
        rest &= ~bit_range(low, high);
    }
    return fmt::format("{}:{}", config_words.at(word), fmt::join(ranges, ","));
}

std::optional<std::uint64_t> Format::place(std::uint64_t value) const {
    std::uint64_t placed = 0;
    for (std::uint64_t rest = mask; rest != 0; rest &= rest - 1, value >>= 1) {
        placed |= (value & 1) << std::countr_zero(rest);
    }
    if (value != 0) return std::nullopt;
    return placed;
}

std::optional<Alias> Catalog::find(std::string_view name) const {
    auto alias = std::ranges::find(aliases_, name, &Alias::name);
    if (alias == aliases_.end()) {
        alias =
            std::ranges::find(aliases_, lower_case(name), [](const Alias& a) { return lower_case(a.name); });
    }
    if (alias == aliases_.end()) return std::nullopt;
    return *alias;
}

}  // namespace perfcore::events

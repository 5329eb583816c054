// The fast way to write counts, held against the general one.

#include "proto/counts_text.hpp"

#include <random>

#include <nlohmann/json.hpp>

#include "proto/json.hpp"
#include "tests/support/catch.hpp"

namespace perfcore::proto {
namespace {

class CountMaker {
public:
    std::uint64_t below(std::uint64_t bound) { return random_() % bound; }
    std::uint64_t number() { return below(8) == 0 ? ~std::uint64_t{0} : random_() >> below(64); }
    Nanoseconds time() { return Nanoseconds{static_cast<Nanoseconds::rep>(number())}; }

    std::vector<Count> counts() {
        const std::array<std::string, 4> reasons{"", "It waits, },{ é", "\"a\\b\"\n\x01", "not UTF-8: \xff["};
        std::vector<Count> counts(below(5));
        for (Count& count : counts) {
            count = {Handle{number()}, static_cast<State>(below(4)), number(), time(), time(), maybe(),
                     maybe(),          reasons.at(below(4))};
            count.flags = {"stale", "late_poll", "gap"};
            count.flags.resize(below(4));
            if (below(2) == 0) count.interval = {number(), time(), time(), maybe(), maybe()};
        }
        return counts;
    }

private:
    std::optional<std::uint64_t> maybe() { return below(3) == 0 ? std::nullopt : std::optional(number()); }

    std::mt19937_64 random_{9};
};

template <typename Message>
void check_written_count_by_count(const Message& message) {
    std::string written;
    CountsText text(message.counts.size(), [&](std::string_view part) { written += part; });
    for (const Count& count : message.counts) text.add(count);
    written += std::move(text).finish(message);
    CHECK(written == text_of(nlohmann::json::parse(json_of(message))));
}

TEST_CASE("counts written straight into text have the bytes of their tree") {
    CountMaker maker;
    for (int round = 0; round < 200; ++round) {
        std::vector<Count> counts = maker.counts();
        // Some are long enough to come in parts.
        while (round % 20 == 0 && counts.size() < 300)
            std::ranges::copy(maker.counts(), std::back_inserter(counts));
        check_written_count_by_count(Counts{maker.time(), counts});
        check_written_count_by_count(
            Reading{SubscriptionId{maker.number()}, maker.time(), maker.number(), counts});
        check_written_count_by_count(
            Sample{Handle{maker.number()}, maker.time(), -1, round, maker.number(), round % 2 == 0, counts});
    }
}

}  // namespace
}  // namespace perfcore::proto

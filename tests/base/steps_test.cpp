#include "base/steps.hpp"

#include <memory>
#include <stdexcept>

#include "base/time_share.hpp"
#include "tests/support/catch.hpp"

namespace perfcore::testing {
namespace {

Steps<int> doubled_by_worker(int number) {
    const auto work = [&] { return number >= 0 ? 2 * number : throw std::domain_error("negative"); };
    co_return co_await on_worker(work);
}

Steps<> sum_of_doubles(std::vector<int> numbers, std::shared_ptr<int> sum) {
    for (const int number : numbers) {
        const int doubled = co_await doubled_by_worker(number);
        *sum += doubled;
    }
    co_return {};
}

}  // namespace

TEST_CASE("A job stops at each errand, whoever runs it") {
    const auto sum = std::make_shared<int>(0);
    Job job(sum_of_doubles({1, 20}, sum));
    CHECK(job.step());
    job.take_errand()();
    CHECK(*sum == 0);
    CHECK(job.step());
    CHECK(*sum == 2);
    CHECK(job.has_errand());
    CHECK_FALSE(job.step());
    CHECK(*sum == 42);
}

TEST_CASE("What an errand throws comes out of the next step, and a dropped job frees what it holds") {
    const auto sum = std::make_shared<int>(0);
    CHECK_THROWS_AS(Job(sum_of_doubles({1, -1, 5}, sum)).finish(), std::domain_error);
    CHECK(*sum == 2);
    Job(sum_of_doubles({1}, sum)).step();
    CHECK(sum.use_count() == 1);
}

TEST_CASE("Work that always wants more gets its share of the time, and a little credit") {
    using namespace std::chrono_literals;
    TimeShare share;
    Duration worked{};
    for (Time now{1h}; now < Time{1h + 1s}; now = std::max(now, share.next_turn())) {
        share.spend(now, now + 100us, 8);
        now += 100us;
        worked += 100us;
    }
    CHECK(worked == (1s + TimeShare::credit) / 8);
}

}  // namespace perfcore::testing

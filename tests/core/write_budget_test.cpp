#include <list>
#include <random>

#include "core/driver/write_meter.hpp"
#include "tests/support/catch.hpp"

namespace perfcore::testing {

using namespace std::chrono_literals;

TEST_CASE("A write limit") {
    ManualClock clock;
    const auto budget = std::make_shared<WriteBudget>(clock);
    const WriteLimit limit{Writes{3}, 100ms};
    budget->set_limits({limit});
    WriteMeter meter(clock);
    meter.charge_to(budget);
    const auto write = [&] { meter.spend(Writes{1}, [] {}); };
    const auto has_room_just_after = [&](Duration time, Writes writes) {
        clock.advance(Time{time} - clock.now());
        const bool too_early = meter.has_room(writes);
        clock.advance(1ns);
        return !too_early && meter.has_room(writes);
    };

    SECTION("slides: each write frees its own room, just after a whole window") {
        for (int i = 0; i < 3; ++i) {
            write();
            clock.advance(30ms);
        }
        CHECK(budget->used(limit) == Writes{3});
        CHECK(has_room_just_after(100ms, Writes{1}));
        CHECK(has_room_just_after(160ms, Writes{3}));
    }
    SECTION("saves nothing up while idle") {
        clock.advance(1h);
        for (int i = 0; i < 3; ++i) write();
        CHECK_FALSE(meter.has_room(Writes{1}));
    }
    SECTION("that starts spent allows nothing for a window") {
        meter.charge_to(nullptr);
        meter.assume_a_write_now();
        meter.charge_to(budget);
        CHECK(has_room_just_after(100ms, Writes{1}));
        CHECK(meter.has_room(Writes{3}));
    }
    SECTION("holds every limit of a list") {
        budget->set_limits({limit, {Writes{4}, 1s}});
        for (int i = 0; i < 4; ++i) {
            write();
            clock.advance(60ms);
        }
        CHECK(capacity_of(meter.limits()) == Writes{3});
        CHECK(has_room_just_after(1s, Writes{1}));
    }
    SECTION("forgets no write when the limit changes") {
        budget->set_limits({});
        for (int i = 0; i < 50; ++i) write();
        budget->set_limits({{Writes{10}, 1s}});
        CHECK(has_room_just_after(1s, Writes{1}));
    }
    SECTION("times a write when it has ended") {
        for (int i = 0; i < 3; ++i) meter.spend(Writes{1}, [&] { clock.stall(1ms); });
        CHECK(has_room_just_after(101ms, Writes{1}));
    }
}

TEST_CASE("The pace of a change leaves room for whole changes only") {
    CHECK(pace_of({{Writes{16}, 250ms}}, Writes{1}) == 15625us + 1ns);
    CHECK(pace_of({{Writes{16}, 250ms}}, Writes{3}) == 50ms + 1ns);
    CHECK(pace_of({}, Writes{3}) == 0ns);
}

TEST_CASE("A budget tries a locked log at its own pace, and passes on what it has read there") {
    struct RivalsLog : SharedWriteLog {
        bool lock(WriteHistory& history, bool /*keep*/) override {
            if (++tries < 10) return false;
            history.fill(Time{40ms});
            return true;
        }
        void wait_for_room(Time /*until*/) override {}
        void append(Time /*time*/, Writes /*writes*/) override {}
        std::optional<Pid> rival() const override { return Pid{1}; }
        Writes seen() const override { return {}; }
        void skip(Writes /*seen*/) override {}
        void let_go() override {}
        int tries = 0;
    };
    ManualClock clock;
    auto log = std::make_unique<RivalsLog>();
    const int& tries = log->tries;
    const std::array budgets{std::make_shared<WriteBudget>(clock, std::move(log)),
                             std::make_shared<WriteBudget>(clock)};
    for (const auto& budget : budgets) budget->set_limits({{Writes{4}, 100ms}});
    WriteMeter meter(clock);
    meter.charge_to(budgets[0]);

    std::function<void()> ask;
    Reservation waiting(clock.now(), ask);
    ask = [&] {
        CHECK_FALSE(budgets[0]->grant(waiting, Writes{1}));
        Reservation other(clock.now(), ask);
        budgets[0]->hold(other, Writes{});
    };
    ask();
    clock.advance(22ms);
    CHECK(tries == 5);
    clock.advance(100ms);
    meter.charge_to(budgets[1]);
    CHECK_FALSE(meter.has_room(Writes{1}));
}

TEST_CASE("While a reservation waits, no other is granted twice, and it waits a window for each at most") {
    const unsigned seed = GENERATE(range(0U, 20U));
    CAPTURE(seed);
    std::mt19937 random(seed);
    const WriteLimit limit{Writes{2 + (random() % 30)}, 100ms};
    ManualClock clock;
    const auto budget = std::make_shared<WriteBudget>(clock);
    budget->set_limits({limit});
    WriteMeter meter(clock);
    meter.charge_to(budget);

    struct Holder {
        explicit Holder(Time now) : reservation(now, wake) {}
        std::function<void()> wake;
        Reservation reservation;
        Time waits_since;
        std::size_t most_rivals = 0;
        std::vector<const Holder*> overtaken_by;
    };
    std::list<Holder> holders;
    int grants = 0;
    const auto ask = [&](Holder& holder) {
        if (!holder.reservation.waits()) {
            holder.waits_since = clock.now();
            holder.most_rivals = holders.size();
            holder.overtaken_by.clear();
        }
        const Writes writes{1 + (random() % limit.writes.count)};
        if (!budget->grant(holder.reservation, writes)) return;
        meter.spend(writes, [] {});
        ++grants;
        REQUIRE(clock.now() - holder.waits_since <= (limit.per + 1ns) * holder.most_rivals);
        for (Holder& other : holders) {
            if (!other.reservation.waits()) continue;
            REQUIRE(std::ranges::count(other.overtaken_by, &holder) == 0);
            other.overtaken_by.push_back(&holder);
        }
    };
    for (int step = 0; step < 1000; ++step) {
        if (holders.size() < 8) {
            Holder& newcomer = holders.emplace_back(clock.now());
            newcomer.wake = [&] { ask(newcomer); };
        }
        const auto some = std::next(holders.begin(), static_cast<int>(random() % holders.size()));
        if (random() % 16 != 0) {
            ask(*some);
        } else {
            for (Holder& other : holders) std::erase(other.overtaken_by, &*some);
            holders.erase(some);
        }
        if (random() % 2 == 0) clock.advance(std::chrono::milliseconds{random() % 40});
    }
    CHECK(grants > 50);
}

}  // namespace perfcore::testing

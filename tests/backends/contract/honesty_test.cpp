// Everything that can happen to a PMU happens, at random, and each count must equal the truth, lie within its
// margin as often as promised, or say that it may not. PERFCORE_SEEDS=1000-1999 makes a long run.

#include <bit>
#include <random>

#include "tests/backends/contract/trial.hpp"
#include "tests/support/seeds.hpp"

namespace perfcore::testing {
namespace {

struct Verdicts {
    int exact = 0;
    int in_doubt = 0;
    int with_margin = 0;
    int within_margin = 0;
};

bool is_about_to_wrap(std::uint64_t value) {
    constexpr unsigned last_bits = 24;
    return std::bit_width(value) >= 32 && std::has_single_bit((value >> last_bits) + 1);
}

class Ordeal {
public:
    Ordeal(const DriverUnderTest& driver, unsigned seed, Verdicts& verdicts)
        : random_(seed),
          trial_(driver, seed % 2 == 0),
          names_(trial_.too_many_events()),
          verdicts_(verdicts) {
        for (const auto& [address, value] : trial_.inspection().registers) addresses_.push_back(address);
        // Half of the runs are calm, or few counts would be left unflagged to judge.
        calm_ = one_in(2);
        if (one_in(2)) reload();
        for (std::uint64_t left = 1 + below(names_.size()); left > 0; --left) open();
    }

    void act() {
        if (watched_.empty()) open();
        if (watched_.empty()) return;
        Watched& some = *std::next(watched_.begin(), static_cast<int>(below(watched_.size())));
        switch (below(calm_ ? 10 : 13)) {
            case 0: open(); break;
            case 1: close(some); break;
            case 2: one_in(3) ? disable(some) : enable(some); break;
            case 3: reset(some); break;
            case 4:
            case 5: change_rate(some.name); break;
            case 6:
                if (one_in(3)) reload();
                break;
            case 10: upset_machine(); break;
            case 11: write_behind_the_drivers_back(); break;
            case 12: trial_.clock.stall(Duration{below(nanoseconds(one_in(8) ? 5s : 20ms))}); break;
            default: judge(some);
        }
        if (!one_in(3)) trial_.clock.advance(Duration{below(nanoseconds(one_in(4) ? 400ms : 5ms))});
    }

    void finish() {
        if (one_in(4)) trial_.entry().model->outage.begin(static_cast<emulator::Outage::Kind>(below(6)));
        trial_.clock.advance(100ms);
        for (Watched& each : watched_) judge(each);
        REQUIRE(trial_.shut_down());
    }

private:
    struct Watched {
        Event* event = nullptr;
        std::string name;
        std::uint64_t banked = 0;              // what happened while it was enabled before
        std::optional<std::uint64_t> since{};  // the truth when it was enabled
        std::uint64_t spells = 1;
        bool failed = false;  // It has been in error, from a moment that only the daemon knows.
    };

    std::uint64_t below(std::uint64_t bound) { return random_() % bound; }
    bool one_in(std::uint64_t chances) { return below(chances) == 0; }

    void open() {
        const std::string& name = names_[below(names_.size())];
        EventAttr attr{.target = {.cpu = trial_.cpu()}, .pinned = one_in(10), .exclusive = one_in(30)};
        if (trial_.info().restrictions.no_sampling == 0 && one_in(5)) attr.sample_period = 3'000'000;
        refusal_of([&] { watched_.push_back({&trial_.open(name, attr), name, 0, trial_.truth(name)}); });
    }
    void close(Watched& watched) {
        judge(watched);
        trial_.close(*watched.event);
        watched_.remove_if([&](const Watched& each) { return &each == &watched; });
    }
    void enable(Watched& watched) {
        note_failure(watched);
        trial_.core().enable(*watched.event, Reach::event);
        if (!watched.since) watched.since = trial_.truth(watched.name);
    }
    void disable(Watched& watched) {
        trial_.core().disable(*watched.event, Reach::event);
        watched.banked = truth_of(watched);
        watched.since.reset();
        ++watched.spells;
    }
    void reset(Watched& watched) {
        trial_.core().reset(*watched.event, Reach::event);
        watched = {watched.event, watched.name, 0,
                   watched.since ? std::optional(trial_.truth(watched.name)) : std::nullopt};
        note_failure(watched);
    }
    static void note_failure(Watched& watched) {
        watched.failed = watched.failed || watched.event->state == Event::Switch::error;
    }
    std::uint64_t truth_of(const Watched& watched) const {
        return watched.banked + (watched.since ? trial_.truth(watched.name) - *watched.since : 0);
    }

    void change_rate(const std::string& name) {
        const double rate = one_in(10) ? 0 : static_cast<double>(1 + below(20)) * (one_in(4) ? 1e8 : 1e6);
        refusal_of([&] { trial_.set_rate(name, rate); });  // Some devices are slower.
    }

    void reload() {
        std::string policy =
            fmt::format("mux = '{}'\nshare = {}\nmux_interval = '{}ms'\n",
                        std::array{"rotate", "spread", "off"}.at(below(3)), one_in(2), 2 + below(8));
        if (one_in(3)) policy += fmt::format("counters = {}\n", 1 + below(3));
        if (one_in(2)) {
            policy += fmt::format("write_limit = {{ writes = {}, per = '{}ms' }}",
                                  trial_.info().one_turn.count + 1 + below(30), 5 + below(100));
        }
        trial_.set_policy(policy);
    }

    void upset_machine() {
        emulator::EmulatedMachine& machine = *trial_.hardware().emulated();
        if (one_in(2)) {
            machine.suspend();
        } else {
            machine.take_offline(trial_.cpu());
            trial_.core().notice_changes();
            trial_.clock.advance(1ms);
            machine.bring_online(trial_.cpu());
        }
        trial_.core().notice_changes();
    }

    // A counter that is set to zero can be caught only until it has counted back up, and a write that is
    // undone only until then. So the device is read before and after. Under a limit such readings cannot be
    // had. To zero a counter that is about to wrap is to move it forwards a little, which counting does too.
    void write_behind_the_drivers_back() {
        PmuInstance& instance = trial_.instance();
        if (instance.read_cost() > Writes{} && !instance.meter().limits().empty()) return;
        trial_.core().read(trial_.open_events());
        const std::uint32_t address = addresses_[below(addresses_.size())];
        if (is_about_to_wrap(trial_.inspection().registers.at(address))) return;
        trial_.poke(address, 0);
        trial_.core().read(trial_.open_events());
    }

    void judge(Watched& watched) {
        const Count count = trial_.read(*watched.event);
        note_failure(watched);
        const Estimate estimate = count.since_reset();
        const auto truth = static_cast<double>(truth_of(watched));
        const auto rounding = static_cast<double>(watched.spells * (count.shape.multiplier - 1));
        CAPTURE(watched.name, truth, estimate.value, estimate.scaled, estimate.margin, estimate.enabled,
                estimate.running, count.reason);
        REQUIRE(estimate.running <= estimate.enabled);
        // Each slice on a counter can be rounded up.
        REQUIRE(static_cast<double>(estimate.value) <= truth + (2000.0 * (count.shape.multiplier - 1)));

        const bool flagged = count.stale || estimate.gap || estimate.wrapped || watched.failed;
        if (flagged || !estimate.margin) {
            if (!flagged && estimate.scaled) REQUIRE(estimate.running < estimate.enabled);
            ++verdicts_.in_doubt;
        } else if (estimate.margin == 0U) {
            REQUIRE(std::abs(static_cast<double>(*estimate.scaled) - truth) <= rounding);
            ++verdicts_.exact;
        } else {
            ++verdicts_.with_margin;
            const double error = std::abs(static_cast<double>(*estimate.scaled) - truth);
            if (error <= static_cast<double>(*estimate.margin) + rounding) ++verdicts_.within_margin;
        }
    }

    std::mt19937_64 random_;
    Trial trial_;
    std::vector<std::string> names_;
    std::vector<std::uint32_t> addresses_;
    Verdicts& verdicts_;
    bool calm_ = false;
    std::list<Watched> watched_;
};

}  // namespace

TEST_CASE("Whatever happens, a count is true, within its margin as often as promised, or in doubt",
          "[honesty]") {
    Verdicts verdicts;
    for (const unsigned seed : seeds(tests_shipped_drivers() ? "1-12" : "1-100")) {
        for (std::size_t nth = 0; const DriverUnderTest& driver : drivers()) {
            CAPTURE(seed, driver.machine, driver.pmu, driver.config);
            Ordeal ordeal(driver, (seed * 101) + static_cast<unsigned>(nth++), verdicts);
            for (int step = 0; step < 120; ++step) ordeal.act();
            ordeal.finish();
        }
    }
    const auto [exact, in_doubt, with_margin, within_margin] = verdicts;
    fmt::print("{} counts were exact, {} in doubt, and {} of {} within their margins.\n", exact, in_doubt,
               within_margin, with_margin);
    CHECK(exact > 0);
    if (!tests_shipped_drivers())
        return;  // The margins are the core's, and are judged over a mix of devices.
    CHECK(within_margin >= 0.9 * with_margin);
    // To doubt everything would be no achievement.
    CHECK(exact + with_margin > in_doubt / 2);
    CHECK(with_margin > exact / 10);
}

}  // namespace perfcore::testing

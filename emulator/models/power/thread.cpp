#include "emulator/models/power/thread.hpp"

#include <algorithm>

namespace perfcore::emulator::power {
namespace {

// Privileged SPR numbers, and those of the registers that have only one.
enum : std::uint32_t {
    ctrl_read = 136,
    ctrl_write = 152,
    pvr = 287,
    sier2 = 752,
    sier3 = 753,
    mmcr3 = 754,
    sier = 784,
    mmcr2 = 785,
    mmcra = 786,
    pmc1 = 787,
    pmc5 = 791,
    pmc6 = 792,
    mmcr0 = 795,
    siar = 796,
    sdar = 797,
    mmcr1 = 798,
    ebbhr = 804,
    ebbrr = 805,
    bescr = 806,
};

constexpr std::uint32_t to_privileged = 16;
bool is_problem_state_number(std::uint32_t spr) {
    return (spr >= 736 && spr <= 738) || (spr >= 768 && spr <= 782);
}
bool is_pmc(std::uint32_t spr) { return spr >= pmc1 && spr <= pmc6; }

// MMCR0
constexpr std::uint64_t fc = 1U << 31;
constexpr std::uint64_t fcs = 1U << 30;
constexpr std::uint64_t fcp = 1U << 29;
constexpr std::uint64_t pmae = 1U << 26;
constexpr std::uint64_t fcece = 1U << 25;
constexpr std::uint64_t pmc1ce = 1U << 15;
constexpr std::uint64_t pmcjce = 1U << 14;
constexpr std::uint64_t pmccext = 1U << 9;
constexpr std::uint64_t c56run = 1U << 8;
constexpr std::uint64_t pmao = 1U << 7;
constexpr std::uint64_t fc14 = 1U << 5;
constexpr std::uint64_t fc56 = 1U << 4;
constexpr std::uint64_t fc14wait = 1U << 1;
constexpr std::uint64_t fch = 1U << 0;
std::uint64_t pmcc_of(std::uint64_t control) { return control >> 18 & 3; }

// A counter's nine bits of MMCR2
constexpr std::uint64_t fcns = 1U << 8;
constexpr std::uint64_t fcnp = 1U << 7;
constexpr std::uint64_t fcnwait = 1U << 3;
constexpr std::uint64_t fcnh = 1U << 2;

// MMCRA
constexpr std::uint64_t bhrbrd = std::uint64_t{1} << 37;

constexpr std::uint32_t negative = 1U << 31;

/// What a register holds once Linux has brought the CPU up, at boot or after a suspend.
std::uint64_t value_at_boot(Isa isa, std::uint32_t spr) {
    if (spr == mmcr0) return isa == Isa::v3_1 ? fc | pmccext : fc;
    return spr == mmcra && isa == Isa::v3_1 ? bhrbrd : 0;
}

std::uint64_t problem_state_mask(std::uint32_t spr) {
    if (spr == mmcr0) return fc | pmae | pmao;
    return spr == mmcr2 ? 0x4020'1008'0402'0000 : ~std::uint64_t{0};
}

}  // namespace

Thread::Thread(Model& model, const Chip& chip, Clock& clock)
    : model_(model), chip_(chip), clock_(clock), reached_(clock.now()), timer_(clock, [this] {
          on_timer();
      }) {
    for (const std::uint32_t spr : {sier, mmcr2, mmcra, mmcr0, siar, sdar, mmcr1, ebbhr, ebbrr, bescr})
        stored_[spr] = value_at_boot(chip.isa, spr);
    if (chip.isa == Isa::v3_1) stored_.insert({{sier2, 0}, {sier3, 0}, {mmcr3, 0}});
}

// Accesses

std::uint64_t Thread::read(bus::Spr spr) {
    catch_up();
    const auto number = static_cast<std::uint32_t>(spr);
    const bool privileged = !is_problem_state_number(number);
    const std::uint32_t target = privileged ? number : number + to_privileged;
    const auto value = peek(target);
    if (!value) model_.fault("SPR read", number);
    if (privileged) return *value;
    if (!problem_state_may(false, target)) model_.fault("problem-state SPR read", number);
    return *value & problem_state_mask(target);
}

void Thread::write(bus::Spr spr, std::uint64_t value) {
    catch_up();
    log_.record(clock_.now());
    const auto number = static_cast<std::uint32_t>(spr);
    if (is_problem_state_number(number)) {
        const std::uint32_t target = number + to_privileged;
        if (!problem_state_may(true, target)) model_.fault("problem-state SPR write", number);
        const std::uint64_t mask = problem_state_mask(target);
        store(target, (peek(target).value_or(0) & ~mask) | (value & mask));
    } else {
        store(number, value);
    }
    react();
}

std::optional<std::uint64_t> Thread::peek(std::uint32_t spr) {
    if (is_pmc(spr)) return value_of(spr - pmc1 + 1);
    if (spr == pvr) return chip_.pvr;
    if (spr == ctrl_read) return workload_.run_latch() ? 1 : 0;
    const auto found = stored_.find(spr);
    return found != stored_.end() ? std::optional(found->second) : std::nullopt;
}

void Thread::store(std::uint32_t spr, std::uint64_t value) {
    if (is_pmc(spr)) {
        counters_[spr - pmc1].offset += static_cast<std::uint32_t>(value) - value_of(spr - pmc1 + 1);
    } else if (spr == ctrl_write) {
        workload_.enter(workload_.mix(), (value & 1) != 0);
    } else if (stored_.contains(spr)) {
        // POWER8E raises no interrupt for an alert that software writes.
        if (spr == mmcr0)
            alert_undelivered_ = (value & pmao) != 0 && (alert_undelivered_ || chip_.pvr >> 16 != 0x4B);
        stored_[spr] = value;
    } else {
        model_.fault("SPR write", spr);
    }
}

bool Thread::problem_state_may(bool write, std::uint32_t spr) const {
    const std::uint64_t control = stored_.at(mmcr0);
    const std::uint64_t pmcc = pmcc_of(control);
    if (pmcc == 1 || (pmcc == 3 && (spr == pmc5 || spr == pmc6))) return false;
    if (is_pmc(spr) || spr == mmcr0 || spr == mmcr2 || spr == mmcra) return !write || pmcc != 0;
    if (write) return false;
    if (pmcc == 0) return chip_.isa != Isa::v3_1 || (control & pmccext) == 0;
    return spr != mmcr1 && spr != mmcr3;
}

// The emulator's side

void Thread::enter(const ModeMix& mix, bool run_latch) {
    catch_up();
    workload_.enter(mix, run_latch);
    schedule();
}

void Thread::set_rate(Happening happening, double per_second) {
    catch_up();
    workload_.set_rate(happening, per_second);
    schedule();
}

std::uint64_t Thread::truth(const Tap& tap) {
    catch_up();
    return workload_.count(tap);
}

Inspection Thread::inspect() {
    catch_up();
    Inspection inspection{.registers = stored_, .write_times = log_.times()};
    for (unsigned pmc = 1; pmc <= pmc_count; ++pmc) inspection.registers[pmc1 + pmc - 1] = value_of(pmc);
    for (const std::uint32_t spr : {ctrl_read, pvr}) inspection.registers[spr] = peek(spr).value_or(0);
    inspection.counting =
        std::ranges::any_of(counters_, [](const Counter& counter) { return counter.tap.states.any(); });
    return inspection;
}

void Thread::power_cycle() {
    catch_up();
    for (auto& [spr, value] : stored_) value = value_at_boot(chip_.isa, spr);
    for (unsigned pmc = 0; pmc < pmc_count; ++pmc) store(pmc1 + pmc, 0);
    alert_undelivered_ = false;
    react();
}

void Thread::fill_with_junk() {
    for (auto& [spr, value] : stored_) value = 0x0123'4567'89AB'CDEF;
    store(mmcr0, fcp | pmc1ce | pmcjce | pmao);
    store(mmcr1, 0x1E02'F0F6);
    for (std::uint32_t spr = pmc1; spr <= pmc6; ++spr) store(spr, 0xDEAD'0000 + spr);
    react();
}

// Counting

std::uint32_t Thread::value_of(unsigned pmc) {
    const Counter& counter = counters_[pmc - 1];
    return static_cast<std::uint32_t>(workload_.count(counter.tap)) + counter.offset;
}

bool Thread::is_free_running(unsigned pmc) const { return pmc >= 5 && pmcc_of(stored_.at(mmcr0)) == 3; }

bool Thread::may_overflow(unsigned pmc) const {
    return (stored_.at(mmcr0) & (pmc == 1 ? pmc1ce : pmcjce)) != 0 && !is_free_running(pmc);
}

Tap Thread::tap_of(unsigned pmc) const {
    const std::uint64_t control = stored_.at(mmcr0);
    const bool fixed = pmc >= 5;
    Tap tap{pmc == 5 ? instructions : cycles, (control & c56run) != 0 ? all_states : ~idle_states};
    if (is_free_running(pmc)) return tap;
    if ((control & (fc | (fixed ? fc56 : fc14))) != 0) return {};

    if (!fixed) {
        const std::uint64_t select = stored_.at(mmcr1);
        const unsigned after = 4 - pmc;  // PMC4 has the lowest bits of each field
        const std::uint64_t selector = select >> (8 * after) & 0xFF;
        const std::uint64_t unit = select >> (48 + 4 * after) & 0xF;
        const std::uint64_t combine =
            chip_.isa == Isa::v2_07 ? (select >> (32 + after) & 1) << 1 : select >> (32 + 2 * after) & 3;
        tap = decode(chip_.isa, pmc, static_cast<std::uint32_t>(unit << 12 | combine << 10 | selector));
    }

    const std::uint64_t own = stored_.at(mmcr2) >> (64 - 9 * pmc);
    const auto freeze_in = [&](States states, std::uint64_t for_all, std::uint64_t for_one) {
        if ((control & for_all) != 0 || (own & for_one) != 0) tap.states &= ~states;
    };
    freeze_in(states_in(user_mode), fcp, fcnp);
    freeze_in(chip_.supervisor_states(), fcs, fcns);
    freeze_in(chip_.hypervisor_states(), fch, fcnh);
    freeze_in(idle_states, fixed ? 0 : fc14wait, fcnwait);
    return tap;
}

// An overflow freezes the counters at its own nanosecond, however late the timer runs.
void Thread::catch_up() {
    const Time now = clock_.now();
    while (next_overflow_ && *next_overflow_ <= now) {
        run_until(*next_overflow_);
        react();
    }
    run_until(now);
}

void Thread::run_until(Time time) {
    workload_.run_for(time - reached_);
    reached_ = time;
}

void Thread::react() {
    check_overflow();
    rewire();
    schedule();
}

void Thread::check_overflow() {
    std::uint64_t& control = stored_.at(mmcr0);
    for (unsigned pmc = 1; pmc <= pmc_count; ++pmc) {
        if (!may_overflow(pmc) || value_of(pmc) < negative) continue;
        if ((control & (fcece | fc)) == fcece) {
            control |= fc;
            interrupt_.frozen_at = reached_;
        }
        if ((control & pmae) == 0) continue;
        control = (control & ~pmae) | pmao;
        alert_undelivered_ = true;
    }
}

void Thread::rewire() {
    for (unsigned pmc = 1; pmc <= pmc_count; ++pmc) {
        const std::uint32_t held = value_of(pmc);
        Counter& counter = counters_[pmc - 1];
        counter = {.tap = tap_of(pmc)};
        counter.offset = held - value_of(pmc);
    }
}

void Thread::schedule() {
    next_overflow_.reset();
    const bool overflow_matters = (stored_.at(mmcr0) & (fcece | pmae)) != 0;
    for (unsigned pmc = 1; pmc <= pmc_count; ++pmc) {
        const Tap& tap = counters_[pmc - 1].tap;
        if (!overflow_matters || tap.states.none() || !may_overflow(pmc)) continue;
        if (const auto wait = workload_.time_until(tap, negative - value_of(pmc)))
            next_overflow_ = std::min(next_overflow_.value_or(Time::max()), reached_ + *wait);
    }
    if (const auto due = alert_undelivered_ ? std::optional(clock_.now()) : next_overflow_) {
        timer_.arm(*due);
    } else {
        timer_.cancel();
    }
}

void Thread::on_timer() {
    catch_up();
    const bool alert = std::exchange(alert_undelivered_, false);
    schedule();
    if (alert) interrupt_.raise();
}

}  // namespace perfcore::emulator::power

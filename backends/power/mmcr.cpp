#include "backends/power/mmcr.hpp"

#include <algorithm>

namespace perfcore::power {
namespace {

constexpr std::uint64_t mmcr0_fcece = 0x0200'0000;
constexpr std::uint64_t mmcr0_ebb = 0x0038'0000;  // BHRBA, EBE and PMCC = 0b10
constexpr std::uint64_t mmcr0_pmcc = 0x000C'0000;
constexpr std::uint64_t mmcr0_pmc1ce = 0x8000;
constexpr std::uint64_t mmcr0_pmcjce = 0x4000;
constexpr std::uint64_t mmcr0_pmccext = 0x200;
constexpr std::uint64_t mmcr0_c56run = 0x100;
constexpr std::uint64_t mmcr0_fc56 = 0x10;

// For PMC1. Each later counter's are nine bits lower.
constexpr std::uint64_t mmcr2_fc1s = std::uint64_t{1} << 63;
constexpr std::uint64_t mmcr2_fc1p = std::uint64_t{1} << 62;
constexpr std::uint64_t mmcr2_fc1wait = std::uint64_t{1} << 58;
constexpr std::uint64_t mmcr2_fc1h = std::uint64_t{1} << 57;

constexpr std::uint64_t mmcra_bhrb_disable = std::uint64_t{1} << 37;
constexpr unsigned mmcra_sdar_mode_at = 42;

std::uint64_t mmcr0_of(Generation generation, std::span<const Selection> selections) {
    std::uint64_t mmcr0 = mmcr0_pmae | mmcr0_fcece | mmcr0_fc56;
    if (generation == Generation::power10) mmcr0 |= mmcr0_pmccext | mmcr0_c56run;
    for (const Selection& selection : selections) {
        mmcr0 |= selection.pmc == 1 ? mmcr0_pmc1ce : mmcr0_pmcjce;
        if (selection.pmc > last_programmable_pmc) mmcr0 &= ~mmcr0_fc56;
        if (selection.code.wants_ebb()) mmcr0 |= mmcr0_ebb;
    }
    return mmcr0;
}

std::uint64_t mmcr1_of(Generation generation, const Code& code, Pmc pmc) {
    if (pmc > last_programmable_pmc) return 0;
    const unsigned k = pmc - 1;
    std::uint64_t mmcr1 = code.pmcxsel() << (24 - 8 * k) | code.unit() << (60 - 4 * k);
    mmcr1 |=
        generation == Generation::power8 ? code.bits(11, 11) << (35 - k) : code.bits(10, 11) << (38 - 2 * k);
    if (code.selects_cache(generation)) mmcr1 |= code.cache_sel() << 46;
    if (code.is_fabric_match(generation)) mmcr1 |= code.fabric_match() << 36;
    if (generation == Generation::power10) mmcr1 |= code.radix_scope() << 45;
    return mmcr1;
}

std::uint64_t mmcr2_of(const Processor& processor, const Selection& selection) {
    const auto& [code, pmc, exclude] = selection;
    std::uint64_t freeze = 0;
    if (exclude.user) freeze |= mmcr2_fc1p;
    if (exclude.kernel) freeze |= processor.bare_metal ? mmcr2_fc1h : mmcr2_fc1s;
    if (exclude.hv && !processor.bare_metal) freeze |= mmcr2_fc1h;
    if (exclude.idle) freeze |= mmcr2_fc1wait;
    const bool selects_l2_l3 = processor.generation == Generation::power10 && code.unit() == 6;
    return freeze >> (9 * (pmc - 1)) | (selects_l2_l3 ? code.l2l3_sel() << 3 : 0);
}

std::uint64_t mmcr3_of(Generation generation, const Code& code, Pmc pmc) {
    if (generation != Generation::power10 || pmc > last_programmable_pmc) return 0;
    return code.bits(45, 59) << (49 - 15 * (pmc - 1));
}

std::uint64_t sdar_mode_of(Generation generation, const Code& code, bool any_marked) {
    if (generation == Generation::power8) return 1;
    if (any_marked) return 0;
    const std::uint64_t asked = generation == Generation::power9 ? code.bits(50, 51) : code.bits(22, 23);
    return asked != 0 ? asked : 2;
}

std::uint64_t mmcra_of(Generation generation, const Code& code, bool any_marked) {
    std::uint64_t mmcra = sdar_mode_of(generation, code, any_marked) << mmcra_sdar_mode_at;
    if (code.marked())
        mmcra |= mmcra_sample_enable | (code.sample_mode() & 3) << 1 | (code.sample_mode() >> 2) << 4;
    if (!code.is_fabric_match(generation)) {
        mmcra |= code.thresh_stop() << 8 | code.thresh_start() << 12 | code.thresh_sel() << 16;
        mmcra |= code.thresh_cmp(generation) << (generation == Generation::power8 ? 32 : 45);
    }
    if (code.wants_branch_history()) mmcra |= code.branch_filter() << 30;
    return mmcra;
}

}  // namespace

Mmcrs idle_mmcrs(const Processor& processor) {
    if (processor.generation != Generation::power10) return {.mmcr0 = mmcr0_fc};
    return {.mmcr0 = mmcr0_fc | mmcr0_pmccext, .mmcra = mmcra_bhrb_disable};
}

// PMCC can let a process unfreeze the counters, and can take PMC5 and PMC6 out of the freeze.
bool is_stopped(std::uint64_t mmcr0) {
    return (mmcr0 & (mmcr0_fc | mmcr0_pmae | mmcr0_pmao | mmcr0_pmcc)) == mmcr0_fc;
}

Mmcrs encode(const Processor& processor, std::span<const Selection> selections) {
    if (selections.empty()) return idle_mmcrs(processor);
    const Generation generation = processor.generation;
    const bool any_marked = std::ranges::any_of(selections, &Code::marked, &Selection::code);

    Mmcrs mmcrs{.mmcr0 = mmcr0_of(generation, selections)};
    for (const Selection& selection : selections) {
        mmcrs.mmcr1 |= mmcr1_of(generation, selection.code, selection.pmc);
        mmcrs.mmcr2 |= mmcr2_of(processor, selection);
        mmcrs.mmcr3 |= mmcr3_of(generation, selection.code, selection.pmc);
        mmcrs.mmcra |= mmcra_of(generation, selection.code, any_marked);
    }
    if (generation == Generation::power10 &&
        std::ranges::none_of(selections, &Code::wants_branch_history, &Selection::code)) {
        mmcrs.mmcra |= mmcra_bhrb_disable;
    }
    return mmcrs;
}

}  // namespace perfcore::power

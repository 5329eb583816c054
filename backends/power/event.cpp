#include "backends/power/event.hpp"

#include <algorithm>
#include <bit>
#include <initializer_list>

#include "base/error.hpp"

namespace perfcore::power {
namespace {

bool is_among(std::uint64_t value, std::initializer_list<std::uint64_t> values) {
    return std::ranges::find(values, value) != values.end();
}

std::uint64_t undefined_bits(Generation generation) {
    switch (generation) {
        case Generation::power8: return 0x0FFC'0000'0000'0600;
        case Generation::power9: return 0x0FF0'0000'0000'0200;
        case Generation::power10: break;
    }
    return 0;
}

void check_pmc(const Code& code) {
    if (code.pmc() > last_pmc) {
        throw Refusal(EINVAL, "Event {:#x} names PMC{}, which does not exist; give pmc 1 to 6, or 0 for any.",
                      code.config, code.pmc());
    }
    if (code.pmc() > last_programmable_pmc && !is_among(code.bits(0, 59), {pm_run_inst_cmpl, pm_run_cyc})) {
        throw Refusal(
            EINVAL,
            "Event {:#x} names PMC{}, but PMC5 counts only {:#x} and PMC6 only {:#x}; give pmc 0 to 4.",
            code.config, code.pmc(), pm_run_inst_cmpl, pm_run_cyc);
    }
}

void check_threshold(Generation generation, const Code& code) {
    const bool compares = generation == Generation::power8
                              ? !code.is_fabric_match(generation)
                              : generation == Generation::power9 && code.thresh_sel() != 0;
    if (compares && code.bits(47, 49) != 0 && code.bits(45, 46) == 0) {
        throw Refusal(
            EINVAL,
            "The thresh_cmp of event {:#x} has an exponent but not the top two bits of its mantissa; "
            "set one of those, or lower the exponent.",
            code.config);
    }
}

void check_reserved_values(Generation generation, const Code& code) {
    if (generation == Generation::power8) return;
    const std::uint64_t mode = code.sample_mode();
    if ((mode & 3) == 3 || is_among(mode, {0x05, 0x09, 0x0D, 0x19, 0x1A, 0x1D, 0x1E}) ||
        mode == (generation == Generation::power9 ? 0x0C : 0x10)) {
        throw Refusal(EINVAL, "Event {:#x} has sample_mode {:#x}, which is reserved; choose another mode.",
                      code.config, mode);
    }
    if (code.thresh_start() == 0xF || code.thresh_stop() == 0xF) {
        throw Refusal(
            EINVAL, "Event {:#x} has a thresh_start or thresh_stop of 0xf, which is reserved; give 0 to 0xe.",
            code.config);
    }
}

void check_ebb(const Code& code) {
    if (code.wants_branch_history() && !code.wants_ebb()) {
        throw Refusal(
            EINVAL, "Event {:#x} asks for branch history without event-based branches; clear config bit 62.",
            code.config);
    }
    if (code.wants_ebb() && code.pmc() == any_pmc) {
        throw Refusal(EINVAL,
                      "Event {:#x} asks for event-based branches but names no PMC; clear config bit 63.",
                      code.config);
    }
}

// The events that Linux 6.12's power9-pmu.c withholds on two revisions of the scale-out chip.
bool is_broken_on(const Processor& processor, std::uint64_t config) {
    if (processor.generation != Generation::power9 || (processor.pvr & 0x2F00) != 0x0200) return false;
    switch (processor.pvr & 0xF) {
        case 1:
            return is_among(config, {0x10134, 0x1F056, 0x100F4, 0x20112, 0x2D024, 0x3405E, 0x3E15C, 0x3F056,
                                     0x3006C, 0x4E014, 0x4003C});
        case 2:
            return is_among(config, {0x1C058, 0x1C05A, 0x1C05C, 0x1D15C, 0x2C056, 0x2C05A, 0x2D152, 0x2D156,
                                     0x2D15E, 0x3C056, 0x3D152, 0x3D156, 0x4003C, 0x4C056, 0x4C05A, 0x4C15E});
        default: return false;
    }
}

}  // namespace

std::optional<Processor> Processor::from_pvr(std::uint32_t pvr, bool bare_metal) {
    const std::uint32_t version = pvr >> 16;
    if (is_among(version, {0x004B, 0x004C, 0x004D})) return Processor{pvr, Generation::power8, bare_metal};
    if (version == 0x004E) return Processor{pvr, Generation::power9, bare_metal};
    if (is_among(version, {0x0080, 0x0082})) return Processor{pvr, Generation::power10, bare_metal};
    return std::nullopt;
}

bool Code::is_fabric_match(Generation generation) const {
    return generation == Generation::power8 && is_among(config & 0xFF0FE, {0x30056, 0x4F052});
}

std::uint64_t Code::thresh_cmp(Generation generation) const {
    if (generation != Generation::power10) return bits(40, 49);
    constexpr std::uint64_t largest = 261'120;
    std::uint64_t mantissa = std::min(config1 & low_bits(18), largest);
    std::uint64_t exponent = 0;
    for (; mantissa > 0xFF; mantissa >>= 2) ++exponent;
    return exponent << 8 | mantissa;
}

void validate(const Processor& processor, const Code& code) {
    const Generation generation = processor.generation;
    if (const std::uint64_t stray = code.config & undefined_bits(generation); stray != 0) {
        throw Refusal(EINVAL,
                      "Event {:#x} sets config bit {}, which this processor does not define; clear it.",
                      code.config, std::countr_zero(stray));
    }
    check_pmc(code);
    if (generation == Generation::power8 && code.is_l2_or_l3() && code.bits(20, 22) != 0) {
        throw Refusal(EINVAL,
                      "Event {:#x} chooses a bank of L2 or L3 events, which POWER8 leaves to the hypervisor; "
                      "leave out cache_sel.",
                      code.config);
    }
    check_threshold(generation, code);
    check_reserved_values(generation, code);
    check_ebb(code);
    if (is_broken_on(processor, code.config)) {
        throw Refusal(EINVAL, "Event {:#x} is unusable on POWER9 DD2.{}; choose another event.", code.config,
                      processor.pvr & 0xF);
    }
}

}  // namespace perfcore::power

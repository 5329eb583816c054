#include "backends/power/constraints.hpp"

#include <algorithm>
#include <array>
#include <bitset>

#include "base/error.hpp"

namespace perfcore::power {
namespace {

using Pair = std::array<std::uint64_t, 2>;

constexpr Pair power8_and_9_pairs[] = {
    {0x20036, 0x40036}, {0x200F2, 0x300F2}, {0x200F4, 0x600F4}, {0x3E054, 0x400F0}, {0x400FA, 0x500FA},
};
constexpr Pair power8_pairs[] = {
    {0x10134, 0x301E2}, {0x10138, 0x40138}, {0x18082, 0x3E05E},
    {0x1D14E, 0x401E8}, {0x1E054, 0x4000A}, {0x2013C, 0x3012E},
};
/// These differ only while the CPU idles, which a task never sees. On POWER10, C56RUN makes them the same.
constexpr Pair run_latch_pairs[] = {{pm_cyc, pm_run_cyc}, {pm_inst_cmpl, pm_run_inst_cmpl}};

void add_partner(std::span<const Pair> pairs, Code code, std::vector<Code>& codes) {
    for (const auto& [one, other] : pairs) {
        if (code.config != one && code.config != other) continue;
        const Code partner{code.config == one ? other : one, code.config1};
        if (std::ranges::count(codes, partner) == 0) codes.push_back(partner);
    }
}

/// A field that all counters share, so that the events which care about it must agree.
enum Shared : std::size_t {
    ebb,
    branch_filter,
    sample_mode,
    cache_select,
    threshold,
    fabric_match,
    l2_l3_select,
    radix_scope,
    shared_count
};
using Demands = std::array<std::optional<std::uint64_t>, shared_count>;

Demands demands_of(Generation generation, const Code& code) {
    Demands demands;
    demands[ebb] = code.bits(63, 63);
    if (code.wants_branch_history()) demands[branch_filter] = code.branch_filter();
    if (code.pmc() > last_programmable_pmc) return demands;

    if (code.marked()) demands[sample_mode] = code.sample_mode();
    if (!code.is_l2_or_l3() && code.selects_cache(generation)) demands[cache_select] = code.cache_sel();
    if (code.is_fabric_match(generation)) {
        demands[fabric_match] = code.fabric_match();
    } else if (generation == Generation::power8 || code.thresh_sel() != 0) {
        demands[threshold] = code.thresh_cmp(generation) << 11 | code.bits(29, 39);
    }
    if (generation == Generation::power9 && code.is_l2_or_l3()) demands[l2_l3_select] = code.pmcxsel();
    if (generation == Generation::power10) {
        if (code.unit() == 6) demands[l2_l3_select] = code.l2l3_sel();
        demands[radix_scope] = code.radix_scope();
    }
    return demands;
}

/// What the codes chosen so far have laid claim to.
struct Claims {
    Demands agreed;
    std::bitset<last_pmc + 1> named;
    unsigned programmable = 0;

    /// False if the code conflicts with them.
    bool add(Generation generation, const Code& code) {
        if (code.pmc() != any_pmc && named[code.pmc()]) return false;
        named.set(code.pmc());
        if (code.pmc() <= last_programmable_pmc && ++programmable > last_programmable_pmc) return false;

        const Demands demands = demands_of(generation, code);
        for (std::size_t field = 0; field < shared_count; ++field) {
            if (!demands[field]) continue;
            if (agreed[field] && agreed[field] != demands[field]) return false;
            agreed[field] = demands[field];
        }
        return true;
    }
};

class Search {
public:
    Search(Generation generation, std::span<const Applicant> applicants)
        : generation_(generation), applicants_(applicants) {}

    std::optional<std::vector<Pmc>> run() && {
        extend({});
        return std::move(best_);
    }

private:
    // NOLINTNEXTLINE(misc-no-recursion): a seventh code always conflicts
    void extend(const Claims& claims) {
        if (chosen_.size() == applicants_.size()) {
            if (!lacks_l2_l3_anchor()) consider(assign(claims.named));
            return;
        }
        for (const Code& code : applicants_[chosen_.size()].alternatives) {
            Claims more = claims;
            if (fewest_moves_ == 0 || !more.add(generation_, code)) continue;
            chosen_.push_back(code);
            extend(more);
            chosen_.pop_back();
        }
    }

    // On POWER9 the selector of PMC4 chooses the bank of L2 and L3 events for all four counters.
    bool lacks_l2_l3_anchor() const {
        const auto anchors = [](const Code& code) { return code.is_l2_or_l3() && code.pmc() == 4; };
        return generation_ == Generation::power9 && std::ranges::any_of(chosen_, &Code::is_l2_or_l3) &&
               std::ranges::none_of(chosen_, anchors);
    }

    std::vector<Pmc> assign(std::bitset<last_pmc + 1> taken) const {
        std::vector<Pmc> pmcs(chosen_.size());
        for (std::size_t i = 0; i < pmcs.size(); ++i) {
            pmcs[i] = chosen_[i].pmc();
            const std::optional<Pmc> current = applicants_[i].current;
            if (pmcs[i] != any_pmc || !current || *current > last_programmable_pmc || taken[*current])
                continue;
            pmcs[i] = *current;
            taken.set(*current);
        }
        Pmc lowest = 1;
        for (Pmc& pmc : pmcs) {
            if (pmc != any_pmc) continue;
            while (taken[lowest]) ++lowest;
            pmc = lowest++;
        }
        return pmcs;
    }

    void consider(std::vector<Pmc> pmcs) {
        unsigned moves = 0;
        for (std::size_t i = 0; i < pmcs.size(); ++i) {
            if (applicants_[i].current.value_or(pmcs[i]) != pmcs[i]) ++moves;
        }
        if (moves >= fewest_moves_) return;
        fewest_moves_ = moves;
        best_ = std::move(pmcs);
    }

    Generation generation_;
    std::span<const Applicant> applicants_;
    std::vector<Code> chosen_;
    std::optional<std::vector<Pmc>> best_;
    unsigned fewest_moves_ = last_pmc + 1;
};

}  // namespace

std::vector<Code> alternatives_of(Generation generation, const Code& code, bool task_bound) {
    std::vector<Code> codes{code};
    if (generation == Generation::power10) {
        add_partner(run_latch_pairs, code, codes);
        return codes;
    }
    add_partner(power8_and_9_pairs, code, codes);
    if (generation == Generation::power8) add_partner(power8_pairs, code, codes);
    if (task_bound) {
        for (const Code& each : std::vector(codes)) add_partner(run_latch_pairs, each, codes);
    }
    return codes;
}

Code code_on(std::span<const Code> alternatives, Pmc pmc) {
    const auto code = std::ranges::find_if(alternatives, [&](const Code& each) {
        return each.pmc() == pmc || (each.pmc() == any_pmc && pmc <= last_programmable_pmc);
    });
    ensure(code != alternatives.end(), "an event is bound to a counter that can count it");
    return *code;
}

std::optional<std::vector<Pmc>> place(Generation generation, std::span<const Applicant> applicants) {
    return Search(generation, applicants).run();
}

}  // namespace perfcore::power

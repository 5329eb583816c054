// Event numbers are those of Linux's NVIDIA driver. The rates are invented.

#include "emulator/models/coresight/traffic.hpp"

#include <algorithm>
#include <array>

#include "base/error.hpp"

namespace perfcore::emulator::coresight {
namespace {

constexpr double clock_rate = 2e9;
constexpr double peak_of_requests = 6.8e10;
constexpr double peak_of_bytes = 5.5e11;
constexpr double peak_of_sums = Rates{}.peak;
constexpr double peak_in_flight = 2048 * clock_rate;

// 64-byte requests that stay in flight for 200 cycles. An odd event is the remote twin of the one before it.
Rates mcf_rates(std::uint64_t event) {
    constexpr std::array<Rates, 7> local{{{1.28e10, peak_of_bytes},
                                          {6.4e9, peak_of_bytes},
                                          {1.92e10, peak_of_sums},
                                          {2e8, peak_of_requests},
                                          {1e8, peak_of_requests},
                                          {3e8, peak_of_requests},
                                          {4e10, peak_in_flight}}};
    if (event / 2 >= local.size()) return {};
    const Rates rates = local.at(event / 2);
    return {event % 2 == 0 ? rates.typical : rates.typical / 4, rates.peak};
}

// Withdrawn events are absent, and so count nothing.
Rates scf_rates(std::uint64_t event) {
    struct Run {
        std::uint64_t first;
        std::uint64_t last;
        Rates rates;
    };
    constexpr auto requests = [](double typical) { return Rates{typical, peak_of_requests}; };
    constexpr std::array runs{
        Run{0x01D, 0x01D, requests(clock_rate)},  // bus cycles
        Run{0x0F0, 0x0F0, requests(5e8)},         // the cache
        Run{0x0F1, 0x0F1, requests(4e8)},
        Run{0x0F2, 0x0F2, requests(1.6e9)},
        Run{0x0F3, 0x0F3, requests(1.5e8)},
        Run{0x101, 0x104, requests(8e7)},  // each socket
        Run{0x109, 0x10C, requests(2e7)},
        Run{0x115, 0x118, {2e10, peak_in_flight}},
        Run{0x12D, 0x130, requests(4e7)},
        Run{0x135, 0x138, requests(1e7)},
        Run{0x139, 0x13C, requests(5e6)},
        Run{0x17C, 0x17F, requests(1e7)},
        Run{0x16D, 0x16D, requests(6e7)},  // GPU memory
        Run{0x16E, 0x16E, requests(3e7)},
        Run{0x16F, 0x16F, {3.6e10, peak_in_flight}},
        Run{0x173, 0x173, requests(1.6e7)},
        Run{0x174, 0x174, requests(8e6)},
        Run{0x179, 0x179, requests(4e6)},
        Run{0x17B, 0x17B, requests(2e6)},
        Run{0x1A0, 0x1A0, {6.4e8, peak_of_bytes}},
        Run{0x1A1, 0x1A1, {9.6e8, peak_of_bytes}},  // other sockets
        Run{0x1A2, 0x1A2, requests(8e7)},
        Run{0x1A3, 0x1A3, {2e10, peak_in_flight}},
        Run{0x1A4, 0x1A4, requests(4e7)},
        Run{0x1A5, 0x1A5, requests(8e8)},  // CPU memory
        Run{0x1A6, 0x1A6, requests(4e8)},
        Run{0x1A7, 0x1A7, {9.6e10, peak_in_flight}},
        Run{0x1AB, 0x1AB, requests(3e8)},
        Run{0x1AC, 0x1AC, requests(1.5e8)},
        Run{0x1B1, 0x1B1, requests(1e8)},
        Run{0x1CA, 0x1CA, requests(5e7)},
        Run{0x1DB, 0x1DB, {1.28e10, peak_of_bytes}},
    };
    const auto* run = std::ranges::find_if(
        runs, [&](const Run& each) { return each.first <= event && event <= each.last; });
    return run != runs.end() ? run->rates : Rates{};
}

}  // namespace

Traffic::Traffic(std::uint32_t identity) {
    const std::map<std::uint32_t, unsigned> mcf_sources{
        {0x1030036B, 10}, {0x1040036B, 2}, {0x1050036B, 2}, {0x1060036B, 4}};
    if (identity == 0x2CF0036B) kind_ = Kind::scf;
    if (const auto found = mcf_sources.find(identity); found != mcf_sources.end()) {
        kind_ = Kind::mcf;
        sources_ = found->second;
    }
}

Traffic::Selection Traffic::meant_by(std::uint64_t config, std::uint64_t config1) const {
    const std::uint64_t chosen = config1 & low_bits(sources_);
    return {config, static_cast<std::uint32_t>(chosen != 0 ? chosen : low_bits(sources_))};
}

bool Traffic::selects(Selection selection, unsigned source) const {
    return sources_of(selection.event) == 1 || (selection.filter >> source & 1) != 0;
}

Rates Traffic::rates_of(std::uint64_t event) const {
    if (event == cycles) return {clock_rate, peak_of_requests};
    if (kind_ == Kind::other) return {arbitrary_rate(event, 1e9)};
    return kind_ == Kind::scf ? scf_rates(event) : mcf_rates(event);
}

std::vector<Flow>& Traffic::flows_of(std::uint64_t event) {
    auto found = flows_.find(event);
    if (found == flows_.end()) {
        const unsigned sources = sources_of(event);
        found = flows_.try_emplace(event, sources, Flow(rates_of(event).typical / sources)).first;
    }
    return found->second;
}

Flow::Amount Traffic::amount(Selection selection, Duration uptime) {
    Flow::Amount sum = 0;
    for (unsigned source = 0; const Flow& flow : flows_of(selection.event)) {
        if (selects(selection, source++)) sum += flow.amount(uptime);
    }
    return sum;
}

Flow::Amount Traffic::per_ns(Selection selection) {
    Flow::Amount sum = 0;
    for (unsigned source = 0; const Flow& flow : flows_of(selection.event)) {
        if (selects(selection, source++)) sum += flow.per_ns();
    }
    return sum;
}

void Traffic::set_rate(Selection selection, double per_second, Duration uptime) {
    const Flow::Amount others = per_ns({selection.event, ~0U}) - per_ns(selection);
    const double peak = rates_of(selection.event).peak;
    if (others + Flow(per_second).per_ns() > Flow(peak).per_ns()) {
        throw Refusal(EINVAL,
                      "That is faster than this event can happen; give at most {:.0f} a second for all of "
                      "its sources together.",
                      peak);
    }

    std::vector<Flow*> selected;
    for (unsigned source = 0; Flow & flow : flows_of(selection.event)) {
        if (selects(selection, source++)) selected.push_back(&flow);
    }
    // Whole shares, and the rest to the first, so that the sum is exact.
    const auto count = static_cast<double>(selected.size());
    const double share = std::floor(per_second / count);
    for (Flow* flow : selected) flow->set_rate(share, uptime);
    selected.front()->set_rate(per_second - (share * (count - 1)), uptime);
}

}  // namespace perfcore::emulator::coresight

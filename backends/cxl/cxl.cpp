#include "backends/cxl/cxl.hpp"

#include <algorithm>

#include "backends/cxl/counters.hpp"
#include "base/data/shipped.hpp"
#include "base/error.hpp"
#include "base/text.hpp"
#include "core/driver/basic_pmu.hpp"
#include "core/driver/matching.hpp"
#include "proto/events/event_table.hpp"
#include "proto/events/resolver.hpp"

namespace perfcore::cxl {
namespace {

namespace config1 {
constexpr Field threshold{0, 16};
constexpr Field invert{16, 1};
constexpr Field edge{17, 1};
constexpr Field hdm_filter_en{18, 1};
}  // namespace config1

namespace config2 {
constexpr Field hdm{0, 16};
}

// The standard names and terms, less those that this device cannot count.
events::Catalog catalog_for(const std::string& name, const Layout& layout) {
    const events::Catalog standard = data::catalog_from(data::shipped_file("events/cxl.toml"));
    const events::NamedCatalog named{name, &standard};
    std::vector<events::Alias> aliases = standard.aliases();
    std::erase_if(aliases, [&](const events::Alias& alias) {
        const auto resolved = events::resolve(fmt::format("{}/{}/", name, alias.terms), {&named, 1});
        return layout.match(resolved.front().code.config[0]).counters().none();
    });

    std::vector<events::Format> formats = standard.formats();
    if (!layout.filters()[filter::hdm])
        std::erase_if(formats, [](const events::Format& format) { return format.name.starts_with("hdm"); });
    return {std::move(formats), std::move(aliases)};
}

CounterShape polled_shape(const Setting& device, unsigned bits, std::uint64_t peak_per_second,
                          bool has_interrupt) {
    constexpr Duration shortest_wrap = std::chrono::milliseconds{10};
    const Uint128 wrap_ns = (Uint128{std::nano::den} << bits) / peak_per_second;
    if (wrap_ns < nanoseconds(shortest_wrap)) {
        device.reject(
            fmt::format("this CPMU is polled, and at {} events a second its {}-bit counters wrap in less "
                        "than {}; {}lower peak_per_second if no event is that fast.",
                        peak_per_second, bits, format_duration(shortest_wrap),
                        has_interrupt ? "remove polled = true, or " : ""));
    }
    return {.bits = bits, .peak_per_second = peak_per_second};
}

class Cpmu final : public BasicPmu {
public:
    Cpmu(const PmuInfo& info, Layout layout, CounterShape shape)
        : BasicPmu(info, catalog_for(info.name, layout)), layout_(std::move(layout)), shape_(shape) {}

    std::unique_ptr<PmuEvent> event_init(const EventAttr& attr, PmuEvent* /*leader*/) override {
        const auto& config = attr.code.config;
        const Match match = match_of(config[0]);
        auto event = std::make_unique<CpmuEvent>();
        event->shape = shape_;
        event->allowed_counters = match.counters();
        event->fixed_counters = match.fixed;
        event->selection =
            control::events.with(group::events.of(config[0])) | control::group.with(match.group);
        event->condition = condition_of(config[1]);
        if (config1::hdm_filter_en.of(config[1]) != 0) {
            if (!layout_.filters()[filter::hdm])
                throw Refusal(EINVAL, "{} has no HDM decoder filter; leave out hdm_filter_en.", info().name);
            event->hdm_filter = config2::hdm.of(config[2]);
        }
        return event;
    }

    // A newcomer takes a free fixed counter before a configurable one, whatever their numbers.
    std::optional<std::vector<CounterIndex>> fit(std::span<const Candidate> candidates) const override {
        CounterMask taken;
        for (const Candidate& candidate : candidates) {
            if (candidate.current) taken.set(*candidate.current);
        }
        std::vector<Candidate> seated(candidates.begin(), candidates.end());
        for (Candidate& candidate : seated) {
            const CounterMask free = static_cast<const CpmuEvent&>(*candidate.event).fixed_counters & ~taken;
            if (candidate.current || free.none()) continue;
            candidate.current =
                *std::ranges::find_if(layout_.counters(), [&](CounterIndex n) { return free[n]; });
            taken.set(*candidate.current);
        }
        return match_counters(seated);
    }

private:
    Match match_of(std::uint64_t config) const {
        if (group::events.of(config) == 0)
            throw Refusal(EINVAL, "A mask of 0 selects no event of {}; name an event, or set a bit of mask.",
                          info().name);
        const Match match = layout_.match(config);
        if (match.counters().none()) {
            throw Refusal(
                EINVAL,
                "No counter of {} counts vid={:#x},gid={:#x},mask={:#x}; choose events that the device "
                "supports, such as those that `perfcore list` shows.",
                info().name, group::vid.of(config), group::gid.of(config), group::events.of(config));
        }
        return match;
    }

    std::uint64_t condition_of(std::uint64_t word) const {
        const std::uint32_t threshold = config1::threshold.of(word);
        if (const std::uint64_t most = low_bits(control::threshold.width); threshold > most) {
            throw Refusal(EINVAL, "A threshold of {} is more than {} can hold; give at most {}.", threshold,
                          info().name, most);
        }
        return control::threshold.with(threshold) | control::invert.with(config1::invert.of(word)) |
               control::edge.with(config1::edge.of(word));
    }

    Layout layout_;
    CounterShape shape_;
};

}  // namespace

DevicePmus probe(const Probe& probe) {
    const Setting& device = probe.device;
    device.allow_only({"driver", "bus", "socket", "memdev", "index", "polled", "peak_per_second"});
    // Occupancy events add a queue's length in every cycle, so the default is far above any clock rate.
    const Setting* peak = device.find("peak_per_second");
    const auto peak_per_second = static_cast<std::uint64_t>(peak != nullptr ? peak->number(1, 1e15) : 1e11);
    const bool must_poll = device.flag("polled");
    probe.pmu_name = fmt::format("cxl_pmu_mem{}.{}", device.integer_or("memdev", 0, 0, 65'535),
                                 device.integer_or("index", 0, 0, 65'535));

    const auto window = probe.buses.open_mmio(device.at("bus"), {.bytes = 0x1000});
    const Layout layout(*window);
    // A real device signals only by MSI or MSI-X, which no bus of ours delivers, so it is always polled.
    const bool has_interrupt = layout.handles_overflow() && window->interrupt() != nullptr;
    const bool interrupts = has_interrupt && !must_poll;
    const CounterShape shape =
        interrupts || layout.bits() == 64
            ? CounterShape{.peak_per_second = std::max(peak_per_second, beyond_any_rate)}
            : polled_shape(device, layout.bits(), peak_per_second, has_interrupt);
    auto counters =
        std::make_unique<Counters>(window, probe.clock, layout, interrupts ? Mode::interrupt : Mode::polled);

    auto pmu = std::make_unique<Cpmu>(
        PmuInfo{.name = probe.pmu_name,
                .driver = "cxl",
                .socket = probe.socket(),
                .uncore = true,
                .counters = static_cast<unsigned>(layout.counters().size()),
                .restrictions = {.no_tasks = EOPNOTSUPP, .no_sampling = EOPNOTSUPP, .no_exclude = EINVAL},
                .one_turn = counters->one_turn(),
                .one_swap = counters->one_swap()},
        layout, shape);
    pmu->add_instance(probe.first_cpu_of_socket(), std::move(counters));
    return only(std::move(pmu));
}

}  // namespace perfcore::cxl

#include "backends/coresight/coresight.hpp"

#include <algorithm>

#include "backends/coresight/counters.hpp"
#include "backends/coresight/vendor.hpp"
#include "base/error.hpp"
#include "base/text.hpp"
#include "core/driver/basic_pmu.hpp"

namespace perfcore::coresight {
namespace {

/// All that probing finds out.
struct Device {
    Layout layout;
    std::uint32_t identity = 0;
    Vendor vendor;
    std::vector<Cpu> associated_cpus;
};

/// Leaves unlisted the events for which the device has no counter.
events::Catalog catalog_for(const Device& device) {
    std::vector<events::Alias> aliases = device.vendor.catalog.aliases();
    for (events::Alias& alias : aliases) {
        const bool countable =
            alias.name == "cycles" ? device.layout.has_cycle_counter : device.layout.general.any();
        alias.listed = alias.listed && countable;
    }
    return {device.vendor.catalog.formats(), std::move(aliases)};
}

class CoresightPmu final : public BasicPmu {
public:
    CoresightPmu(PmuInfo info, Device device)
        : BasicPmu(std::move(info), catalog_for(device)), device_(std::move(device)) {
        for (const std::string& name : device_.vendor.former_names) add_former_name(name);
    }

    std::string identifier() const override { return fmt::format("{:x}", device_.identity); }

    Cpu home_cpu(Cpu asked) const override {
        if (std::ranges::binary_search(device_.associated_cpus, asked)) return info().cpus.front();
        throw Refusal(EINVAL, "{} is not associated with CPU {}; choose one of {}, or give no CPU.",
                      info().name, asked, format_cpu_list(device_.associated_cpus));
    }

    std::unique_ptr<PmuEvent> event_init(const EventAttr& attr, PmuEvent* /*leader*/) override {
        const Vendor& vendor = device_.vendor;
        const std::uint64_t config = attr.code.config[0];
        auto event = std::make_unique<CounterEvent>();
        event->allowed_counters = counters_for(config);
        event->number = static_cast<std::uint32_t>(config);
        event->filter = vendor.filter(attr.code);
        if (vendor.filter2) event->filter2 = vendor.filter2(attr.code);

        const auto known = vendor.peak_rates.find(config);
        event->shape = {
            .bits = device_.layout.bits,
            .peak_per_second = known != vendor.peak_rates.end() ? known->second : vendor.other_peak_rate};
        if (event->shape.bits == 64)
            event->shape.peak_per_second = std::max(event->shape.peak_per_second, beyond_any_rate);
        return event;
    }

private:
    // Linux drops bit 32 of a config that it has no cycle counter for, and counts some other event.
    CounterMask counters_for(std::uint64_t config) const {
        if (config < cycles_config) return device_.layout.general;
        if (config > cycles_config) {
            throw Refusal(
                EINVAL,
                "{} has no event {:#x}; give a number of at most 32 bits, or {:#x} for the cycle counter.",
                info().name, config, cycles_config);
        }
        if (!device_.layout.has_cycle_counter) {
            throw Refusal(
                EINVAL,
                "{} has no cycle counter; give the number of its vendor's cycle event, if there is one.",
                info().name);
        }
        return CounterMask{}.set(cycle_counter);
    }

    Device device_;
};

constexpr std::uint32_t page_bytes = 0x1000;

std::uint32_t page1_of(const Setting& device) {
    const Setting* offset = device.find("page1");
    if (offset == nullptr) return 0;
    const auto page1 = static_cast<std::uint32_t>(offset->integer(page_bytes, 0x7FFF'F000));
    if (page1 % page_bytes != 0) offset->reject("give the offset of a 4 KiB page from page 0, like 0x1000.");
    return page1;
}

std::uint32_t identity_of(const Setting& device, bus::Mmio& regs) {
    const std::uint32_t identity = device.integer_or("identity", 0U);
    return identity != 0 ? identity : read_identity(regs);
}

Vendor vendor_of(const Probe& probe, std::uint32_t identity, Cpu first_cpu) {
    constexpr std::uint32_t nvidia = 0x36B;
    Vendor vendor = generic_vendor(probe);
    if ((identity & 0xFFF) == nvidia) adapt_to_nvidia(vendor, identity, probe, first_cpu);
    if (const Setting* peak = probe.device.find("peak_rate")) {
        vendor.peak_rates.clear();
        vendor.other_peak_rate = static_cast<std::uint64_t>(peak->number(1, 1e15));
    }
    return vendor;
}

void check_pollable(const Setting& table, const Device& device) {
    constexpr unsigned most_wraps_per_second = 1000;
    const Uint128 most = (Uint128{1} << device.layout.bits) * most_wraps_per_second;
    if (device.vendor.other_peak_rate <= most) return;
    table.reject(fmt::format(
        "its {}-bit counters could wrap faster than they can be polled; set peak_rate to the most "
        "events a second that it can see, which must be at most {}.",
        device.layout.bits, static_cast<std::uint64_t>(most)));
}

std::vector<Cpu> associated_cpus(const Probe& probe) {
    const auto online = probe.machine.cpus();
    std::vector<Cpu> cpus;
    if (const Setting* listed = probe.device.find("cpus")) {
        std::ranges::set_intersection(listed->cpus(), online, std::back_inserter(cpus));
        if (cpus.empty()) listed->reject_as_unmet("none of these CPUs is online.");
    } else {
        const int socket = probe.machine.socket_of(probe.first_cpu_of_socket());
        std::ranges::copy_if(online, std::back_inserter(cpus),
                             [&](Cpu cpu) { return probe.machine.socket_of(cpu) == socket; });
    }
    return cpus;
}

}  // namespace

DevicePmus probe(const Probe& probe) {
    probe.device.allow_only({"driver", "bus", "socket", "cpus", "page1", "atomic", "identity", "node", "hid",
                             "index", "peak_rate"});
    const std::uint32_t page1 = page1_of(probe.device);
    const auto window =
        probe.buses.open_mmio(probe.device.at("bus"),
                              {.bytes = page1 + page_bytes, .used = {{0, page_bytes}, {page1, page_bytes}}});
    Device device{.layout = Layout::read(*window, page1, probe.device.flag("atomic")),
                  .identity = identity_of(probe.device, *window),
                  .associated_cpus = associated_cpus(probe)};
    device.vendor = vendor_of(probe, device.identity, device.associated_cpus.front());
    check_pollable(probe.device, device);

    auto counters = std::make_unique<Counters>(window, device.layout, probe.clock);
    const bool has_filter2 = device.vendor.filter2 != nullptr;
    PmuInfo info{.name = device.vendor.name,
                 .driver = "coresight",
                 .socket = probe.socket(),
                 .uncore = true,
                 .counters = device.layout.counters(),
                 .restrictions = {.no_tasks = EINVAL, .no_sampling = EOPNOTSUPP, .no_exclude = EINVAL},
                 .one_turn = counters->one_turn(has_filter2),
                 .one_swap = counters->one_swap(has_filter2)};
    const Cpu owner = device.associated_cpus.front();
    auto pmu = std::make_unique<CoresightPmu>(std::move(info), std::move(device));
    pmu->add_instance(owner, std::move(counters));
    return only(std::move(pmu));
}

}  // namespace perfcore::coresight

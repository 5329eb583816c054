#include "backends/real/ownership.hpp"

#include <algorithm>
#include <exception>

#include "core/base/error.hpp"
#include "core/base/text.hpp"
#include "core/base/text_file.hpp"

namespace perfcore::real {

bool Ownership::Tenure::has_leftovers() const {
    return std::ranges::any_of(instances, &PmuInstance::has_leftovers);
}

Ownership::~Ownership() {
    // An exception skips the stopping of counters, and not every driver counts its own as leftovers.
    const auto may_be_running = [](PmuInstance* instance) {
        return std::uncaught_exceptions() > 0 && instance->budget().total() > Writes{};
    };
    for (const Tenure& tenure : tenures_) {
        try {
            if (std::ranges::any_of(tenure.instances, may_be_running) || tenure.has_leftovers()) continue;
            for (const Claim& claim : tenure.claims) claim.set_mark(false);
        } catch (const Refusal&) {
            continue;  // a device that no longer answers may still be counting
        }
    }
}

void Ownership::claim(const Setting& bus, const Stake& stake) {
    for (const auto& [identity, origin] : driven_) {
        if (identity.file != stake.identity.file || !identity.range.overlaps(stake.identity.range)) continue;
        bus.reject(
            origin == bus.origin() && !probing_.claims.empty()
                ? "this driver needs registers for each CPU or socket, and this bus has one set."
                : fmt::format("the device at {} drives these registers; remove one of the two.", origin));
    }
    driven_.push_back({stake.identity, bus.origin()});

    if (stake.kernel_driver)
        contest(bus, "the kernel driver " + quote(*stake.kernel_driver), "unbind or unload it");

    if (const auto& rival = probing_.claims.emplace_back(stake.lock_file, check_only_).rival()) {
        if (check_only_) {
            warn(bus,
                 fmt::format("The device is held by {}, which must end before this one starts.", *rival));
        } else {
            contest(bus, *rival, "count through that one, or stop it");
        }
        return;
    }
    for (const Extent& way : stake.ways_in) {
        if (!processes_) processes_.emplace(roots_);
        const auto writer = processes_->writer_of(way);
        if (!writer) continue;
        contest(bus, fmt::format("{}, through {}", *writer, way.file.native()), "end that process");
        return;
    }
}

void Ownership::admit(const Setting& bus, const DevicePmus& pmus) {
    Tenure tenure = std::exchange(probing_, {});
    if (const auto name = host_pmu_like(pmus)) {
        contest(bus, "the kernel, as its PMU " + quote(*name),
                "remove the device to count through that PMU, or unload its driver");
    }
    if (tenure.claims.empty()) return;

    for (const auto& pmu : pmus) {
        for (const Cpu cpu : pmu->info().cpus) tenure.instances.push_back(&pmu->instance(cpu));
    }
    const auto has_rival = [](const Claim& claim) { return claim.rival().has_value(); };
    if (std::ranges::none_of(tenure.claims, has_rival) && tenure.has_leftovers()) {
        if (std::ranges::all_of(tenure.claims, &Claim::is_marked)) {
            warn(bus, "An earlier perfcored left counters running here, which this one will stop.");
        } else {
            contest(bus, "another tool, for its counters are enabled", "stop that tool");
        }
    }
    for (const Claim& claim : tenure.claims) claim.set_mark(true);
    tenures_.push_back(std::move(tenure));
}

// Intel's uncore driver claims no range, and MSRs cannot be claimed, so only the name gives them away.
std::optional<std::string> Ownership::host_pmu_like(const DevicePmus& pmus) const {
    for (const std::string& name : list_folder(roots_.sysfs / "bus/event_source/devices")) {
        for (const auto& pmu : pmus) {
            if (pmu->info().name == name || std::ranges::count(pmu->former_names(), name) > 0) return name;
        }
    }
    return std::nullopt;
}

void Ownership::contest(const Setting& bus, const std::string& holder, std::string_view remedy) {
    const Setting* take = bus.find("take");
    if (take == nullptr || !take->boolean()) {
        throw Refusal(EBUSY, "The device is held by {}; {}, or put take = true in its bus.", holder, remedy);
    }
    warn(bus, fmt::format("Taking the device from {}. While both use it, counts can be wrong.", holder));
}

void Ownership::warn(const Setting& bus, std::string_view sentence) {
    std::string warning = fmt::format("{}: {}", bus.origin(), sentence);
    if (std::ranges::count(warnings_, warning) == 0) warnings_.push_back(std::move(warning));
}

}  // namespace perfcore::real

#include "backends/real/ownership.hpp"

#include <algorithm>
#include <exception>

#include "base/error.hpp"
#include "base/text.hpp"

namespace perfcore::real {

bool Stake::collides_with(const Stake& other) const {
    const auto parts_of = [](const Stake& each) {
        return each.parts.empty() ? std::span(&each.identity.range, 1) : std::span(each.parts);
    };
    const auto overlaps_other = [&](const Range& ours) {
        return std::ranges::any_of(parts_of(other),
                                   [&](const Range& theirs) { return ours.overlaps(theirs); });
    };
    return lock_file == other.lock_file ||
           (identity.file == other.identity.file && std::ranges::any_of(parts_of(*this), overlaps_other));
}

bool Ownership::Tenure::has_leftovers() const {
    return std::ranges::any_of(instances, &PmuInstance::has_leftovers);
}

std::set<const PmuInstance*> Ownership::instances_held_alone() const {
    std::set<const PmuInstance*> instances;
    for (const Tenure& tenure : tenures_) {
        if (tenure.is_held_alone()) instances.insert(tenure.instances.begin(), tenure.instances.end());
    }
    return instances;
}

void Ownership::clear_marks() const {
    // An exception skips the stopping of counters, and not every driver counts its own as leftovers.
    const auto may_be_running = [](PmuInstance* instance) {
        return std::uncaught_exceptions() > 0 && instance->meter().total() > Writes{};
    };
    for (const Tenure& tenure : tenures_) {
        try {
            if (!tenure.is_held_alone() || std::ranges::any_of(tenure.instances, may_be_running) ||
                tenure.has_leftovers())
                continue;
            for (const Claim& claim : tenure.claims) claim.set_mark(false);
        } catch (const Refusal&) {
            continue;  // a device that no longer answers may still be counting
        }
    }
}

void Ownership::claim(const Setting& bus, const Stake& stake) {
    for (const auto& [earlier, origin] : driven_) {
        if (!stake.collides_with(earlier)) continue;
        bus.reject(
            origin == bus.origin() && !probing_.claims.empty()
                ? "this driver needs registers for each CPU or socket, and this bus has one set."
                : fmt::format("the device at {} drives these registers; remove one of the two.", origin));
    }
    driven_.push_back({stake, bus.origin()});

    if (stake.kernel_driver) contest(bus, *stake.kernel_driver);

    if (const auto& rival =
            probing_.claims.emplace_back(stake.lock_file, check_only_, predecessor_).rival()) {
        if (check_only_) {
            warn(bus,
                 fmt::format("The device is held by {}, which must end before this one starts.", *rival));
        } else {
            contest(bus, *rival, "count through that one, or stop it");
        }
        return;
    }
    for (const Extent& way : stake.ways_in) {
        if (!processes_) processes_.emplace(roots_, predecessor_);
        const auto writer = processes_->writer_of(way);
        if (!writer) continue;
        contest(bus, fmt::format("{}, through {}", *writer, way.file.native()), "end that process");
        return;
    }
}

void Ownership::admit(const Setting& bus, const DevicePmus& pmus) {
    Tenure tenure = std::exchange(probing_, {});
    if (const auto holder = holder_by_name(pmus)) contest(bus, *holder);
    if (tenure.claims.empty()) return;

    for (const auto& pmu : pmus) {
        for (const Cpu cpu : pmu->info().cpus) tenure.instances.push_back(&pmu->instance(cpu));
    }
    const auto has_rival = [](const Claim& claim) { return claim.rival().has_value(); };
    if (std::ranges::none_of(tenure.claims, has_rival) && tenure.has_leftovers()) {
        if (std::ranges::all_of(tenure.claims, &Claim::is_marked)) {
            if (!predecessor_)
                warn(bus, "An earlier perfcored left counters running here, which this one will stop.");
        } else {
            const auto sign =
                (*std::ranges::find_if(tenure.instances, &PmuInstance::has_leftovers))->sign_of_leftovers();
            contest(bus,
                    "another tool, for its counters are enabled" + (sign.empty() ? "" : " (" + sign + ")"),
                    "stop that tool");
        }
    }
    for (const Claim& claim : tenure.claims) claim.set_mark(true);
    tenures_.push_back(std::move(tenure));
}

// Intel's uncore driver claims no range, and MSRs cannot be claimed, so only the name gives them away.
std::optional<bus::KernelHolder> Ownership::holder_by_name(const DevicePmus& pmus) const {
    std::vector<std::string> names;
    for (const auto& pmu : pmus) {
        names.push_back(pmu->info().name);
        std::ranges::copy(pmu->former_names(), std::back_inserter(names));
    }
    return bus::KernelHolder::of_pmu(roots_.sysfs, names);
}

void Ownership::contest(const Setting& bus, const std::string& holder, std::string_view remedy) {
    refuse_unless_taken(bus, holder, fmt::format("{}, or {}", remedy, bus::take_remedy));
}

void Ownership::contest(const Setting& bus, const bus::KernelHolder& holder) {
    refuse_unless_taken(bus,
                        holder.driver.empty() ? "the kernel, as its PMU " + quote(holder.pmu.value_or(""))
                                              : "the kernel driver " + quote(holder.driver),
                        holder.remedies());
}

void Ownership::refuse_unless_taken(const Setting& bus, const std::string& holder,
                                    std::string_view remedies) {
    if (!bus.flag("take")) throw Refusal(EBUSY, "The device is held by {}; {}.", holder, remedies);
    warn(bus, fmt::format("Taking the device from {}. While both use it, counts can be wrong.", holder));
}

void Ownership::warn(const Setting& bus, std::string_view sentence) {
    std::string warning = fmt::format("{}: {}", bus.origin(), sentence);
    if (std::ranges::count(warnings_, warning) == 0) warnings_.push_back(std::move(warning));
}

}  // namespace perfcore::real

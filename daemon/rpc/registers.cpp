// The method `registers`. It names a PMU and no address, and reads only what that PMU's driver would.

#include <nlohmann/json.hpp>

#include "daemon/rpc/methods.hpp"

namespace perfcore::daemon {
namespace {

Json as_hex(std::optional<std::uint64_t> value) {
    return value ? Json(fmt::format("{:#x}", *value)) : Json();
}

Json describe_window(const RegisterTrace::TracedWindow& window) {
    Json registers = Json::array();
    for (const auto& [address, last] : window.registers) {
        registers.push_back({{"register", as_hex(address)},
                             {"width", last.bits},
                             {"read", as_hex(last.read)},
                             {"written", as_hex(last.written)}});
    }
    return {{"bus", window.origin},
            {"cpu", window.cpu ? Json(format_as(*window.cpu)) : Json()},
            {"registers", registers}};
}

Json describe_access(const RegisterTrace::Access& access) {
    const bool has_value = access.is_write || !access.failed;
    return {{"number", access.number},
            {"timestamp", access.time.time_since_epoch().count()},
            {"window", access.window},
            {"write", bool{access.is_write}},
            {"register", as_hex(access.address)},
            {"width", access.bits},
            {"value", has_value ? as_hex(access.value) : Json()},
            {"failed", bool{access.failed}}};
}

}  // namespace

Json report_registers(Session& session, const Params& params) {
    const Hardware& hardware = session.service().hardware();
    const bool owns_the_emulator = hardware.emulated() != nullptr && session.peer().is_trusted();
    if (session.peer().uid != 0 && !owns_the_emulator)
        throw Refusal(EACCES, "A device's registers are for root alone, and no [[access]] key grants them.");
    const Hardware::Entry& entry = hardware.find(params.text("pmu"));
    const PmuInfo& pmu = entry.pmu->info();
    if (!entry.trace)
        throw Refusal(EINVAL, "perfcored touches no register of {}; name the PMU of a [[device]].", pmu.name);

    Json result{{"windows", Json::array()}, {"trace", Json::array()}};
    try {
        entry.trace->refresh([&] {
            for (const Cpu cpu : pmu.cpus) entry.pmu->instance(cpu).read_registers();
        });
    } catch (const Refusal& refusal) {
        result["warning"] = refusal.what();
    }
    for (const auto& window : entry.trace->windows()) result["windows"].push_back(describe_window(window));
    for (const auto& access : entry.trace->accesses()) result["trace"].push_back(describe_access(access));
    return result;
}

}  // namespace perfcore::daemon

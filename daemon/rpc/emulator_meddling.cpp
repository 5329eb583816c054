#include "daemon/rpc/emulator_meddling.hpp"

#include <thread>

#include <nlohmann/json.hpp>

#include "base/text.hpp"

namespace perfcore::daemon {
namespace {

emulator::Model& named_model(const Hardware& hardware, const Params& params) {
    if (params.has("model") == params.has("pmu")) {
        throw RpcError(RpcCode::invalid_params, EINVAL,
                       "Name the device by one of 'pmu' and 'model', its key in [emulator.models].");
    }
    return params.has("model") ? hardware.emulated()->model(params.text("model"))
                               : model_of(hardware.find(params.text("pmu")));
}

template <typename Registers, typename Register>
Json access_one(Registers& registers, Register reg, const Params& params) {
    using Value = decltype(registers.read(reg));
    if (!params.has("value")) return {{"value", fmt::format("{:#x}", registers.read(reg))}};
    registers.write(reg, static_cast<Value>(params.word("value", std::numeric_limits<Value>::digits)));
    return {};
}

void stall(Clock& clock, const Params& params) {
    if (auto* manual = dynamic_cast<ManualClock*>(&clock)) {
        manual->stall(Duration{params.integer("ns", 0, Duration{std::chrono::hours{24}}.count())});
        manual->advance(Duration::zero());
    } else {
        std::this_thread::sleep_for(
            Duration{params.integer("ns", 0, Duration{std::chrono::minutes{1}}.count())});
    }
}

// A parameter that belongs to another kind of fault would otherwise be ignored without a word.
void take_only(const Params& params, std::initializer_list<std::string_view> taken) {
    for (const char* name : {"pmu", "model", "cpu", "ns"}) {
        if (!params.has(name) || std::ranges::count(taken, name) > 0) continue;
        throw RpcError(RpcCode::invalid_params, EINVAL, "The fault {} takes no {}; leave it out.",
                       quote(params.text("kind")), quote(name));
    }
}

}  // namespace

emulator::Model& model_of(const Hardware::Entry& entry) {
    if (entry.model != nullptr) return *entry.model;
    throw Refusal(EINVAL, "{} has no registers and no rates: its events are the machine's own time.",
                  entry.pmu->info().name);
}

Json access_register(Session& session, const Params& params) {
    const Hardware& hardware = session.service().hardware();
    emulator::Model& model = named_model(hardware, params);
    const Cpu cpu = params.has("cpu") ? Cpu{params.id("cpu")} : hardware.machine().cpus().front();
    hardware.emulated()->require_cpu(cpu);
    const auto number = static_cast<std::uint32_t>(params.word("register", 32));
    const std::int64_t width = params.has("width") ? params.integer("width", 1, 64) : 0;

    if (bus::Mmio* mmio = model.mmio(std::nullopt) != nullptr ? model.mmio(std::nullopt) : model.mmio(cpu)) {
        if (width == 0 || width == 32) return access_one(*mmio, bus::Reg32{number}, params);
        if (width == 64) return access_one(*mmio, bus::Reg64{number}, params);
    } else if (width == 0 || width == 64) {
        if (bus::Msrs* msrs = model.msrs(cpu)) return access_one(*msrs, bus::Msr{number}, params);
        return access_one(*model.sprs(cpu), bus::Spr{number}, params);
    }
    throw Refusal(
        EINVAL, "There is no {}-bit access here; a mapped register has 32 or 64 bits, and an MSR or SPR 64.",
        width);
}

Json provoke_fault(Session& session, const Params& params) {
    Service& service = session.service();
    emulator::EmulatedMachine& machine = *service.hardware().emulated();
    std::vector<std::string> kinds = emulator::Outage::names();
    kinds.insert(kinds.end(), {"offline", "online", "suspend", "stall"});
    const std::size_t index = params.choice("kind", kinds);
    const std::string& kind = kinds[index];

    if (kind == "offline") {
        take_only(params, {"cpu"});
        machine.take_offline(Cpu{params.id("cpu")});
    } else if (kind == "online") {
        take_only(params, {"cpu"});
        machine.bring_online(Cpu{params.id("cpu")});
    } else if (kind == "suspend") {
        take_only(params, {});
        machine.suspend();
    } else if (kind == "stall") {
        take_only(params, {"ns"});
        stall(service.clock(), params);
    } else {
        take_only(params, {"pmu", "model"});
        named_model(service.hardware(), params).outage.begin(static_cast<emulator::Outage::Kind>(index));
    }
    service.core().notice_changes();
    return {};
}

}  // namespace perfcore::daemon

#include <limits>
#include <thread>

#include <nlohmann/json.hpp>
#include <spdlog/spdlog.h>

#include "base/text.hpp"
#include "daemon/rpc/methods.hpp"

namespace perfcore::daemon {
namespace {

emulator::EmulatedMachine& machine_of(Service& service) { return *service.hardware().emulated(); }

/// Refuses a PMU without a model.
emulator::Model& model_of(const Hardware::Entry& entry) {
    if (entry.model != nullptr) return *entry.model;
    throw Refusal(EINVAL, "{} has no registers and no rates: its events are the machine's own time.",
                  entry.pmu->info().name);
}

Pid pid_of(const Params& params, const char* name, int least = 1) {
    return Pid{static_cast<int>(params.integer(name, least, std::numeric_limits<int>::max()))};
}

/// The device that a request is about.
struct Subject {
    emulator::Model& model;
    std::string name;
    const Pmu* pmu = nullptr;  ///< null if it is named as a model, which needs no driver
};

Subject subject_of(const Hardware::Entry& entry) {
    return {model_of(entry), entry.pmu->info().name, entry.pmu.get()};
}

Subject named_subject(const Hardware& hardware, const Params& params) {
    if (params.has("model") == params.has("pmu")) {
        throw RpcError(RpcCode::invalid_params, EINVAL,
                       "Name the device by one of 'pmu' and 'model', its key in [emulator.models].");
    }
    if (params.has("pmu")) return subject_of(hardware.find(params.text("pmu")));
    return {hardware.emulated()->model(params.text("model")), params.text("model")};
}

// As for `open`, no CPU means the PMU's first.
Cpu cpu_of(Service& service, const Subject& subject, const Params& params) {
    if (!params.has("cpu"))
        return subject.pmu != nullptr ? subject.pmu->info().cpus.front() : machine_of(service).cpus().front();
    const Cpu cpu{params.id("cpu")};
    machine_of(service).require_cpu(cpu);
    return subject.pmu != nullptr ? subject.pmu->home_cpu(cpu) : cpu;
}

// An event of a model is written as if the model were a PMU, or as its terms alone beside `model`.
std::pair<Subject, emulator::Signal> signal_of(Service& service, const Params& params) {
    const Hardware& hardware = service.hardware();
    std::string name = params.text("event");
    const std::string head = name.substr(0, name.find('/'));
    const bool names_model = head != name && hardware.emulated()->has_model(head) &&
                             !hardware.drives(hardware.emulated()->model(head));
    if (!params.has("model") && !names_model) {
        const events::ResolvedEvent event = only_match(name, hardware.resolve(name));
        const Subject subject = subject_of(hardware.entries()[event.pmu]);
        return {subject, {subject.name, event.code, event.modifiers.exclude()}};
    }
    const std::string key = params.has("model") ? params.text("model") : head;
    const Subject subject{hardware.emulated()->model(key), key};
    const events::Catalog nameless;
    const events::NamedCatalog catalog{
        "model", subject.model.catalog() != nullptr ? subject.model.catalog() : &nameless};
    name = head == name ? "model/" + name + '/' : "model" + name.substr(head.size());
    const events::ResolvedEvent event = only_match(name, events::resolve(name, {&catalog, 1}));
    return {subject, {key, event.code, event.modifiers.exclude()}};
}

Json advance(Service& service, const Params& params) {
    constexpr Duration longest_step = std::chrono::hours{24};
    constexpr Duration lifetime = longest_step * 365 * 50;  // The models' sums overflow far later.
    auto* clock = dynamic_cast<ManualClock*>(&service.clock());
    if (clock == nullptr)
        throw Refusal(EINVAL, "Time passes by itself here; start perfcored with --clock manual.");
    if (machine_of(service).uptime() > lifetime)
        throw Refusal(EOVERFLOW, "The machine has run for 50 years; restart it.");
    clock->advance(Duration{params.integer("ns", 0, longest_step.count())});
    return {};
}

Json set_rate(Service& service, const Params& params) {
    const auto [subject, signal] = signal_of(service, params);
    subject.model.set_rate(signal, params.number("per_second", 0, 1e13));
    return {};
}

Json truth(Service& service, const Params& params) {
    const auto [subject, signal] = signal_of(service, params);
    return {{"count", subject.model.truth(signal, cpu_of(service, subject, params))}};
}

Json inspect(Service& service, const Params& params) {
    const Subject subject = named_subject(service.hardware(), params);
    const Cpu cpu = cpu_of(service, subject, params);
    emulator::Inspection inspection = subject.model.inspect(subject.name, cpu);
    service.emulation().add_earlier_writes(subject.name, cpu, inspection.write_times);
    Json result{{"registers", Json::object()},
                {"write_times", Json::array()},
                {"locked_up", inspection.locked_up},
                {"counting", inspection.counting},
                {"faults", subject.model.faults()}};
    for (const auto& [address, value] : inspection.registers)
        result["registers"][fmt::format("{:#x}", address)] = fmt::format("{:#x}", value);
    Json& times = result["write_times"];
    for (const Time time : inspection.write_times) times.push_back(time.time_since_epoch().count());
    return result;
}

template <typename Registers, typename Register>
Json access_one(Registers& registers, Register reg, const Params& params) {
    using Value = decltype(registers.read(reg));
    if (!params.has("value")) return {{"value", fmt::format("{:#x}", registers.read(reg))}};
    registers.write(reg, static_cast<Value>(params.word("value", std::numeric_limits<Value>::digits)));
    return {};
}

/// `emulator.access`: one register read or write, behind the back of any driver.
Json access_register(Service& service, const Params& params) {
    const Hardware& hardware = service.hardware();
    emulator::Model& model = named_subject(hardware, params).model;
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

/// `emulator.fault`: something goes wrong with a device or the machine.
Json provoke_fault(Service& service, const Params& params) {
    emulator::EmulatedMachine& machine = machine_of(service);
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
        named_subject(service.hardware(), params)
            .model.outage.begin(static_cast<emulator::Outage::Kind>(index));
    }
    service.core().notice_changes();
    return {};
}

Json run_task(Service& service, const Params& params) {
    std::optional<emulator::Mode> mode;
    if (params.has("mode"))
        mode = static_cast<emulator::Mode>(params.choice("mode", {"user", "kernel", "hv"}));
    const int cpu = params.id("cpu");
    machine_of(service).run_task(pid_of(params, "pid", 0), cpu != -1 ? std::optional(Cpu{cpu}) : std::nullopt,
                                 mode);
    return {};
}

Json fork_task(Service& service, const Params& params) {
    machine_of(service).fork(pid_of(params, "pid"), pid_of(params, "child"));
    return {};
}

Json put_in_cgroup(Service& service, const Params& params) {
    const CgroupPath path(params.text("cgroup"));
    params.has("pid") ? machine_of(service).move_task(pid_of(params, "pid"), path)
                      : machine_of(service).make_cgroup(path);
    return {};
}

Json remove_cgroup(Service& service, const Params& params) {
    service.core().cgroup_removed(*machine_of(service).remove_cgroup(CgroupPath(params.text("cgroup"))));
    return {};
}

template <void (emulator::EmulatedMachine::*Act)(Pid)>
Json act_on_task(Service& service, const Params& params) {
    (machine_of(service).*Act)(pid_of(params, "pid"));
    return {};
}

using Act = Json (*)(Service&, const Params&);

struct EmulatorMethod {
    std::vector<std::string> parameters;
    Act act;
    bool changes_machine = true;  ///< in more than its time and its registers
};

const std::map<std::string, EmulatorMethod>& methods_of_emulator() {
    static const std::map<std::string, EmulatorMethod> methods{
        {"emulator.advance", {{"ns"}, advance, false}},
        {"emulator.set_rate", {{"event", "model", "per_second"}, set_rate}},
        {"emulator.truth", {{"event", "model", "cpu"}, truth, false}},
        {"emulator.inspect", {{"pmu", "model", "cpu"}, inspect, false}},
        {"emulator.access", {{"pmu", "model", "cpu", "register", "width", "value"}, access_register, false}},
        {"emulator.fault", {{"kind", "pmu", "model", "cpu", "ns"}, provoke_fault}},
        {"emulator.run_task", {{"pid", "cpu", "mode"}, run_task}},
        {"emulator.fork", {{"pid", "child"}, fork_task}},
        {"emulator.cgroup", {{"cgroup", "pid"}, put_in_cgroup}},
        {"emulator.remove_cgroup", {{"cgroup"}, remove_cgroup}},
        {"emulator.exec", {{"pid"}, act_on_task<&emulator::EmulatedMachine::exec>, false}},
        {"emulator.exit", {{"pid"}, act_on_task<&emulator::EmulatedMachine::exit>}},
    };
    return methods;
}

Json act_and_record(Session& session, const Params& params) {
    Service& service = session.service();
    const EmulatorMethod& method = methods_of_emulator().at(params.method());
    const Time time = service.clock().now();
    Json result = method.act(service, params);
    const bool is_stall = method.act == provoke_fault && params.has("ns");
    if (method.changes_machine && !is_stall)
        service.emulation().add({time, params.method(), params.object().dump()});
    return result;
}

}  // namespace

const Methods& emulator_methods() {
    static const Methods methods = [] {
        Methods all;
        for (const auto& [name, method] : methods_of_emulator())
            all[name] = {method.parameters, act_and_record};
        return all;
    }();
    return methods;
}

void repeat_on_emulator(Service& service, const EmulationRecord::Request& request) {
    const EmulatorMethod& method = methods_of_emulator().at(request.method);
    Json params = Json::parse(request.params);
    // A task must be born even if its CPU has gone, or all later ones would be taken for others.
    if (request.method == "emulator.run_task" &&
        !machine_of(service).is_online(Cpu{params["cpu"].get<int>()}))
        params["cpu"] = -1;
    try {
        method.act(service, Params(request.method, params, method.parameters));
    } catch (const Refusal& refusal) {
        spdlog::debug("This emulated machine refused an earlier {}: {}", request.method, refusal.what());
    }
}

}  // namespace perfcore::daemon

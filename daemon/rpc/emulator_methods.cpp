#include <limits>

#include <nlohmann/json.hpp>

#include "daemon/rpc/emulator_meddling.hpp"
#include "daemon/rpc/methods.hpp"

namespace perfcore::daemon {
namespace {

emulator::EmulatedMachine& machine_of(Session& session) { return *session.service().hardware().emulated(); }

Pid pid_of(const Params& params, const char* name, int least = 1) {
    return Pid{static_cast<int>(params.integer(name, least, std::numeric_limits<int>::max()))};
}

// As for `open`, no CPU means the PMU's first.
Cpu cpu_of(Session& session, const Hardware::Entry& entry, const Params& params) {
    if (!params.has("cpu")) return entry.pmu->info().cpus.front();
    const Cpu cpu{params.id("cpu")};
    machine_of(session).require_cpu(cpu);
    return entry.pmu->home_cpu(cpu);
}

std::pair<const Hardware::Entry&, emulator::Signal> signal_of(Session& session, const Params& params) {
    const Hardware& hardware = session.service().hardware();
    const events::ResolvedEvent event = hardware.resolve_one(params.text("event"));
    const Hardware::Entry& entry = hardware.entries()[event.pmu];
    return {entry, {entry.pmu->info().name, event.code, event.modifiers.exclude()}};
}

Json advance(Session& session, const Params& params) {
    constexpr Duration longest_step = std::chrono::hours{24};
    constexpr Duration lifetime = longest_step * 365 * 50;  // The models' sums overflow far later.
    auto* clock = dynamic_cast<ManualClock*>(&session.service().clock());
    if (clock == nullptr)
        throw Refusal(EINVAL, "Time passes by itself here; start perfcored with --clock manual.");
    if (machine_of(session).uptime() > lifetime)
        throw Refusal(EOVERFLOW, "The machine has run for 50 years; restart it.");
    clock->advance(Duration{params.integer("ns", 0, longest_step.count())});
    return {};
}

Json set_rate(Session& session, const Params& params) {
    const auto [entry, signal] = signal_of(session, params);
    model_of(entry).set_rate(signal, params.number("per_second", 0, 1e13));
    return {};
}

Json truth(Session& session, const Params& params) {
    const auto [entry, signal] = signal_of(session, params);
    return {{"count", model_of(entry).truth(signal, cpu_of(session, entry, params))}};
}

Json inspect(Session& session, const Params& params) {
    const Hardware::Entry& entry = session.service().hardware().find(params.text("pmu"));
    const emulator::Inspection inspection =
        model_of(entry).inspect(entry.pmu->info().name, cpu_of(session, entry, params));
    Json result{{"registers", Json::object()},
                {"write_times", Json::array()},
                {"locked_up", inspection.locked_up},
                {"counting", inspection.counting},
                {"faults", entry.model->faults()}};
    for (const auto& [address, value] : inspection.registers)
        result["registers"][fmt::format("{:#x}", address)] = fmt::format("{:#x}", value);
    Json& times = result["write_times"];
    for (const Time time : inspection.write_times) times.push_back(time.time_since_epoch().count());
    return result;
}

Json run_task(Session& session, const Params& params) {
    std::optional<emulator::Mode> mode;
    if (params.has("mode"))
        mode = static_cast<emulator::Mode>(params.choice("mode", {"user", "kernel", "hv"}));
    const int cpu = params.id("cpu");
    machine_of(session).run_task(pid_of(params, "pid", 0), cpu != -1 ? std::optional(Cpu{cpu}) : std::nullopt,
                                 mode);
    return {};
}

Json fork_task(Session& session, const Params& params) {
    machine_of(session).fork(pid_of(params, "pid"), pid_of(params, "child"));
    return {};
}

template <void (emulator::EmulatedMachine::*Act)(Pid)>
Json act_on_task(Session& session, const Params& params) {
    (machine_of(session).*Act)(pid_of(params, "pid"));
    return {};
}

}  // namespace

const Methods& emulator_methods() {
    static const Methods methods{
        {"emulator.advance", {{"ns"}, advance}},
        {"emulator.set_rate", {{"event", "per_second"}, set_rate}},
        {"emulator.truth", {{"event", "cpu"}, truth}},
        {"emulator.inspect", {{"pmu", "cpu"}, inspect}},
        {"emulator.access", {{"pmu", "model", "cpu", "register", "width", "value"}, access_register}},
        {"emulator.fault", {{"kind", "pmu", "model", "cpu", "ns"}, provoke_fault}},
        {"emulator.run_task", {{"pid", "cpu", "mode"}, run_task}},
        {"emulator.fork", {{"pid", "child"}, fork_task}},
        {"emulator.exec", {{"pid"}, act_on_task<&emulator::EmulatedMachine::exec>}},
        {"emulator.exit", {{"pid"}, act_on_task<&emulator::EmulatedMachine::exit>}},
    };
    return methods;
}

}  // namespace perfcore::daemon

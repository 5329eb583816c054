#pragma once

#include <ostream>

#include <fmt/format.h>

#include "tests/support/test_daemon.hpp"

namespace perfcore::testing {

constexpr std::int64_t ms = 1'000'000;  ///< in nanoseconds, and in events at one a nanosecond

/// The part of a count that Linux has too.
struct Totals {
    std::int64_t value = 0;
    std::int64_t enabled = 0;
    std::int64_t running = 0;

    static Totals of(const Json& count) {
        return {count.at("value"), count.at("time_enabled"), count.at("time_running")};
    }
    /// Of an event that happens once a nanosecond and never waited.
    static Totals unbroken(std::int64_t ns) { return {ns, ns, ns}; }

    bool operator==(const Totals&) const = default;
    Totals operator-(const Totals& earlier) const {
        return {value - earlier.value, enabled - earlier.enabled, running - earlier.running};
    }
    friend std::ostream& operator<<(std::ostream& out, const Totals& totals) {
        return out << fmt::format("{} (enabled {}, running {})", totals.value, totals.enabled,
                                  totals.running);
    }
};

inline std::string raw_event(int number) { return fmt::format("emu_cpu/event={}/", number); }
inline std::string cpu_policy(const std::string& keys) {
    return "[[policy]]\npmu = 'emu_cpu'\n" + keys + '\n';
}

/// The generic machine on the manual clock, and a connection to it. `instructions` happen once a nanosecond.
class CpuRig : public Connected {
public:
    explicit CpuRig(const std::string& config = "") : Connected({.machine = "generic", .config = config}) {
        set_rate("instructions", 1e9);
    }

    void run(int pid, int cpu) { run_task(pid, cpu); }
    void run(int pid, int cpu, const char* mode) {
        call("emulator.run_task", {{"pid", pid}, {"cpu", cpu}, {"mode", mode}});
    }
    void sleep(int pid) { run(pid, -1); }
    void fork(int from, int to) { call("emulator.fork", {{"pid", from}, {"child", to}}); }
    void exec(int pid) { call("emulator.exec", {{"pid", pid}}); }
    void exit(int pid) { call("emulator.exit", {{"pid", pid}}); }

    void control(const char* method, Handle handle) { call(method, {{"handle", handle}}); }
    Totals totals(Handle handle) { return Totals::of(read(handle)); }
    std::string state(Handle handle) { return read(handle).at("state"); }

    /// Opens events that share with nothing, to take up counters.
    Handles crowd(int events, const Json& options = Json::object()) {
        Handles handles;
        for (int i = 0; i < events; ++i) handles.push_back(open(raw_event(++last_filler_), options));
        return handles;
    }

    /// The parameters of the notifications of one kind that have arrived, which are then forgotten.
    std::vector<Json> take(const std::string& method) {
        std::vector<Json> taken;
        for (const Json& message : notifications) {
            if (message["method"] == method) taken.push_back(message["params"]);
        }
        std::erase_if(notifications, [&](const Json& message) { return message["method"] == method; });
        return taken;
    }

private:
    int last_filler_ = 0x100;
};

}  // namespace perfcore::testing

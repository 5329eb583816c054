// Prints a second's count from a daemon on the manual clock, and the code of a refusal.

#include <cstdio>

#include <perfcore/client.hpp>

int main() {
    perfcore::client::Client daemon;
    daemon.call("emulator.set_rate", R"({"event": "emu_cpu/event=1/", "per_second": 12345})");
    const auto event = daemon.open({.event = "emu_cpu/event=1/"});
    daemon.call("emulator.advance", R"({"ns": 1000000000})");
    std::puts(std::to_string(event.read().value).c_str());
    try {
        daemon.open({.event = "no_such_pmu/event=1/"});
    } catch (const perfcore::client::Error& error) {
        std::puts(error.code() == ENOENT ? "ENOENT" : error.what());
    }
}

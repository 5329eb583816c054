#include "client/cli/inspect/registers.hpp"

#include <algorithm>

#include <nlohmann/json.hpp>

#include "base/process.hpp"
#include "client/cli/common/arguments.hpp"
#include "client/cli/common/daemon.hpp"
#include "perfcore/client.hpp"
#include "proto/json.hpp"

namespace perfcore::cli {
namespace {

/// With all the digits of its register.
std::string register_value(const nlohmann::json& entry, const char* key) {
    if (entry.at(key).is_null()) return "-";
    return fmt::format("0x{:0>{}}", entry.at(key).get<std::string>().substr(2),
                       entry.at("width").get<unsigned>() / 4);
}

void print_window(const nlohmann::json& window, std::size_t number) {
    const nlohmann::json& cpu = window.at("cpu");
    fmt::print("Window {}{}, of the bus at {}\n{:<12}{:<20}LAST WRITTEN\n", number,
               cpu.is_null() ? "" : fmt::format(", on CPU {}", cpu.get<int>()),
               window.at("bus").get<std::string>(), "REGISTER", "LAST READ");
    for (const auto& each : window.at("registers")) {
        fmt::print("{:<12}{:<20}{}\n", each.at("register").get<std::string>(), register_value(each, "read"),
                   register_value(each, "written"));
    }
    fmt::print("\n");
}

void print_trace(const nlohmann::json& trace) {
    fmt::print("{:>8}{:>20}{:>8}  {:<8}{:<12}VALUE\n", "NUMBER", "SECONDS", "WINDOW", "ACCESS", "REGISTER");
    for (const auto& each : trace) {
        const auto time = each.at("timestamp").get<std::int64_t>();
        fmt::print("{:>8}{:>10}.{:09}{:>8}  {:<8}{:<12}{}{}\n", each.at("number").get<std::uint64_t>(),
                   time / std::nano::den, time % std::nano::den, each.at("window").get<unsigned>(),
                   each.at("write").get<bool>() ? "write" : "read", each.at("register").get<std::string>(),
                   register_value(each, "value"), each.at("failed").get<bool>() ? "  FAILED" : "");
    }
}

}  // namespace

RegistersOptions parse_registers(const Arguments& arguments) {
    CLI::App app(
        "Shows a device's registers, and its driver's latest accesses in order. On a real machine it takes "
        "root.",
        "perfcore registers");
    app.footer("perfcore registers [OPTIONS] PMU");
    RegistersOptions options;
    app.add_flag("-w,--writes", options.only_writes, "Leave the reads out of the trace");
    app.add_flag("-j,--json", options.json, "Print the daemon's answer as JSON");
    Arguments reordered = arguments;  // The flags may also follow the name.
    std::ranges::stable_partition(reordered, [](const std::string& word) { return word.starts_with('-'); });
    const Arguments rest = parse_options(app, reordered);
    if (rest.empty()) throw UsageError("Give a PMU, as in 'perfcore registers uncore_l3c_0'.");
    refuse_extra(app, rest, 1);
    options.pmu = rest.front();
    return options;
}

Ending run(const DaemonOptions& where, const RegistersOptions& options) {
    const Daemon daemon(where);
    client::Client client(daemon.socket());
    auto answer = nlohmann::json::parse(client.call("registers", proto::json_of("pmu", options.pmu)));
    if (options.only_writes) {
        std::erase_if(answer.at("trace").get_ref<nlohmann::json::array_t&>(),
                      [](const nlohmann::json& access) { return access.at("write") == false; });
    }
    if (options.json) {
        fmt::print("{}\n", proto::text_of(answer));
    } else {
        if (answer.contains("warning"))
            fmt::print(stderr, "# The registers could not be read just now. {}\n",
                       answer["warning"].get<std::string>());
        for (std::size_t number = 0; const auto& window : answer.at("windows"))
            print_window(window, number++);
        print_trace(answer.at("trace"));
    }
    checked(std::fflush(stdout), "write the output");
    return {};
}

}  // namespace perfcore::cli

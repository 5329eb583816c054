#include <algorithm>
#include <optional>

#include "base/data/shipped.hpp"
#include "base/data/toml_file.hpp"
#include "base/text.hpp"
#include "daemon/service/check.hpp"
#include "tests/fuzz/local_daemon.hpp"
#include "tests/fuzz/targets.hpp"

namespace perfcore::fuzz {
namespace {

/// Whether a setting names a real bus, a file, or an account that would be looked up.
bool reaches_outside(const Setting& setting, const std::string& table = "") {
    if (setting.is<Setting::Table>() || setting.is<Setting::List>()) {
        return std::ranges::any_of(setting.is<Setting::List>() ? setting.list() : setting.entries(),
                                   [&](const Setting& each) { return reaches_outside(each, setting.key()); });
    }
    if (!setting.is<std::string>()) return false;
    static const std::vector<std::string> shipped = data::shipped_names("descriptions/");
    if (setting.key() == "description") return std::ranges::count(shipped, setting.text()) == 0;
    if (setting.key() == "users") return setting.text() != "*";
    return setting.key() == "groups" || setting.key() == "path" ||
           (table == "bus" && setting.key() == "type" && setting.text() != "emulator");
}

/// What is accepted must work: a few events of the first PMUs are opened, multiplexed and read.
void start_and_count(const std::string& machine, std::string_view config) {
    constexpr std::size_t most_pmus = 3;
    constexpr std::size_t events_of_each = 5;
    std::optional<LocalDaemon> daemon;
    try {
        daemon.emplace(machine, config);
    } catch (const Refusal& refusal) {
        require(std::string_view(refusal.what()).find('\n') == std::string_view::npos,
                "a refusal is one line", refusal.what());
        return;
    }
    require(!describe_policies(daemon->service()).empty(), "every machine has a PMU");
    {
        LocalClient client(*daemon);
        const auto& pmus = daemon->service().hardware().entries();
        Json handles = Json::array();
        for (std::size_t i = 0; i < std::min(pmus.size(), most_pmus) * events_of_each; ++i) {
            const Json opened = client.call(
                "open", {{"event", some_event(*pmus[i / events_of_each].pmu, i % events_of_each)}});
            if (!opened.is_null()) handles.push_back(opened.at("handle"));
        }
        for (const Duration time :
             {Duration{std::chrono::milliseconds{10}}, Duration{std::chrono::minutes{1}}}) {
            daemon->pass_time(time);
            client.call("read", {{"handles", handles}});
        }
    }
    daemon->shut_down();
}

}  // namespace

// The input is a machine's file if it has sockets, and otherwise a site's file for the generic machine.
void configuration(std::string_view input) {
    bool is_machine = false;
    try {
        const Setting file = data::parse_toml(input, "input");
        if (reaches_outside(file)) return;
        is_machine = file.find("emulator") != nullptr && file.at("emulator").find("sockets") != nullptr;
    } catch (const Refusal&) {
        return;
    }
    if (is_machine) {
        start_and_count(write_scratch("machine.toml", input), "");
    } else {
        start_and_count("generic", input);
    }
}

// A description names no file. Both the driver and its model are made from it.
void descriptions(std::string_view input) {
    static const auto machine =
        write_scratch("described.toml", fmt::format(R"(
        emulator.sockets = ["0"]
        emulator.models.only = {{ type = "described", description = '{0}' }}
        device = [{{ driver = "described", description = '{0}', socket = 0, bus = {{ type = "emulator", model = "only" }} }}]
    )",
                                                    write_scratch("description.toml", "").native()));
    write_scratch("description.toml", input);
    start_and_count(machine, "");
}

}  // namespace perfcore::fuzz

#include "daemon/config/machine_file.hpp"

#include <algorithm>

#include <fmt/ranges.h>

#include "backends/described/description/description.hpp"
#include "base/data/shipped.hpp"
#include "base/data/toml_file.hpp"
#include "base/text.hpp"

namespace perfcore::daemon {
namespace {

// A path is put in afterwards, since it could be anything that TOML must escape.
Setting machine_around(const std::string& description) {
    const auto table = [](const char* key, std::vector<Setting> entries) {
        return Setting(key, "--emulate:1", Setting::Table{std::move(entries)});
    };
    const Setting name("description", "--emulate:1", description);
    Setting device = data::parse_toml(
        "driver = 'described'\nsocket = 0\nbus = { type = 'emulator', model = 'device' }", "--emulate");
    for (const auto& window : described::parse_description(described::description_file(name)).windows) {
        if (window.name.empty()) continue;
        const Setting bus = data::parse_toml(
            fmt::format("type = 'emulator'\nmodel = 'device'\noffset = {}", window.first), "--emulate");
        device.overlay(table("", {table("windows", {table(window.name.c_str(), bus.entries())})}));
    }
    device.overlay(table("", {name}));

    Setting machine =
        data::parse_toml("emulator = { sockets = ['0-1'], models.device.type = 'described' }", "--emulate");
    machine.overlay(
        table("", {table("emulator", {table("models", {table("device", {name})})}),
                   Setting("device", "--emulate:1", Setting::List{table("device", device.entries())})}));
    return machine;
}

}  // namespace

Setting read_machine(const std::string& machine) {
    const auto names = data::shipped_names("machines/");
    if (std::ranges::count(names, machine) > 0)
        return data::shipped_file(fmt::format("machines/{}.toml", machine));
    if (std::ranges::count(data::shipped_names("descriptions/"), machine) > 0) return machine_around(machine);
    if (!std::filesystem::exists(machine)) {
        throw Refusal(ENOENT, "{} is neither a file nor one of the machines {}.{}", quote(machine),
                      fmt::join(names, ", "), did_you_mean(machine, names));
    }
    Setting file = data::read_toml(machine);
    if (file.find("emulator") != nullptr) return file;
    if (file.find("name") != nullptr || file.find("bank") != nullptr)
        return machine_around(machine.ends_with(".toml") ? machine
                                                         : std::filesystem::absolute(machine).native());
    throw Refusal(EINVAL, "{} describes no machine; it needs an [emulator] table.", quote(machine));
}

}  // namespace perfcore::daemon

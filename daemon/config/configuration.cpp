#include "daemon/config/configuration.hpp"

#include <algorithm>
#include <set>

#include "base/data/shipped.hpp"
#include "base/data/toml_file.hpp"
#include "base/error.hpp"
#include "base/text.hpp"
#include "daemon/config/machine_file.hpp"

namespace perfcore::daemon {
namespace {

namespace fs = std::filesystem;

/// Reads files in order. A folder stands for its *.toml files, and the first file of a folder is followed by
/// the `conf.d` beside it.
class FileWalk {
public:
    void add(const fs::path& path) {
        if (fs::is_directory(path)) {
            add_folder(path);
            return;
        }
        files.push_back(data::read_toml(path));
        add_drop_ins(path.parent_path());
    }

    void add_system(const fs::path& folder) {
        if (const auto main = folder / "perfcored.toml"; fs::exists(main))
            files.push_back(data::read_toml(main));
        add_drop_ins(folder);
    }

    std::vector<Setting> files;

private:
    void add_drop_ins(const fs::path& folder) {
        const fs::path drop_ins = folder / "conf.d";
        if (fs::is_directory(drop_ins) && seen_.insert(fs::canonical(drop_ins)).second) add_folder(drop_ins);
    }

    void add_folder(const fs::path& folder) {
        for (const fs::path& path : data::toml_files_in(folder)) files.push_back(data::read_toml(path));
    }

    std::set<fs::path> seen_;
};

void read_daemon_table(const Setting& table, DaemonSettings& daemon) {
    table.allow_only(
        {"socket", "user", "log_level", "max_sample_rate", "max_queued_bytes", "skip_failed_devices"});
    if (const Setting* socket = table.find("socket")) daemon.socket = socket->text();
    if (const Setting* user = table.find("user")) daemon.user = user->text();
    if (const Setting* level = table.find("log_level")) {
        const std::vector<std::string> levels{"debug", "info", "warning", "error"};
        daemon.log_level = levels[level->choice(levels)];
    }
    if (table.find("skip_failed_devices") != nullptr)
        daemon.skip_failed_devices = table.flag("skip_failed_devices");
    daemon.max_samples_per_second =
        table.integer_or("max_sample_rate", daemon.max_samples_per_second, 250, 1'000'000);
}

void add_policies(const Setting& file, bool for_every_machine, Configuration& configuration) {
    for (const Setting& table : file.tables("policy")) {
        configuration.policies.push_back(PolicyRule::from(table));
        configuration.policies.back().for_every_machine = for_every_machine;
    }
}

void add_file(const Setting& file, Configuration& configuration) {
    file.allow_only({"daemon", "access", "limits", "policy", "plugin", "device", "emulator"});
    if (const Setting* daemon = file.find("daemon")) {
        read_daemon_table(*daemon, configuration.daemon);
        configuration.limits.read_queued_bytes(*daemon);
    }
    if (const Setting* limits = file.find("limits")) configuration.limits.read(*limits);
    for (const Setting& table : file.tables("access")) configuration.grants.add(table);
    add_policies(file, false, configuration);
    std::ranges::copy(file.tables("plugin"), std::back_inserter(configuration.plugins));
    std::ranges::copy(file.tables("device"), std::back_inserter(configuration.devices));

    const Setting* emulator = file.find("emulator");
    if (emulator == nullptr) return;
    if (!configuration.emulator)
        emulator->reject("this table needs --emulate, with this file or a machine to change.");
    configuration.emulator->overlay(*emulator);
}

Configuration load(const ConfigSources& sources) {
    Configuration configuration;
    add_policies(data::shipped_file("errata.toml"), true, configuration);
    for (PolicyRule& rule : configuration.policies) rule.is_erratum = true;

    FileWalk walk;
    if (sources.machine) {
        const Setting& machine = walk.files.emplace_back(read_machine(*sources.machine));
        configuration.emulator.emplace("emulator", machine.at("emulator").origin(), Setting::Table{});
    } else if (sources.is_private) {
        FileWalk system;
        system.add_system(sources.system_folder);
        for (const Setting& file : system.files) add_policies(file, true, configuration);
    } else if (sources.files.empty()) {
        walk.add_system(sources.system_folder);
    }
    configuration.event_folders = {sources.system_folder / "events.d"};
    for (const fs::path& path : sources.files) {
        walk.add(path);
        const fs::path folder = data::folder_beside(path, "events.d");
        if (std::ranges::count(configuration.event_folders, folder) == 0)
            configuration.event_folders.push_back(folder);
    }
    for (const Setting& file : walk.files) add_file(file, configuration);
    return configuration;
}

}  // namespace

Configuration load_configuration(const ConfigSources& sources) {
    try {
        return load(sources);
    } catch (const fs::filesystem_error& error) {
        throw Refusal(error.code().value(), "Cannot read {}: {}.", quote(error.path1().native()),
                      error.code().message());
    }
}

}  // namespace perfcore::daemon

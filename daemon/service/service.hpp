#pragma once

#include <functional>
#include <list>
#include <optional>
#include <string>

#include "backends/host/takeover.hpp"
#include "backends/real/write_log_file.hpp"
#include "base/time_share.hpp"
#include "core/core.hpp"
#include "daemon/access/accounts.hpp"
#include "daemon/access/task_watch.hpp"
#include "daemon/config/configuration.hpp"
#include "daemon/service/cgroups.hpp"
#include "daemon/service/emulation_record.hpp"
#include "daemon/service/hardware.hpp"

namespace perfcore::daemon {

/// What all clients share: the machine, the core that schedules it, and the configuration in force.
class Service {
public:
    /// What the clients that are sent samples have between them.
    struct Sampling {
        std::size_t clients = 0;
        TimeShare spare_time;
    };

    struct Saved {
        std::string instance;
        SavedCore core;
        host::SavedHost host;
        std::vector<Cgroups::Saved> cgroups;
        std::vector<TaskWatch::Saved> tasks;
        std::vector<Accounts::Saved> accounts;
        EmulationRecord::Saved emulation;
    };

    Service(const ConfigSources& sources, Clock& clock, const HostAccess& host)
        : Service(sources, load_configuration(sources), clock, host) {}
    /// For a caller that has read the configuration already, which a pipe gives only once.
    Service(ConfigSources sources, Configuration configuration, Clock& clock, const HostAccess& host);
    ~Service();

    Clock& clock() const { return clock_; }
    const Hardware& hardware() const { return hardware_; }
    Hardware& hardware() { return hardware_; }
    Core& core() { return core_; }
    Cgroups& cgroups() { return cgroups_; }
    const HostAccess& host() const { return host_; }
    bool has_devices() const { return !configuration_.devices.empty(); }
    const DaemonSettings& settings() const { return configuration_.daemon; }
    const Grants& grants() const { return configuration_.grants; }
    const Limits& limits() const { return configuration_.limits; }
    Accounts& accounts() { return accounts_; }
    Sampling& sampling() { return sampling_; }
    /// Null on an emulated machine, whose tasks are nobody's, and where there is no event loop.
    TaskWatch* tasks() { return tasks_ ? &*tasks_ : nullptr; }
    /// In the order of the PMUs.
    const std::vector<EffectivePolicy>& policies() const { return policies_; }
    EmulationRecord& emulation() { return emulation_; }
    /// Differs at each start but a takeover, so that a client can tell that its handles are gone.
    const std::string& instance() const { return instance_; }

    /// Why this daemon cannot share write limits with the machine's others, if it cannot.
    std::optional<std::string> write_log_failure() const {
        return write_log_ ? write_log_->failure() : std::nullopt;
    }
    /// Why the last reload was refused, if it was.
    const std::optional<std::string>& refused_reload() const { return refused_reload_; }
    /// Refuses a PMU, given by its index, on which this daemon must not start an event.
    void require_countable(std::size_t pmu);

    /// The vendors' names are given up once nothing has been open, and they have not been used, for a moment.
    void note_use_of_names();

    /// Reads the configuration again. If any of it is bad, refuses and changes nothing.
    void reload();
    /// `reload` calls these once the new grants are in force, and before the new policies are.
    std::list<std::function<void()>> on_reload;

    /// The answer to `takeover`, and the socket on which the successor goes on.
    struct Greeting {
        std::string json;
        FileDescriptor socket;
    };
    /// The daemon sets this if it can be taken over. It may refuse.
    std::function<Greeting()> greet_successor;
    /// Fills `numbers`, by which sessions must name their events. It may refuse.
    Saved save(EventNumbers& numbers, LentDescriptors& lent);
    /// Restores the core, whose events go to `owners`. An emulated machine must have been brought up to date.
    void restore(const Saved& saved, EventOwners& owners, ReceivedDescriptors& received);

private:
    Configuration read_again();
    void release_names_if_idle();

    ConfigSources sources_;
    Clock& clock_;
    HostAccess host_;
    Configuration configuration_;
    std::optional<std::string> refused_reload_;
    std::optional<real::WriteLogFile> write_log_;  // on a real machine; the PMUs' budgets refer to it
    Hardware hardware_;
    std::vector<EffectivePolicy> policies_;
    Core core_;
    Cgroups cgroups_{clock_, core_, hardware_.emulated(), host_.proc};
    EmulationRecord emulation_;
    std::string instance_;
    Accounts accounts_{configuration_.limits};
    Sampling sampling_;
    std::optional<TaskWatch> tasks_;
    Timer names_timer_{clock_, [this] { release_names_if_idle(); }};
};

}  // namespace perfcore::daemon

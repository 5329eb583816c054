#pragma once

// Decides which budget each PMU instance is charged to. An instance with a write limit has a budget of its
// own, unless its policy names one: all instances of all PMUs with that name then share it. An instance whose
// writes never have to wait has none.

#include <functional>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "core/common/managed_pmu.hpp"

namespace perfcore {

class Budgets {
public:
    /// Gives the log that the machine's daemons keep under a name, or null if they cannot share one.
    using LogSource = std::function<std::unique_ptr<SharedWriteLog>(const std::string& name)>;

    struct SavedInstance {
        std::optional<Cpu> cpu;  ///< none for the one of all tasks
        WriteMeter::Saved meter;
        std::optional<WriteBudget::Saved> own_budget;
    };
    using SavedByName = std::map<std::string, WriteBudget::Saved>;

    Budgets(Clock& clock, LogSource log_named) : clock_(clock), log_named_(std::move(log_named)) {}

    /// Brings the budgets of a PMU's instances into line with its policy.
    void follow_policy(const ManagedPmu& pmu);

    static std::vector<SavedInstance> save(const ManagedPmu& pmu);
    SavedByName save_named() const;
    /// Replaces all budgets. Each PMU must then be restored, or follow its policy.
    void restore_named(const SavedByName& saved);
    /// The PMU has the policy that it had when it was saved.
    void restore(const ManagedPmu& pmu, std::span<const SavedInstance> saved);
    /// Lets a successor lock the shared logs.
    static void let_go_of_logs(const ManagedPmu& pmu);

private:
    /// Also gives the meter its log.
    std::shared_ptr<WriteBudget> budget_for(const ManagedPmu& pmu, std::size_t instance);
    const std::shared_ptr<WriteBudget>& named(const std::string& name);

    Clock& clock_;
    LogSource log_named_;
    std::map<std::string, std::shared_ptr<WriteBudget>> named_;
    std::map<const WriteMeter*, std::shared_ptr<WriteBudget>> own_;
};

}  // namespace perfcore

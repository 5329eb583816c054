#pragma once

// Decides which budget each PMU instance is charged to. An instance with a write limit has a budget of its
// own, unless its policy names one: all instances of all PMUs with that name then share it. An instance whose
// writes never have to wait has none.

#include <functional>
#include <map>
#include <memory>
#include <string>

#include "core/common/managed_pmu.hpp"

namespace perfcore {

class Budgets {
public:
    /// Gives the log that the machine's daemons keep under a name, or null if they cannot share one.
    using LogSource = std::function<std::unique_ptr<SharedWriteLog>(const std::string& name)>;

    Budgets(Clock& clock, LogSource log_named) : clock_(clock), log_named_(std::move(log_named)) {}

    /// Brings the budgets of a PMU's instances into line with its policy.
    void follow_policy(const ManagedPmu& pmu);

private:
    std::shared_ptr<WriteBudget> budget_for(const Policy& policy, const WriteMeter& meter);

    Clock& clock_;
    LogSource log_named_;
    std::map<std::string, std::shared_ptr<WriteBudget>> named_;
    std::map<const WriteMeter*, std::shared_ptr<WriteBudget>> own_;
};

}  // namespace perfcore

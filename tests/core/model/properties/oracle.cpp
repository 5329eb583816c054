#include "tests/core/model/properties/oracle.hpp"

#include <algorithm>

namespace perfcore::testing {

void Oracle::apply(const Step& step) {
    const auto& [method, params] = step;
    if (method == "open") {
        open(params);
    } else if (method == "close") {
        close(params["handle"]);
    } else if (method == "enable" || method == "disable") {
        flip(params, method == "enable" ? Switch::on : Switch::off);
    } else if (method == "hang_up") {
        for (const auto& [label, event] : std::map(events_)) {
            if (client_of(label) == params["client"]) close(label);
        }
    } else if (method == "reload") {
        constexpr int enough_for_any_group = 16;
        counters_ = params["counters"];
        limits_writes_ = params.contains("writes");
        if (limits_writes_ && params["writes"] < enough_for_any_group) had_tight_limit_ = true;
    } else if (method == "emulator.set_rate") {
        per_ns_[params["event"]] = params["per_second"].get<std::int64_t>() / std::nano::den;
    } else if (method == "emulator.run_task") {
        run_task(params);
    } else if (method == "emulator.fork") {
        fork(tasks_.at(params["pid"]), tasks_[params["child"]] = ++births_);
    } else if (method == "emulator.exec") {
        exec(tasks_.at(params["pid"]));
    } else if (method == "emulator.exit") {
        leave_cpu(tasks_.extract(params["pid"].get<int>()).mapped());
    }
}

void Oracle::open(const Json& params) {
    const Label label = params["label"];
    Event event{.name = params["event"],
                .context = params["pid"] == -1 ? 0 : tasks_.at(params["pid"]),
                .cpu = params["cpu"],
                .leader = params.value("leader", label),
                .exclude = params.value("exclude", std::vector<std::string>{}),
                .pinned = params.contains("pinned"),
                .exclusive = params.contains("exclusive"),
                .inherit = params.contains("inherit"),
                .period = params.value("sample_period", 0)};
    if (event.leader != label) event.inherit = events_.at(event.leader).inherit;
    copies_.push_back({label, event.context, params.contains("disabled") ? Switch::off : Switch::on,
                       params.contains("enable_on_exec")});
    events_[label] = std::move(event);
}

void Oracle::close(Label label) {
    events_.erase(label);
    std::erase_if(copies_, [&](const Copy& copy) { return copy.label == label; });
    for (auto& [orphan, event] : events_) {
        if (event.leader == label) event.leader = orphan;
    }
}

std::vector<Label> Oracle::reach(const Json& params) const {
    const Label target = params["handle"];
    if (params["group"] == false) return {target};
    std::vector<Label> members;
    for (const auto& [label, event] : events_) {
        if (event.leader == events_.at(target).leader) members.push_back(label);
    }
    return members;
}

void Oracle::flip(const Json& params, Switch state) {
    for (const Label label : reach(params)) {
        for (Copy& copy : copies_) {
            if (copy.label == label && (state == Switch::on || copy.state != Switch::error))
                copy.state = state;
        }
    }
}

void Oracle::run_task(const Json& params) {
    const int pid = params["pid"];
    if (pid != 0 && !tasks_.contains(pid)) tasks_[pid] = ++births_;
    if (pid != 0) leave_cpu(tasks_[pid]);
    if (params["cpu"] == -1) return;
    cpus_.at(params["cpu"]) = {pid != 0 ? tasks_[pid] : 0, params.value("mode", pid != 0 ? "" : "kernel")};
}

void Oracle::leave_cpu(int task) {
    for (Processor& cpu : cpus_) {
        if (cpu.task == task) cpu = {};
    }
}

// A child takes its state from the task that forked it, and its flags from the client's event.
void Oracle::fork(int parent, int child) {
    for (const Copy& copy : std::vector(copies_)) {
        Event& event = events_.at(copy.label);
        if (copy.context != parent || !event.inherit) continue;
        ++event.children;
        copies_.push_back({copy.label, child, copy.state == Switch::on ? Switch::on : Switch::off,
                           own_copy(copy.label).awaits_exec});
    }
}

void Oracle::exec(int task) {
    for (Copy& copy : copies_) {
        if (copy.context == task && std::exchange(copy.awaits_exec, false)) copy.state = Switch::on;
    }
}

Oracle::Copy& Oracle::own_copy(Label label) { return *std::ranges::find(copies_, label, &Copy::label); }

const Oracle::Copy& Oracle::copy_of(Label label, int context) const {
    return *std::ranges::find_if(
        copies_, [&](const Copy& copy) { return copy.label == label && copy.context == context; });
}

Oracle::Switch Oracle::state(Label label) const {
    const int context = events_.at(label).context;
    const bool lives =
        context == 0 || std::ranges::any_of(tasks_, [&](const auto& task) { return task.second == context; });
    const Switch state = copy_of(label, context).state;
    return state == Switch::on && !lives ? Switch::off : state;
}

std::optional<int> Oracle::enabled_on(const Copy& copy) const {
    const Event& event = events_.at(copy.label);
    if (copy.state != Switch::on || copy_of(event.leader, copy.context).state != Switch::on)
        return std::nullopt;
    if (copy.context == 0) return event.cpu;
    const auto* const cpu = std::ranges::find(cpus_, copy.context, &Processor::task);
    return cpu != cpus_.end() ? std::optional(static_cast<int>(cpu - cpus_.begin())) : std::nullopt;
}

bool Oracle::has_room(int cpu) const {
    int wanted = 0;
    for (const Copy& copy : copies_) {
        if (enabled_on(copy) != cpu) continue;
        if (events_.at(copy.label).exclusive) return false;
        if (events_.at(copy.label).is_hardware()) ++wanted;
    }
    return wanted <= counters_;
}

bool Oracle::needs_counters(const Copy& copy) const {
    return std::ranges::any_of(copies_, [&](const Copy& other) {
        const Event& event = events_.at(other.label);
        return other.context == copy.context && event.leader == events_.at(copy.label).leader &&
               event.is_hardware();
    });
}

std::int64_t Oracle::rate(const Event& event, int cpu) const {
    if (!event.is_hardware()) return event.name == "dummy" ? 0 : 1;
    const auto counts_in = [&](const std::string& mode) {
        return std::ranges::count(event.exclude, mode) == 0;
    };
    const std::string& mode = cpus_.at(static_cast<std::size_t>(cpu)).mode;
    const int quarters = mode.empty() ? (3 * counts_in("user")) + counts_in("kernel") : 4 * counts_in(mode);
    return per_ns_.contains(event.name) ? per_ns_.at(event.name) * quarters / 4 : 0;
}

Outlook Oracle::outlook(Label label) const {
    const Event& event = events_.at(label);
    Outlook outlook;
    for (const Copy& copy : copies_) {
        const auto cpu = copy.label == label ? enabled_on(copy) : std::nullopt;
        if (!cpu) continue;
        outlook.enabled_in.push_back(copy.context);
        if (event.cpu != -1 && event.cpu != *cpu) continue;
        ++outlook.may_run;
        const bool first_in_line = events_.at(event.leader).pinned || has_room(*cpu);
        if (!needs_counters(copy) || (first_in_line && !limits_writes_)) ++outlook.must_run;
        outlook.least_rate = std::min(outlook.least_rate, rate(event, *cpu));
        outlook.most_rate = std::max(outlook.most_rate, rate(event, *cpu));
    }
    return outlook;
}

}  // namespace perfcore::testing

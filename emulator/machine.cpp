#include "emulator/machine.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "base/text.hpp"

namespace perfcore::emulator {

EmulatedMachine::EmulatedMachine(const Setting& description, Clock& clock, const ModelMaker& make_model)
    : clock_(clock), started_(clock.now()) {
    description.allow_only({"sockets", "models", "junk", "faults", "cpuid", "constants"});
    if (const Setting* id = description.find("cpuid")) cpu_id_ = id->text();
    if (const Setting* constants = description.find("constants")) {
        constants->allow_only({"smt_on", "has_pmem", "nmi_watchdog", "num_chips", "cores_per_chip", "slots",
                               "system_tsc_freq"});
        for (const Setting& each : constants->entries()) constants_[each.key()] = each.number(0, 1e12);
    }
    if (const Setting* junk = description.find("junk")) junk_ = junk->boolean();
    const Setting& sockets = description.at("sockets");
    int socket = 0;
    for (const Setting& list : sockets.list()) {
        for (const Cpu cpu : list.cpus()) {
            const bool is_new = processors_.emplace(cpu, Processor{socket, Activity(started_), {}}).second;
            if (!is_new) list.reject(fmt::format("CPU {} is in two sockets.", cpu));
        }
        ++socket;
    }
    if (processors_.empty())
        sockets.reject("a machine needs a CPU; give a list of them for each socket, like [\"0-3\"].");
    for (const auto& [cpu, processor] : processors_) cpus_.push_back(cpu);

    if (const Setting* models = description.find("models")) {
        for (const Setting& model : models->entries()) models_.emplace(model.key(), make_model(model, *this));
    }
    if (const Setting* faults = description.find("faults")) {
        for (const Setting& fault : faults->entries()) {
            model(Setting(fault.key(), fault.origin(), fault.key()))
                .outage.begin(static_cast<Outage::Kind>(fault.choice(Outage::names())));
        }
    }
}

std::optional<TaskId> EmulatedMachine::find_task(Pid pid) const {
    const auto found = tasks_.find(pid);
    return found != tasks_.end() ? std::optional(found->second) : std::nullopt;
}

bool EmulatedMachine::observe_tasks(TaskObserver* observer) {
    observer_ = observer;
    return true;
}

Model& EmulatedMachine::model(const Setting& name) const {
    const std::string& text = name.text();
    try {
        return model(text);
    } catch (const Refusal& refusal) {
        name.reject(refusal.what());
    }
}

Model& EmulatedMachine::model(const std::string& name) const {
    if (const auto found = models_.find(name); found != models_.end()) return *found->second;
    std::vector<std::string> names;
    for (const auto& [known, model] : models_) names.push_back(known);
    throw Refusal(ENOENT, "[emulator.models] has no {}.{}", quote(name), did_you_mean(name, names));
}

void EmulatedMachine::require_known(Cpu cpu) const {
    if (!processors_.contains(cpu))
        throw Refusal(EINVAL, "There is no CPU {}; choose one of {}.", cpu, format_cpu_list(cpus_));
}

void EmulatedMachine::require_cpu(Cpu cpu) const {
    require_known(cpu);
    if (!is_online(cpu))
        throw Refusal(ENODEV, "CPU {} is offline; choose one of {}.", cpu, format_cpu_list(cpus_));
}

void EmulatedMachine::suspend() {
    for (const auto& [name, model] : models_) model->power_cycle();
    ++suspends_;
}

void EmulatedMachine::take_offline(Cpu cpu) {
    require_cpu(cpu);
    if (cpus_.size() == 1)
        throw Refusal(EBUSY, "CPU {} is the last one online; bring another back first.", cpu);
    switch_cpu(cpu, std::nullopt, only(kernel_mode));
    std::erase(cpus_, cpu);
    ++hotplugs_;
}

void EmulatedMachine::bring_online(Cpu cpu) {
    require_known(cpu);
    if (is_online(cpu)) return;
    cpus_.insert(std::ranges::upper_bound(cpus_, cpu), cpu);
    ++hotplugs_;
}

TaskId EmulatedMachine::require_task(Pid pid) const {
    if (const auto task = find_task(pid)) return *task;
    throw Refusal(ESRCH, "There is no task {}; make it with emulator.run_task.", pid);
}

TaskId EmulatedMachine::create_task(Pid pid) {
    constexpr std::size_t most_tasks = 65'536;
    if (tasks_.size() == most_tasks)
        throw Refusal(EAGAIN, "The machine has its limit of {} tasks; let one exit.", most_tasks);
    return tasks_[pid] = {pid, ++births_};
}

void EmulatedMachine::run_task(Pid pid, std::optional<Cpu> cpu, std::optional<Mode> mode) {
    if (cpu) require_cpu(*cpu);
    if (pid == Pid{0}) {
        if (!cpu) throw Refusal(EINVAL, "The idle task, pid 0, cannot sleep; give it a cpu.");
        switch_cpu(*cpu, std::nullopt, only(mode.value_or(kernel_mode)));
        return;
    }
    const TaskId task = tasks_.contains(pid) ? tasks_.at(pid) : create_task(pid);
    if (!cpu || processors_.at(*cpu).task != task) put_to_sleep(task);
    if (cpu) switch_cpu(*cpu, task, mode ? only(*mode) : ordinary_mix);
}

void EmulatedMachine::fork(Pid parent, Pid child) {
    const TaskId from = require_task(parent);
    if (tasks_.contains(child))
        throw Refusal(EEXIST, "Task {} exists already; choose another pid for the child.", child);
    const TaskId to = create_task(child);
    if (task_cgroups_.contains(parent)) task_cgroups_[child] = cgroup_of(from);
    if (observer_ != nullptr) observer_->forked(from, to);
}

void EmulatedMachine::exec(Pid pid) {
    const TaskId task = require_task(pid);
    if (observer_ != nullptr) observer_->execed(task);
}

void EmulatedMachine::exit(Pid pid) {
    const TaskId task = require_task(pid);
    put_to_sleep(task);
    tasks_.erase(pid);
    task_cgroups_.erase(pid);
    if (observer_ != nullptr) observer_->exited(task);
}

CgroupPath EmulatedMachine::cgroup_of(std::optional<TaskId> task) const {
    const auto found = task ? task_cgroups_.find(task->pid) : task_cgroups_.end();
    return found != task_cgroups_.end() ? found->second : CgroupPath{};
}

void EmulatedMachine::make_cgroup(const CgroupPath& path) {
    if (cgroups_.contains(path)) return;
    make_cgroup(path.parent());
    if (constexpr std::size_t most_cgroups = 65'536; cgroups_.size() == most_cgroups)
        throw Refusal(EAGAIN, "The machine has its limit of {} cgroups; remove one.", most_cgroups);
    cgroups_.emplace(path, new Cgroup(path, ++cgroups_made_));
}

void EmulatedMachine::move_task(Pid pid, const CgroupPath& path) {
    const TaskId task = tasks_.contains(pid) ? tasks_.at(pid) : create_task(pid);
    make_cgroup(path);
    task_cgroups_[pid] = path;
    for (const auto& [cpu, processor] : processors_) {
        if (processor.task == task && observer_ != nullptr) observer_->switching(cpu, task);
    }
}

Ref<Cgroup> EmulatedMachine::remove_cgroup(const CgroupPath& path) {
    if (!cgroups_.contains(path)) throw Refusal(ENOENT, "There is no cgroup {}.", quote(path.text()));
    const auto child = cgroups_.lower_bound(path / CgroupPath("\x01"));
    const auto is_in_it = [&](const auto& entry) { return entry.second == path; };
    if (path.is_root() || (child != cgroups_.end() && path.contains(child->first)) ||
        std::ranges::any_of(task_cgroups_, is_in_it))
        throw Refusal(EBUSY, "The cgroup {} has tasks or children; move or remove them first.",
                      quote(path.text()));
    return cgroups_.extract(path).mapped();
}

void EmulatedMachine::put_to_sleep(TaskId task) {
    for (const auto& [cpu, processor] : processors_) {
        if (processor.task == task) switch_cpu(cpu, std::nullopt, only(kernel_mode));
    }
}

void EmulatedMachine::switch_cpu(Cpu cpu, std::optional<TaskId> task, const ModeMix& mix) {
    Processor& processor = processors_.at(cpu);
    if (processor.task != task && observer_ != nullptr) observer_->switching(cpu, task);
    processor.task = task;
    processor.activity.change(mix, clock_.now());
    for (const auto& [name, model] : models_) model->mode_changed(cpu);
}

}  // namespace perfcore::emulator

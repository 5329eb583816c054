#include "daemon/service/emulation_record.hpp"

#include <algorithm>

namespace perfcore::daemon {
namespace {

constexpr std::size_t most_recorded_requests = 65'536;

}  // namespace

void EmulationRecord::add(Request request) {
    overflowed_ = overflowed_ || requests_.size() == most_recorded_requests;
    if (overflowed_) {
        requests_ = std::vector<Request>();
    } else {
        requests_.push_back(std::move(request));
    }
}

void EmulationRecord::add_earlier_writes(const std::string& pmu, Cpu cpu, std::vector<Time>& times) const {
    if (const auto found = earlier_writes_.find({pmu, cpu}); found != earlier_writes_.end())
        times.insert(times.begin(), found->second.begin(), found->second.end());
}

EmulationRecord::Saved EmulationRecord::save(const Hardware& hardware) const {
    if (overflowed_) {
        throw Refusal(
            E2BIG,
            "The emulated machine has been changed more than {} times, which is too many to repeat in "
            "another daemon; restart it.",
            most_recorded_requests);
    }
    Saved saved{requests_};
    for (const auto& [pmu, model, trace] : hardware.entries()) {
        if (model == nullptr) continue;
        const auto& [name, cpus] = std::tie(pmu->info().name, pmu->info().cpus);
        const auto most = static_cast<std::ptrdiff_t>(100'000 / cpus.size());
        for (const Cpu cpu : cpus) {
            std::vector<Time> times = model->inspect(name, cpu).write_times;
            add_earlier_writes(name, cpu, times);
            times.erase(times.begin(), times.end() - std::min(most, std::ssize(times)));
            if (!times.empty()) saved.writes.push_back({name, cpu, std::move(times)});
        }
    }
    return saved;
}

void EmulationRecord::restore(const Saved& saved) {
    requests_ = saved.requests;
    for (const auto& [pmu, cpu, times] : saved.writes) earlier_writes_[{pmu, cpu}] = times;
}

}  // namespace perfcore::daemon

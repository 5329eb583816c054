#include "tests/core/model/properties/player.hpp"

#include <algorithm>

namespace perfcore::testing {
namespace {

constexpr const char* one_sample_a_tick = "[daemon]\nmax_sample_rate = 250\n";
constexpr int hardware_counters = 6;

template <typename... Args>
void require(bool holds, fmt::format_string<Args...> complaint, Args&&... args) {
    if (!holds) throw std::runtime_error(fmt::format(complaint, std::forward<Args>(args)...));
}

void require_between(std::int64_t least, std::int64_t seen, std::int64_t most, Label label,
                     const char* what) {
    require(least <= seen && seen <= most, "event {}: {} is {}, outside {} to {}", label, what, seen, least,
            most);
}

std::string config_for(const Json& policy) {
    std::string keys = fmt::format("mux = {}\ncounters = {}\nshare = {}\n", policy["mux"].dump(),
                                   policy["counters"].dump(), policy["share"].dump());
    if (policy.contains("writes"))
        keys += fmt::format("write_limit = {{ writes = {}, per = '30ms' }}", policy["writes"].dump());
    return one_sample_a_tick + cpu_policy(keys);
}

Json cpu_pmu_status(Wire& wire) {
    const Json pmus = wire.call("status")["pmus"];
    return *std::ranges::find_if(pmus.get_ref<const Json::array_t&>(),
                                 [](const Json& pmu) { return pmu["name"] == "emu_cpu"; });
}

/// The event that each enabled counter of a CPU is programmed with.
std::map<int, std::string> programmed_events(Wire& wire, int cpu) {
    const Json registers = wire.call("emulator.inspect", {{"pmu", "emu_cpu"}, {"cpu", cpu}})["registers"];
    std::map<int, std::string> events;
    for (int counter = 0; counter < hardware_counters; ++counter) {
        const std::string ctrl = registers.at(fmt::format("{:#x}", 0x100 + (0x10 * counter)));
        if (const auto bits = std::stoul(ctrl, nullptr, 16); bits >> 31 != 0)
            events[counter] = raw_event(static_cast<int>(bits & 0xFFFF));
    }
    return events;
}

}  // namespace

Player::Player() : rig_(one_sample_a_tick) {
    for (auto& client : clients_) client = rig_.connect();
    for (int event = 1; event <= hardware_events; ++event) rig_.set_rate(raw_event(event), 0);
}

bool Player::perform(const Step& step) {
    if (step.method == "reload") {
        require(rig_.reload(config_for(step.params)), "the policy was refused");
    } else if (step.method == "take_over") {
        rig_.take_over();
    } else if (step.method == "hang_up") {
        hang_up(step.params["client"]);
    } else if (step.method.starts_with("emulator.") ? rig_.outcome(step.method, step.params) != "ok"
                                                    : !request(step)) {
        return false;
    }
    oracle_.apply(step);
    return true;
}

bool Player::request(const Step& step) {
    Json params = step.params;
    const Label label = params[step.method == "open" ? "label" : "handle"];
    params.erase("label");
    for (const char* key : {"handle", "leader"}) {
        if (!params.contains(key)) continue;
        if (!handles_.contains(params[key])) return false;
        params[key] = handles_[params[key]];
    }
    if (step.method != "open") {
        wire_of(label).call(step.method, params);
        if (step.method == "close") handles_.erase(label);
        return true;
    }

    const Json reply = wire_of(label).ask("open", params);
    if (reply.contains("error")) {
        const std::string code = reply["error"]["data"]["errno"];
        require(code == "ESRCH" || (code == "EINVAL" && params.contains("leader")), "{}", reply.dump());
        return false;
    }
    handles_[label] = reply["result"]["handle"];
    labels_[{client_of(label), handles_[label]}] = label;
    return true;
}

void Player::hang_up(int client) {
    wire_of(client) = rig_.connect();
    std::erase_if(handles_, [&](const auto& entry) { return client_of(entry.first) == client; });
    wait_until(
        [&] {
            std::size_t open = 0;
            const Json pmus = rig_.call("status")["pmus"];
            for (const Json& pmu : pmus) open += pmu["open_events"].get<std::size_t>();
            return open == handles_.size();
        },
        "a client's events to close");
}

std::map<Label, Json> Player::read_all() {
    std::map<Label, Json> counts;
    for (int client = 0; client < clients; ++client) {
        Handles handles;
        for (const auto& [label, handle] : handles_) {
            if (client_of(label) == client) handles.push_back(handle);
        }
        for (Json& count : wire_of(client).read(handles)) {
            const Label label = labels_.at({client, count["handle"]});
            counts[label] = std::move(count);
        }
    }
    return counts;
}

void Player::play(const Step& step) {
    const auto events_before = oracle_.events();
    std::map<Label, Outlook> outlooks;
    for (const auto& [label, event] : events_before) outlooks[label] = oracle_.outlook(label);

    if (perform(step) && step.method == "reset") {
        for (const Label label : oracle_.reach(step.params)) histories_[label].totals.value = 0;
    }
    const std::int64_t elapsed = step.params.value("ns", 0);

    int active_events = 0;
    std::map<Label, Totals> growths;
    const auto counts = read_all();
    for (const auto& [label, count] : counts) {  // a leader comes before its members
        const Oracle::Event& event = oracle_.events().at(label);
        History& history = histories_[label];
        const Totals totals = Totals::of(count);
        const Totals growth = growths[label] = totals - std::exchange(history.totals, totals);
        history.counted += growth.value;
        check_state(label, count["state"]);
        check_growth(label, growth, elapsed, outlooks[label]);

        if (outlooks[label].enabled_in == outlooks[event.leader].enabled_in &&
            (event.children == 0 || !oracle_.may_fail(label))) {
            require(growth.running == growths[event.leader].running, "event {} ran apart from its leader",
                    label);
        }
        const bool active = count["state"] == "active";
        if (oracle_.state(label) == Oracle::Switch::on)
            require(active == (counts.at(event.leader)["state"] == "active"),
                    "event {} is not with its leader", label);
        if (active && event.is_hardware()) ++active_events;
        if (0 < growth.running && growth.running < growth.enabled) ++shared_turns_;
    }
    check_counters(active_events);

    collect_samples();
    if (step.method == "close" && events_before.contains(step.params["handle"]))
        check_all_sampled(step.params["handle"], events_before.at(step.params["handle"]));
}

void Player::check_state(Label label, const std::string& state) {
    using enum Oracle::Switch;
    const auto expected = oracle_.state(label);
    if (state == "error" && expected == on) {
        require(oracle_.may_fail(label) && oracle_.events().at(label).leader == label,
                "event {} is in error for no reason", label);
        oracle_.note_error(label);
        return;
    }
    require((state == "off") == (expected == off) && (state == "error") == (expected == error),
            "event {} should not be {}", label, state);
}

void Player::check_growth(Label label, const Totals& growth, std::int64_t elapsed,
                          const Outlook& outlook) const {
    // A child's error cannot be seen, nor the moment at which a write limit proves too small for a group.
    const Oracle::Event& event = oracle_.events().at(label);
    const bool failed_unseen =
        (event.children > 0 && oracle_.may_fail(label)) ||
        (oracle_.had_tight_limit() && oracle_.state(event.leader) == Oracle::Switch::error);
    const std::int64_t certain = failed_unseen ? 0 : elapsed;
    const std::int64_t contexts = std::ssize(outlook.enabled_in);

    require_between(contexts * certain, growth.enabled, contexts * elapsed, label, "the new enabled time");
    require_between(outlook.must_run * certain, growth.running,
                    std::min(outlook.may_run * elapsed, growth.enabled), label, "the new running time");
    require_between(outlook.least_rate * growth.running, growth.value, outlook.most_rate * growth.running,
                    label, "the new count");
}

void Player::check_counters(int active_events) {
    std::array<std::map<int, std::string>, 2> owners;
    int sharers = 0;
    const Json status = cpu_pmu_status(rig_);
    for (const Json& instance : status["instances"]) {
        for (const Json& entry : instance["running"]) {
            require(owners.at(instance["cpu"]).emplace(entry["counter"], entry["event"]).second,
                    "a counter has two owners: {}", instance.dump());
            sharers += entry["sharers"].get<int>();
        }
    }
    const auto has_children = [](const auto& entry) { return entry.second.children > 0; };
    require(std::ranges::any_of(oracle_.events(), has_children) ? sharers >= active_events
                                                                : sharers == active_events,
            "{} events are active, and {} have a counter", active_events, sharers);

    for (const int cpu : {0, 1}) {
        const auto& owned = owners.at(static_cast<std::size_t>(cpu));
        const auto programmed = programmed_events(rig_, cpu);
        require(std::ranges::includes(programmed, owned), "CPU {} is not counting what status says", cpu);
        if (oracle_.limits_writes()) continue;  // the hardware may still have to catch up
        require(programmed.size() == owned.size(), "CPU {} has a counter running for nobody", cpu);
        require(std::ssize(owned) <= oracle_.counters(), "CPU {} uses more counters than the policy allows",
                cpu);
    }
}

void Player::collect_samples() {
    for (int client = 0; client < clients; ++client) {
        for (const Json& message : std::exchange(wire_of(client).notifications, {})) {
            const Json& params = message["params"];
            histories_[labels_.at({client, params["handle"]})].reported += params.value("samples", 1);
        }
    }
    for (const auto& [label, event] : oracle_.events()) {
        const History& history = histories_[label];
        const std::int64_t periods = event.period != 0 ? history.counted / event.period : 0;
        require_between(0, history.reported, periods, label, "the number of samples");
    }
}

// Each child may have ended with a part of a period.
void Player::check_all_sampled(Label label, const Oracle::Event& event) const {
    if (event.period == 0) return;
    const History& history = histories_.at(label);
    const std::int64_t periods = history.counted / event.period;
    require_between(periods - event.children, history.reported, periods, label,
                    "the final number of samples");
}

void Player::finish() {
    while (!handles_.empty()) play({"close", {{"handle", handles_.begin()->first}}});
    rig_.advance(1s);
    for (const int cpu : {0, 1})
        require(programmed_events(rig_, cpu).empty(), "CPU {} was left counting", cpu);
}

}  // namespace perfcore::testing

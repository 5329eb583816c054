#include "tests/core/model/properties/script.hpp"

#include <map>
#include <random>

namespace perfcore::testing {
namespace {

constexpr std::size_t script_length = 90;
constexpr int pids = 6;

class Author {
public:
    explicit Author(std::uint64_t seed) : random_(seed) {}

    Script write() && {
        reload();
        for (int event = 1; event <= hardware_events; ++event) set_rate(event);
        add("emulator.run_task", {{"pid", 1}, {"cpu", 0}});
        add("emulator.run_task", {{"pid", 2}, {"cpu", 1}});
        for (int crowd = 4 + below(16); crowd > 0; --crowd) open();
        while (script_.size() < script_length) add_any_step();
        return std::move(script_);
    }

private:
    int below(int bound) { return static_cast<int>(random_() % static_cast<unsigned>(bound)); }
    bool one_in(int odds) { return below(odds) == 0; }
    Json one_of(const Json& choices) { return choices[random_() % choices.size()]; }
    int any_pid() { return one_in(3) ? 1 : 1 + below(pids); }
    auto any_event() { return std::next(open_.begin(), below(static_cast<int>(open_.size()))); }
    void add(std::string method, Json params) { script_.push_back({std::move(method), std::move(params)}); }

    void add_any_step() {
        const int roll = open_.empty() ? 0 : below(100);
        if (roll < 27) return open();
        if (roll < 52) return advance();
        if (roll < 68) return control(one_of({"enable", "enable", "disable", "disable", "reset"}));
        if (roll < 74) return close();
        if (roll < 86) return run_task();
        if (roll < 91) return fork();
        if (roll < 94) return add(roll < 93 ? "emulator.exec" : "emulator.exit", {{"pid", any_pid()}});
        if (roll < 96) return set_rate(1 + below(hardware_events));
        if (roll < 99) return reload();
        hang_up();
    }

    void open() {
        Json params{{"label", clients * static_cast<int>(script_.size())}};
        int client = below(clients);
        const auto other = open_.empty() ? open_.end() : any_event();
        if (other != open_.end() && one_in(3)) {
            params["leader"] = other->second.value("leader", other->first);
            client = client_of(other->first);
            for (const char* key : {"pid", "cpu"}) params[key] = other->second[key];
            choose_event(params);
        } else if (other != open_.end() && one_in(4)) {  // a twin, which may share
            params.insert(other->second.begin(), other->second.end());
            params.erase("leader");
        } else {
            choose_target(params);
            choose_event(params);
        }
        params["label"] = params["label"].get<int>() + client;
        open_[params["label"]] = params;
        add("open", params);
    }

    void choose_target(Json& params) {
        const bool follows_task = one_in(5) != prefers_tasks_;
        params["pid"] = follows_task ? one_of({1, 1, 1, 1, 1, 2, 3}) : Json(-1);
        params["cpu"] = follows_task ? one_of({-1, -1, -1, -1, 0, 1}) : one_of({0, 0, 0, 0, 1});
        if (pins_ && one_in(4)) params["pinned"] = true;
        if (claims_ && one_in(7)) params["exclusive"] = true;
        if (follows_task && one_in(2)) params["inherit"] = true;
    }

    void choose_event(Json& params) {
        params["event"] = one_in(5) ? one_of({"cpu-clock", "task-clock", "dummy"})
                                    : Json(raw_event(1 + below(hardware_events)));
        if (one_in(5)) params["disabled"] = true;
        if (params["pid"] != -1 && one_in(8)) params["disabled"] = params["enable_on_exec"] = true;
        if (one_in(6)) params["exclude"] = Json::array({one_of({"user", "kernel", "hv"})});
        if (one_in(8)) params["sample_period"] = one_of({999'983, 7 * ms, 90 * ms});
    }

    void control(const std::string& method) {
        add(method, {{"handle", any_event()->first}, {"group", one_in(3)}});
    }

    void close() {
        const auto event = any_event();
        add("close", {{"handle", event->first}});
        open_.erase(event);
    }

    void fork() {
        const int child = 2 + below(pids - 1);
        add("emulator.fork", {{"pid", any_pid()}, {"child", child}});
        if (one_in(2)) add("emulator.run_task", {{"pid", child}, {"cpu", 1}});
    }

    void hang_up() {
        const int client = below(clients);
        add("hang_up", {{"client", client}});
        std::erase_if(open_, [&](const auto& event) { return client_of(event.first) == client; });
    }

    // Whole ticks, parts of one, and now and then long enough for a counter to wrap.
    void advance() {
        const Json usual = one_in(2) ? one_of({1, ms, 4 * ms, 8 * ms}) : Json(below(20 * ms));
        add("emulator.advance", {{"ns", one_in(20) ? Json(200 * ms) : usual}});
    }

    void run_task() {
        Json params{{"pid", one_in(2) ? 1 : below(pids + 1)}, {"cpu", one_of({0, 0, 1, 1, -1})}};
        if (one_in(2)) params["mode"] = one_of({"user", "kernel", "hv"});
        add("emulator.run_task", params);
    }

    // A whole number of events in each quarter of a nanosecond keeps every mode's count exact.
    void set_rate(int event) {
        add("emulator.set_rate", {{"event", raw_event(event)}, {"per_second", 4e9 * below(9)}});
    }

    void reload() {
        Json policy{{"mux", one_of({"rotate", "rotate", "spread", "spread", "off"})},
                    {"counters", one_of({6, 4, 3, 2})},
                    {"share", !one_in(3)}};
        if (limits_writes_ && !one_in(3)) policy["writes"] = one_of({3, 16, 16, 40});
        add("reload", policy);
    }

    std::mt19937_64 random_;
    bool prefers_tasks_ = !one_in(3);  // events must crowd on one target to compete
    // Each of these can bring rotation to a stand, so most scripts go without it.
    bool pins_ = one_in(3);
    bool claims_ = one_in(3);
    bool limits_writes_ = one_in(3);
    std::map<Label, Json> open_;
    Script script_;
};

}  // namespace

Script random_script(std::uint64_t seed) { return Author(seed).write(); }

Script with_takeovers(Script script, std::uint64_t seed) {
    constexpr int takeovers = 6;
    std::mt19937_64 random(seed);
    for (int i = 0; i < takeovers; ++i) {
        const auto before = static_cast<std::ptrdiff_t>(random() % script.size());
        script.insert(script.begin() + before, {"take_over", Json::object()});
    }
    return script;
}

std::string to_text(const Script& script) {
    std::string text;
    for (const Step& step : script) text += fmt::format("{} {}\n", step.method, step.params.dump());
    return text;
}

}  // namespace perfcore::testing

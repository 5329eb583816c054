#include <array>
#include <memory>

#include "tests/fuzz/local_daemon.hpp"
#include "tests/fuzz/targets.hpp"

namespace perfcore::fuzz {
namespace {

using namespace std::chrono_literals;

/// Reads an input as a series of choices, a byte for each.
class Choices {
public:
    explicit Choices(std::string_view input) : rest_(input) {}

    bool empty() const { return rest_.empty(); }
    std::size_t below(std::size_t bound) {
        if (rest_.empty()) return 0;
        const auto byte = static_cast<unsigned char>(rest_.front());
        rest_.remove_prefix(1);
        return byte % bound;
    }
    bool one_in(std::size_t chances) { return below(chances) == chances - 1; }
    template <typename Option>
    Option among(std::initializer_list<Option> options) {
        return options.begin()[below(options.size())];
    }

private:
    std::string_view rest_;
};

std::string choose_policy(Choices& choices) {
    const char* mux = choices.among({"rotate", "spread", "off"});
    const char* limit =
        choices.among({"", "write_limit = false", "write_limit = { writes = 16, per = '20ms' }",
                       "write_limit = { writes = 5, per = '3ms' }",
                       "write_limit = [{ writes = 11, per = '1ms' }, { writes = 30, per = '1s' }]"});
    const char* counters = choices.among({"false", "1", "2"});
    const bool share = !choices.one_in(4);
    const char* pmus = choices.among({"*[!e]", "*"});  // without or with `software`
    const bool strict = choices.one_in(4);
    return fmt::format(R"(
        daemon.max_sample_rate = 500
        limits.max_events = {}
        access = [{{ users = "*", pmus = "*", system_wide = true, kernel = true, pinned = {} }}]
        [[policy]]
        pmu = "{}"
        mux = "{}"
        counters = {}
        share = {}
        {})",
                       strict ? 6 : 100, !strict, pmus, mux, counters, share, limit);
}

/// Well-formed requests from root and another user, with reloads, task switches and faults between them.
class Sequence {
public:
    Sequence(Choices& choices, LocalDaemon& daemon)
        : choices_(choices), daemon_(daemon), emulator_(daemon), favourite_pmu_(choices.below(16)) {
        for (Party& party : parties_) party.client = std::make_unique<LocalClient>(daemon_, party.uid);
        for (const int pid : {1, 2}) emulator_.call("emulator.run_task", {{"pid", pid}, {"cpu", pid - 1}});
    }

    void step() {
        if (choices_.one_in(4)) std::swap(parties_[0], parties_[1]);
        switch (party().opened.empty() ? 0 : choices_.below(16)) {
            case 0:
            case 1:
            case 2: open(); break;
            case 3: open_sibling(); break;
            case 4: close(); break;
            case 5:
            case 6: control(); break;
            case 7: read(); break;
            case 8: sample_or_subscribe(); break;
            case 9:
            case 10: move_task(); break;
            case 11: disturb(); break;
            default: daemon_.pass_time(choices_.among<Duration>({1ns, 700us, 4ms, 9ms, 60ms, 3s}));
        }
    }

    void finish() {
        for (Party& party : parties_) {
            for (const Json& handle : handles_of(party)) party.client->call("read", {{"handles", {handle}}});
            party.client.reset();
        }
        daemon_.shut_down();
        for (const auto& [pmu, model, trace] : daemon_.service().hardware().entries()) {
            if (model == nullptr || faulted_) continue;
            require(model->faults() == 0, "a driver makes only accesses that its device accepts",
                    pmu->info().name);
            for (const Cpu cpu : pmu->info().cpus)
                require(!model->inspect(pmu->info().name, cpu).counting, "exit stops every counter",
                        pmu->info().name);
        }
    }

private:
    struct Opened {
        Json handle;
        Json request;
    };
    struct Party {
        unsigned uid = 0;
        std::unique_ptr<LocalClient> client;
        std::vector<Opened> opened;
    };

    static Json handles_of(const Party& party) {
        Json handles = Json::array();
        for (const Opened& each : party.opened) handles.push_back(each.handle);
        return handles;
    }

    Party& party() { return parties_[0]; }
    Json call(const char* method, Json params) { return party().client->call(method, std::move(params)); }
    const Opened& some_opened() { return party().opened[choices_.below(party().opened.size())]; }
    int some_pid() { return choices_.among({1, 2, 3}); }
    int some_cpu() { return choices_.among({0, 0, 1, 4}); }

    // Mostly one PMU, so that its events compete. The last is `software`, whose events join any group.
    const NamedPmu& some_pmu() {
        const auto& all = daemon_.service().hardware().entries();
        const auto index = choices_.among(
            {favourite_pmu_, favourite_pmu_, favourite_pmu_, favourite_pmu_ + 1, all.size() - 1});
        return *all[index % all.size()].pmu;
    }
    std::string choose_event() {
        const NamedPmu& pmu = some_pmu();
        return some_event(pmu, choices_.below(256));
    }

    void open() {
        Json request = Json::object();
        if (choices_.one_in(3)) request["pid"] = some_pid();
        if (choices_.one_in(3)) request["cpu"] = some_cpu();
        for (const char* flag : {"pinned", "exclusive", "inherit", "enable_on_exec"}) {
            if (choices_.one_in(8)) request[flag] = true;
        }
        finish_open(std::move(request));
    }

    void open_sibling() {
        const Opened& leader = some_opened();
        Json request{{"leader", leader.handle}};
        for (const char* key : {"pid", "cpu", "inherit"}) {
            if (leader.request.contains(key)) request[key] = leader.request[key];
        }
        finish_open(std::move(request));
    }

    void finish_open(Json request) {
        request["event"] = choose_event();
        request["disabled"] = choices_.one_in(5);
        if (choices_.one_in(8))
            request["exclude"] = Json::array({choices_.among({"user", "kernel", "idle"})});
        if (choices_.one_in(8)) request["sample_period"] = choices_.among({1, 100'000, 10'000'000});
        if (const Json result = call("open", request); !result.is_null())
            party().opened.push_back({result.at("handle"), std::move(request)});
    }

    void close() {
        const Json handle = some_opened().handle;
        require(!call("close", {{"handle", handle}}).is_null(), "an open event can be closed");
        std::erase_if(party().opened, [&](const Opened& each) { return each.handle == handle; });
    }

    void control() {
        const char* method = choices_.among({"enable", "disable", "reset"});
        call(method, {{"handle", some_opened().handle}, {"group", choices_.one_in(3)}});
    }

    void read() {
        const Opened& event = some_opened();
        const Json result = call("read", {{"handles", {event.handle}}, {"group", choices_.one_in(3)}});
        require(!result.is_null(), "an open event can be read");
        if (event.request.contains("pid") || faulted_) return;

        const Json truth = emulator_.call("emulator.truth", {{"event", event.request["event"]},
                                                             {"cpu", event.request.value("cpu", Json())}});
        for (const Json& count : result.at("counts")) {
            if (truth.is_null() || count.at("handle") != event.handle) continue;
            require(count.at("value") <= truth.at("count"), "no more is counted than has happened",
                    event.request.dump() + count.dump() + truth.dump());
        }
    }

    void sample_or_subscribe() {
        const Json handle = some_opened().handle;
        switch (choices_.below(4)) {
            case 0:
                call("set_period", {{"handle", handle}, {"sample_period", choices_.among({1, 3'000'000})}});
                break;
            case 1: call("refresh", {{"handle", handle}, {"overflows", choices_.among({1, 3})}}); break;
            case 2: call("unsubscribe", {{"subscription", choices_.among({1, 2})}}); break;
            default:
                call("subscribe",
                     {{"handles", {handle}}, {"interval", 20'000'000}, {"group", choices_.one_in(2)}});
        }
    }

    void move_task() {
        switch (choices_.below(6)) {
            case 0: emulator_.call("emulator.fork", {{"pid", some_pid()}, {"child", some_pid()}}); break;
            case 1: emulator_.call("emulator.exec", {{"pid", some_pid()}}); break;
            case 2: emulator_.call("emulator.exit", {{"pid", some_pid()}}); break;
            default:
                emulator_.call("emulator.run_task",
                               {{"pid", some_pid()}, {"cpu", choices_.among({0, 1, -1})}});
        }
    }

    void disturb() {
        switch (choices_.below(6)) {
            case 0: daemon_.reload(choose_policy(choices_)); break;
            case 1: party() = {party().uid, std::make_unique<LocalClient>(daemon_, party().uid), {}}; break;
            case 2: call("status", {}); break;
            case 3:
                emulator_.call("emulator.set_rate", {{"event", some_opened().request["event"]},
                                                     {"per_second", choices_.among({0.0, 1e3, 1e9, 4e10})}});
                break;
            default: provoke_fault();
        }
    }

    void provoke_fault() {
        const std::string kind =
            choices_.among({"stall", "suspend", "offline", "online", "remove", "sigbus", "lockdown"});
        Json params{{"kind", kind}};
        if (kind == "stall") {
            params["ns"] = choices_.among({5'000'000, 2'000'000'000});
        } else if (kind == "offline" || kind == "online") {
            params["cpu"] = some_cpu();
        } else if (kind != "suspend") {
            params["pmu"] = some_pmu().info().name;
        }
        const bool happened = !emulator_.call("emulator.fault", params).is_null();
        faulted_ = faulted_ || (happened && (params.contains("pmu") || params.contains("cpu")));
    }

    Choices& choices_;
    LocalDaemon& daemon_;
    LocalClient emulator_;  ///< root's, for the emulator's methods
    std::size_t favourite_pmu_;
    std::array<Party, 2> parties_{Party{0, {}, {}}, Party{4242, {}, {}}};
    bool faulted_ = false;
};

}  // namespace

void sequences(std::string_view input) {
    constexpr std::size_t longest_input = 1024;
    Choices choices(input.substr(0, longest_input));
    const char* machine = choices.among({"generic", "thunderx2", "cxl", "skylake", "power9", "grace",
                                         "described", "sandybridge-ep", "power10", "power8"});
    // This start stays in force if the machine needs more writes than the chosen policy allows.
    LocalDaemon daemon(machine, "daemon.max_sample_rate = 500\naccess = [{ users = '*', pmus = '*' }]");
    daemon.reload(choose_policy(choices));
    Sequence sequence(choices, daemon);
    while (!choices.empty()) sequence.step();
    sequence.finish();
}

}  // namespace perfcore::fuzz

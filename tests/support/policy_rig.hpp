#pragma once

#include "tests/support/policy_subjects.hpp"
#include "tests/support/test_daemon.hpp"

namespace perfcore::testing {

inline double share_of(const Json& count) {
    return count["time_running"].get<double>() / count["time_enabled"].get<double>();
}

inline bool is_stale(const Json& count) {
    const Json flags = count.value("flags", Json::array());
    return std::ranges::any_of(flags, [](const Json& flag) { return flag == "stale"; });
}

/// A daemon on an emulated machine, and a client that watches one of its PMUs.
class Rig : public Connected {
public:
    Rig(Subject pmu, const std::string& config, bool manual_clock = true)
        : Connected({pmu.machine, config, manual_clock}), subject_(std::move(pmu)) {
        for (int event = 1; event <= Subject::last_event; ++event)
            set_rate(subject_.event(event), subject_.per_second(event));
    }

    TestDaemon& daemon() { return *this; }

    using Wire::open;
    Handle open(int event, const Json& options = Json::object()) {
        return open(subject_.event(event), options);
    }
    /// Events 1 to `count`.
    Handles open_first(int count, const Json& options = Json::object()) {
        Handles handles;
        for (int event = 1; event <= count; ++event) handles.push_back(open(event, options));
        return handles;
    }
    /// Events `first` to `last`.
    Handles open_group(int first, int last) {
        Handles handles{open(first)};
        while (++first <= last) handles.push_back(open(first, {{"leader", handles.front()}}));
        return handles;
    }
    void enable(Handle handle) { call("enable", {{"handle", handle}}); }
    void disable(Handle handle) { call("disable", {{"handle", handle}}); }
    void reset(Handle handle) { call("reset", {{"handle", handle}}); }

    /// A letter for each: `A`ctive, `w`aiting, `-` for off, `E`rror.
    std::string states(const Handles& handles) {
        const std::map<std::string, char> letters{
            {"active", 'A'}, {"inactive", 'w'}, {"off", '-'}, {"error", 'E'}};
        std::string all;
        for (const Json& count : read(handles)) all += letters.at(count["state"].get<std::string>());
        return all;
    }

    std::uint64_t stat(const char* name) { return stats(subject_.pmu)[name]; }
    bool locked_up() { return inspect(subject_.pmu)["locked_up"]; }
    Json status() {
        const Json all = call("status")["pmus"];
        return *std::ranges::find_if(all, [&](const Json& pmu) { return pmu["name"] == subject_.pmu; });
    }
    /// By the model's own log.
    std::vector<Time> writes() {
        const Json inspection = inspect(subject_.pmu);
        std::vector<Time> times;
        for (const Json& ns : inspection["write_times"]) times.emplace_back(Duration{ns.get<std::int64_t>()});
        return times;
    }

    /// Of an event that has never been reset.
    void check_exact(const Json& count, int event) const {
        INFO(count);
        CHECK(count["value"] == subject_.per_ns(event) * count["time_running"].get<std::uint64_t>());
    }

    /// Of the events that `open_first` opened at the start.
    void check_steady(const Handles& handles) {
        std::vector<double> shares;
        int event = 0;
        for (const Json& count : read(handles)) {
            check_exact(count, ++event);
            shares.push_back(share_of(count));
            const auto happened = static_cast<double>(truth(subject_.event(event)));
            REQUIRE(count["scaled"].is_number());
            CHECK(count["scaled"].get<double>() == Approx(happened).epsilon(0.02));
        }
        check_fair(shares);
    }

private:
    Subject subject_;
};

}  // namespace perfcore::testing

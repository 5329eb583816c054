// Replays what a real kernel did. data/README.md has the format.

#include <fstream>
#include <map>

#include "tests/support/catch.hpp"
#include "tests/support/cpu_rig.hpp"

namespace perfcore::testing {
namespace {

constexpr int running_task = 100;
constexpr int sleeping_task = 101;
constexpr int missing_task = 999;
constexpr double share_tolerance = 0.02;

class Replay {
public:
    explicit Replay(Wire wire) : wire_(std::move(wire)) {}

    void play(const Json& step) {
        const std::string op = step.at("op");
        if (op == "run") {
            run(std::chrono::milliseconds{step.at("ms").get<int>()});
            return;
        }
        const Json& expected = step.at(step.contains("intended") ? "intended" : "result");
        if (op == "read") {
            CHECK(expected.size() == open_.size());
            for (const auto& [label, entry] : expected.items()) compare(label, entry);
        } else {
            CHECK((op == "open" ? open(step) : control(op, step)) == expected.get<std::string>());
        }
    }

    /// The daemon notices a hang-up in its own time, which the next scenario must not depend on.
    void close_all() {
        for (const auto& [label, event] : open_) wire_.close(event.handle);
    }

private:
    struct LinuxRead {
        std::size_t members = 0;
        Totals totals;
    };
    struct Opened {
        Handle handle = 0;
        bool reads_group = false;
        std::optional<LinuxRead> baseline;
    };

    Handle handle_of(const std::string& label) const {
        constexpr Handle never_opened = 99'999;
        return open_.contains(label) ? open_.at(label).handle : never_opened;
    }

    std::string open(const Json& step) {
        static const std::map<std::string, int> pids{{"cpu", -1},
                                                     {"task", running_task},
                                                     {"sleeping-task", sleeping_task},
                                                     {"missing-task", missing_task}};
        Json params{
            {"event", step.at("event")}, {"cpu", step.at("cpu")}, {"pid", pids.at(step.at("target"))}};
        if (step.at("event") == "unknown") params["event"] = "software/config=99/";
        if (step.contains("leader")) params["leader"] = handle_of(step["leader"]);
        for (const Json& flag : step.value("flags", Json::array())) params[flag.get<std::string>()] = true;
        for (const char* key : {"exclude", "sample_period"}) {
            if (step.contains(key)) params[key] = step[key];
        }

        const Json reply = wire_.ask("open", params);
        if (reply.contains("error")) return reply["error"]["data"]["errno"];
        open_[step.at("label")] = {reply["result"]["handle"], step.contains("read_format")};
        return "ok";
    }

    std::string control(const std::string& op, const Json& step) {
        Json params{{"handle", handle_of(step.at("label"))}};
        if (step.contains("group")) params["group"] = step["group"];
        if (op == "close") open_.erase(step.at("label").get<std::string>());
        return wire_.outcome(op, params);
    }

    void run(Duration length) {
        for (auto& [label, event] : open_) event.baseline = read(event);
        wire_.advance(length);
        last_run_ = length;
    }

    // Nothing stands for the end of file. Linux gives a group the times of its leader.
    std::optional<LinuxRead> read(const Opened& event) {
        const Json counts =
            wire_.call("read", {{"handles", Handles{event.handle}}, {"group", event.reads_group}})["counts"];
        LinuxRead result{counts.size(), Totals::of(counts[0])};
        for (const Json& count : counts) {
            if (count["handle"] != event.handle) continue;
            if (count["state"] == "error") return std::nullopt;
            result.totals.value = count["value"];
        }
        return result;
    }

    void compare(const std::string& label, const Json& expected) {
        INFO("label " << label);
        const Opened& event = open_.at(label);
        const auto now = read(event);
        REQUIRE(now.has_value() == (expected != "EOF"));
        if (!now) return;

        const Json &enabled = expected[1], &running = expected[2], &advanced = expected[3],
                   &zero = expected[4];
        const auto growth = [&] { return now->totals - event.baseline.value().totals; };
        const auto share = [&](std::int64_t ns) {
            return Approx(static_cast<double>(ns) / static_cast<double>(last_run_.count()))
                .margin(share_tolerance);
        };
        CHECK(now->members == expected[0].get<std::size_t>());
        if (!enabled.is_null()) CHECK(share(growth().enabled) == enabled.get<double>());
        if (!running.is_null()) CHECK(share(growth().running) == running.get<double>());
        if (!advanced.is_null()) CHECK((growth().value > 0) == advanced.get<bool>());
        if (!zero.is_null()) CHECK((now->totals.value == 0) == zero.get<bool>());
    }

    Wire wire_;
    std::map<std::string, Opened> open_;
    Duration last_run_{};
};

}  // namespace

TEST_CASE("every scenario recorded from Linux gives the recorded or the intended answers") {
    CpuRig rig(cpu_policy("share = false"));  // every hardware event of the corpus is the same one
    rig.run(running_task, 0);
    rig.sleep(sleeping_task);

    std::ifstream corpus(PERFCORE_SOURCE_DIR "/tests/core/model/data/linux-scheduling.jsonl");
    int scenarios = 0;
    int departures = 0;
    for (std::string line; std::getline(corpus, line); ++scenarios) {
        const Json scenario = Json::parse(line);
        INFO(scenario["name"].dump() << ": " << scenario["about"].dump());
        Replay replay(rig.connect());
        int number = 0;
        for (const Json& step : scenario.at("steps")) {
            INFO("step " << number++ << ": " << step.dump());
            replay.play(step);
        }
        replay.close_all();
        if (line.find(R"("intended":)") != std::string::npos) ++departures;
    }
    CHECK(scenarios == 307);
    CHECK(departures == 49);
}

}  // namespace perfcore::testing

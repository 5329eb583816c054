#include "tests/fuzz/local_daemon.hpp"

#include <algorithm>

#include <spdlog/spdlog.h>

#include "tests/fuzz/targets.hpp"
#include "tests/support/scratch.hpp"

namespace perfcore::fuzz {
namespace {

const testing::Scratch& scratch() {
    static const testing::Scratch folder;
    return folder;
}

daemon::ConfigSources sources_for(const std::string& machine, std::string_view config) {
    spdlog::set_level(spdlog::level::off);
    return {
        .machine = machine, .files = {write_scratch("site.toml", config)}, .system_folder = scratch().root()};
}

void require_of(const Json& count, bool holds, std::string_view promise) {
    require(holds, promise, holds ? "" : count.dump());
}

void check_count(const Json& count) {
    require_of(count, count.at("time_running") >= 0 && count.at("time_running") <= count.at("time_enabled"),
               "an event runs only while it is enabled");
    require_of(count, count.at("scaled").is_null() || count.at("scaled") >= count.at("value"),
               "an estimate is at least what was counted");
    if (count.contains("interval")) check_count(count.at("interval"));
}

}  // namespace

std::filesystem::path write_scratch(const std::string& name, std::string_view text) {
    return scratch().write(name, text);
}

LocalDaemon::LocalDaemon(const std::string& machine, std::string_view config)
    : service_(sources_for(machine, config), clock_, {kernel_, scratch().root(), scratch().root()}) {
    require(service_.hardware().emulated() != nullptr, "the machine is emulated");
}

void LocalDaemon::reload(std::string_view config) {
    check_writes();
    write_scratch("site.toml", config);
    try {
        service_.reload();
    } catch (const Refusal& refusal) {
        spdlog::warn("{}", refusal.what());
    }
}

void LocalDaemon::pass_time(Duration most) {
    constexpr int most_wakeups = 24;
    const Time end = clock_.now() + most;
    for (int wakeup = 0; wakeup < most_wakeups && clock_.now() < end; ++wakeup)
        clock_.advance(std::clamp(clock_.next_deadline().value_or(end), clock_.now(), end) - clock_.now());
}

void LocalDaemon::shut_down() {
    constexpr int most_windows = 1000;
    for (int window = 0; !service_.core().quiesce(); ++window) {
        require(window < most_windows, "the daemon can exit");
        pass_time(std::chrono::hours{1});
    }
    check_writes();
}

void LocalDaemon::check_writes() {
    const auto& entries = service_.hardware().entries();
    for (std::size_t i = 0; i < entries.size(); ++i) {
        const PmuInfo& pmu = entries[i].pmu->info();
        const std::vector<WriteLimit> limits = service_.policies()[i].policy().write_limits;
        if (entries[i].model == nullptr) continue;
        for (const Cpu cpu : pmu.cpus) {
            const std::vector<Time> writes = entries[i].model->inspect(pmu.name, cpu).write_times;
            for (std::size_t& last = writes_judged_[{i, cpu}]; last < writes.size(); ++last) {
                for (const auto& [allowed, per] : limits) {
                    require(last < allowed.count || writes[last] - writes[last - allowed.count] > per,
                            "no window has more writes than the limit", pmu.name);
                }
            }
        }
    }
}

LocalClient::LocalClient(LocalDaemon& daemon, unsigned uid)
    : channel_(daemon.service(), {.pid = 1, .uid = uid}, [] {}) {}

std::vector<Json> LocalClient::send(std::string_view bytes) {
    channel_.receive(bytes);
    while (channel_.begin_due_reading() || channel_.begin_request()) {
        while (channel_.has_job()) channel_.continue_job();
    }

    std::vector<Json> messages;
    for (std::string_view output = channel_.unsent(); !output.empty();) {
        const std::size_t end = output.find('\n');
        require(end != std::string_view::npos, "output is whole lines", output);
        Json line = Json::parse(output.substr(0, end));
        if (line.is_array()) {
            messages.insert(messages.end(), line.begin(), line.end());
        } else {
            messages.push_back(std::move(line));
        }
        output.remove_prefix(end + 1);
    }
    channel_.mark_sent(channel_.unsent().size());
    channel_.report_losses();
    for (const Json& message : messages) check_message(message);
    return messages;
}

Json LocalClient::call(const char* method, Json params) {
    const std::string request =
        Json{{"jsonrpc", "2.0"}, {"id", 1}, {"method", method}, {"params", std::move(params)}}.dump();
    std::vector<Json> messages = send(request + '\n');
    std::erase_if(messages, [](const Json& message) { return !message.contains("id"); });
    require(messages.size() == 1, "a request has one reply", request);
    return std::move(messages.front()["result"]);
}

void LocalClient::check_message(const Json& message) {
    const bool is_reply = message.contains("id");
    const auto body = message.find(is_reply ? "result" : "params");
    require(message.at("jsonrpc") == "2.0" && (body == message.end()) == message.contains("error"),
            "a message is a result, an error or a notification");
    if (body == message.end()) {
        const Json& error = message.at("error");
        require(error.at("message").is_string() && error.at("data").at("errno").is_string(),
                "an error has a sentence and an errno");
    } else if (body->contains("counts")) {
        // A batch holds notifications back, so only replies are sure to be in order of time.
        for (const Json& count : body->at("counts")) {
            check_count(count);
            if (!is_reply) continue;
            const Json before = std::exchange(last_counts_[count.at("handle")], count);
            require_of(count,
                       before.is_null() || (count.at("time_running") >= before.at("time_running") &&
                                            count.at("time_enabled") >= before.at("time_enabled")),
                       "times never go back");
        }
    }
}

std::string some_event(const NamedPmu& pmu, std::size_t number) {
    const std::vector<events::Alias> aliases = pmu.catalog().aliases();
    return fmt::format("{}/{}/", pmu.info().name,
                       !aliases.empty() && number < 192 ? aliases[number % aliases.size()].name
                                                        : fmt::format("config={}", number));
}

}  // namespace perfcore::fuzz

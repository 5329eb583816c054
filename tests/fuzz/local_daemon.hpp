#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <nlohmann/json.hpp>

#include "daemon/rpc/channel.hpp"
#include "tests/support/fake_kernel.hpp"

namespace perfcore::fuzz {

using Json = nlohmann::json;

/// Writes a file in the one folder that the targets use.
std::filesystem::path write_scratch(const std::string& name, std::string_view text);

/// The daemon without its socket, on the manual clock. Its machine is always emulated.
class LocalDaemon {
public:
    /// `machine` is a shipped one's name, or a file. Refuses what perfcored would.
    LocalDaemon(const std::string& machine, std::string_view config);

    daemon::Service& service() { return service_; }
    /// Ignores a refusal, as perfcored does.
    void reload(std::string_view config);
    /// Stops early where timers are dense, so that no input takes long.
    void pass_time(Duration most);
    /// Once every client has gone.
    void shut_down();

private:
    /// Judges the writes since the last call by the limits now in force, from the models' own logs.
    void check_writes();

    ManualClock clock_;
    testing::FakeKernel kernel_{clock_};
    daemon::Service service_;
    std::map<std::pair<std::size_t, Cpu>, std::size_t> writes_judged_;
};

/// A connection, which checks every message that it is sent.
class LocalClient {
public:
    explicit LocalClient(LocalDaemon& daemon, unsigned uid = 0);

    /// Returns the replies and notifications that have come since the last call.
    std::vector<Json> send(std::string_view bytes);
    /// Null if it is refused.
    Json call(const char* method, Json params = Json::object());

private:
    void check_message(const Json& message);

    daemon::Channel channel_;
    std::map<std::int64_t, Json> last_counts_;
};

/// One of a PMU's named events, or from 192 up the event whose config is `number`.
std::string some_event(const NamedPmu& pmu, std::size_t number);

}  // namespace perfcore::fuzz

#pragma once

#include <chrono>
#include <cstdint>
#include <deque>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include <nlohmann/json.hpp>

#include "core/base/file_descriptor.hpp"
#include "perfcore/client.hpp"

namespace perfcore::client {

/// JSON-RPC over one socket. After any failure of the socket or the protocol, requests and answers can no
/// longer be paired, so the connection is shut and every later call throws the same Error.
class Connection {
public:
    using Json = nlohmann::json;
    using Answer = std::variant<Json, Error>;

    Connection(std::string path, std::chrono::milliseconds patience);

    /// Sends one request for each set of parameters without waiting, then collects the answers.
    std::vector<Answer> pipeline(std::string_view method, const std::vector<Json>& parameters);
    Json call(std::string_view method, const Json& parameters = Json::object());

    std::optional<Notification> next_notification(std::chrono::milliseconds timeout);
    int fd() const { return socket_.get(); }

    /// Calls `reader`, and blames the daemon if the JSON does not have the shape that it expects.
    template <typename Reader>
    auto decode(Reader reader) {
        try {
            return reader();
        } catch (const Json::exception& error) {
            fail(EPROTO, std::string("sent a message that this library cannot read: ") + error.what());
        }
    }

private:
    using Deadline = std::chrono::steady_clock::time_point;

    short wait(short events, Deadline deadline);
    void send_some(std::string_view& unsent);
    void receive_some();
    void take(const Json& message);
    [[noreturn]] void fail(int code, std::string_view what_the_daemon_did);

    std::string path_;
    std::chrono::milliseconds patience_;
    FileDescriptor socket_;
    std::optional<Error> failure_;
    std::uint64_t sent_ = 0;
    std::uint64_t answered_ = 0;
    std::string partial_line_;
    std::vector<Answer> answers_;
    std::deque<Notification> notifications_;
};

}  // namespace perfcore::client

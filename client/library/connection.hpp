#pragma once

#include <chrono>
#include <cstdint>
#include <deque>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <variant>

#include <simdjson.h>

#include "client/library/stream.hpp"
#include "core/base/error.hpp"
#include "perfcore/client.hpp"
#include "proto/decode.hpp"

namespace perfcore::client {

/// JSON-RPC over one socket. After any failure of the socket or the protocol, requests and answers can no
/// longer be paired, so the connection is shut and every later call throws the same Error.
class Connection {
public:
    /// Valid until the next answer or notification is asked for.
    using Result = simdjson::dom::element;
    using Answer = std::variant<Result, Error>;

    Connection(std::string path, std::chrono::milliseconds patience);

    /// Sends a request for each set of parameters, which are JSON, and each then has a `next_answer`. `method` is
    /// escaped already.
    void ask(std::string_view method, std::span<const std::string> parameters);
    Answer next_answer();
    Result call(std::string_view method, const std::string& parameters = "{}");

    std::optional<Notification> next_notification(std::chrono::milliseconds timeout);
    Stream& stream() { return stream_; }
    const std::string& path() const { return path_; }

    /// Calls `work`, and blames the daemon if the socket fails or a message does not have the right shape.
    template <typename Work>
    auto guard(Work work) {
        if (failure_) throw Error(*failure_);
        try {
            return work();
        } catch (const Refusal& refusal) {
            fail(refusal.code(), refusal.what());
        } catch (const simdjson::simdjson_error& error) {
            fail_to_read(error);
        } catch (const proto::Misshapen& error) {
            fail_to_read(error);
        }
    }

private:
    std::optional<Answer> take(std::string_view line);
    [[noreturn]] void fail_to_read(const std::exception& error);
    [[noreturn]] void fail(int code, std::string_view what_the_daemon_did);

    std::string path_;
    Stream stream_;
    simdjson::dom::parser parser_;
    std::optional<Error> failure_;
    std::uint64_t sent_ = 0;
    std::uint64_t answered_ = 0;
    std::deque<Notification> notifications_;
};

}  // namespace perfcore::client

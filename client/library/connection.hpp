#pragma once

#include <chrono>
#include <cstdint>
#include <deque>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <variant>

#include "base/error.hpp"
#include "client/library/stream.hpp"
#include "perfcore/client.hpp"
#include "proto/decoder.hpp"

namespace perfcore::client {

/// JSON-RPC over one socket. After any failure of the socket or the protocol, requests and answers can no
/// longer be paired, so the connection is shut and every later call throws the same Error.
class Connection {
public:
    Connection(std::string path, std::chrono::milliseconds patience);

    /// Sends a request for each set of parameters, which are JSON, and each then has a `next_answer`.
    /// `method` is escaped already. `descriptor`, unless it is -1, goes with the first.
    void ask(std::string_view method, std::span<const std::string> parameters, int descriptor = -1);

    /// Returns the result, or its member `key`, or else the refusal.
    template <typename Result>
    std::variant<Result, Error> next_answer(std::string_view key = {},
                                            const Stream::TakePart& take_part = {}) {
        return guard([&]() -> std::variant<Result, Error> {
            while (!open_answer(stream_.next_line(take_part))) {
            }
            if (auto result = decoder_.find<Result>("result", key)) return std::move(*result);
            return refusal();
        });
    }

    template <typename Result = proto::Verbatim>
    Result call(std::string_view method, const std::string& parameters = "{}", std::string_view key = {},
                const Stream::TakePart& take_part = {}) {
        ask(method, {&parameters, 1});
        auto answer = next_answer<Result>(key, take_part);
        if (const auto* refusal = std::get_if<Error>(&answer)) throw *refusal;
        return std::get<Result>(std::move(answer));
    }

    /// Calls `read`. The list of handles can be long, so it is written without building a JSON tree.
    proto::Counts read(std::span<const proto::Handle> handles, Scope scope);

    std::optional<Notification> next_notification(std::chrono::milliseconds timeout);
    Stream& stream() { return stream_; }
    const std::string& path() const { return path_; }

    [[noreturn]] void fail(int code, std::string_view what_the_daemon_did);

private:
    /// Calls `work`, and blames the daemon if the socket fails or a message does not have the right shape.
    template <typename Work>
    auto guard(Work work) {
        if (failure_) throw Error(*failure_);
        try {
            return work();
        } catch (const Refusal& refusal) {
            fail(refusal.code(), refusal.what());
        } catch (const proto::Misshapen& error) {
            fail(EPROTO, fmt::format("sent a message that this library cannot read: {}", error.what()));
        }
    }

    bool open_answer(std::string_view line);
    void keep_notification();
    Error refusal();

    std::string path_;
    Stream stream_;
    proto::Decoder decoder_;
    std::optional<Error> failure_;
    std::uint64_t sent_ = 0;
    std::uint64_t answered_ = 0;
    std::deque<Notification> notifications_;
};

}  // namespace perfcore::client

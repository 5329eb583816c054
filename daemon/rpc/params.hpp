#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include <nlohmann/json_fwd.hpp>

#include "base/error.hpp"

namespace perfcore::daemon {

using Json = nlohmann::json;

/// The codes of JSON-RPC 2.0, and ours for a refusal.
enum class RpcCode {
    parse_error = -32700,
    invalid_request = -32600,
    no_method = -32601,
    invalid_params = -32602,
    refused = -32000
};

/// A fault in the form of a request, as opposed to a refusal of what it asks for.
class RpcError : public Refusal {
public:
    template <typename... Args>
    RpcError(RpcCode rpc_code, int code, fmt::format_string<Args...> format, Args&&... args)
        : Refusal(code, format, std::forward<Args>(args)...), rpc_code_(rpc_code) {}
    RpcCode rpc_code() const { return rpc_code_; }

private:
    RpcCode rpc_code_;
};

/// The named parameters of one request. Null counts as absent, and a bad one is an RpcError that names it.
class Params {
public:
    /// `object` may be null. Refuses a parameter that is not among `known`.
    Params(const std::string& method, const Json& object, const std::vector<std::string>& known);

    const std::string& method() const { return method_; }
    const Json& object() const { return object_; }
    bool has(const char* name) const { return find(name) != nullptr; }
    bool flag(const char* name) const;
    const std::string& text(const char* name) const;
    double number(const char* name, double least, double most) const;
    std::int64_t integer(const char* name, std::int64_t least, std::int64_t most) const;
    std::uint64_t count(const char* name) const;
    /// Reads a register's number or value, which is a whole number, or a string like "0xa8".
    std::uint64_t word(const char* name, unsigned bits) const;
    /// Reads a pid or a CPU number, which may be -1.
    int id(const char* name) const;
    /// Accepts any whole number. One that is no handle is refused later, with EBADF.
    std::int64_t handle(const char* name) const;
    std::vector<std::int64_t> handles(const char* name) const;
    /// Returns the index in `words` of the word, or of each word in a list.
    std::size_t choice(const char* name, const std::vector<std::string>& words) const;
    std::vector<std::size_t> choices(const char* name, const std::vector<std::string>& words) const;

private:
    const Json* find(const char* name) const;
    const Json& at(const char* name) const;
    std::size_t index_of(const char* name, const Json& word, const std::vector<std::string>& words) const;
    [[noreturn]] void reject(const char* name, std::string_view expected) const;

    const std::string& method_;
    const Json& object_;
};

}  // namespace perfcore::daemon

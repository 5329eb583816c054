#include "daemon/rpc/envelope.hpp"

#include "proto/events/resolver.hpp"
#include "proto/json.hpp"

namespace perfcore::daemon {
namespace {

const Json& member_of(const Json& message, const char* name, bool is_allowed = true) {
    static const Json none;
    const auto found = message.find(name);
    return is_allowed && found != message.end() ? *found : none;
}

bool is_valid_id(const Json& id) {
    return id.is_null() || id.is_string() || id.is_number() || id.is_binary();
}

std::string text_of_id(const Json& id) {
    if (id.is_binary()) return {id.get_binary().begin(), id.get_binary().end()};
    return id.is_number_unsigned() ? std::to_string(id.get<std::uint64_t>()) : proto::text_of(id);
}

}  // namespace

Request::Request(const Json& message)
    : id(member_of(message, "id", is_valid_id(member_of(message, "id")))),
      method(member_of(message, "method")),
      params(member_of(message, "params")),
      is_well_formed(member_of(message, "jsonrpc") == "2.0" && method.is_string() &&
                     (params.is_structured() || params.is_null()) && is_valid_id(member_of(message, "id"))),
      wants_answer(!is_well_formed || message.contains("id")) {}

std::string result_start(const Json& id) {
    return fmt::format(FMT_COMPILE(R"({{"jsonrpc":"2.0","id":{},"result":)"), text_of_id(id));
}

std::string error_text(const Json& id, const Refusal& refusal) {
    const auto* malformed = dynamic_cast<const RpcError*>(&refusal);
    Json error{{"code", malformed != nullptr ? malformed->rpc_code() : RpcCode::refused},
               {"message", refusal.what()},
               {"data", {{"errno", errno_name(refusal.code())}}}};
    if (dynamic_cast<const events::UnsupportedEvent*>(&refusal) != nullptr)
        error["data"]["unsupported"] = true;
    return fmt::format(R"({{"jsonrpc":"2.0","id":{},"error":{}}})", text_of_id(id), proto::text_of(error));
}

}  // namespace perfcore::daemon

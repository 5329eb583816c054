#include "perfcore/client.hpp"

#include <cstdlib>

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include "client/library/connection.hpp"
#include "client/library/page.hpp"
#include "core/base/text.hpp"
#include "proto/append.hpp"
#include "proto/json.hpp"

namespace perfcore::client {
namespace {

using Json = nlohmann::json;
using proto::text_of;

template <typename T>
T decoded(Connection& connection, Connection::Result result) {
    return connection.guard([&] { return proto::decoded<T>(result); });
}

template <typename T>
T decoded(Connection& connection, Connection::Result result, const char* key) {
    return connection.guard([&] { return proto::decoded<T>(result[key]); });
}

Json scoped(Json parameters, Scope scope) {
    if (scope == Scope::group) parameters["group"] = true;
    return parameters;
}

// Only `read` must be fast, so only its parameters are written with no tree.
std::string read_parameters(std::span<const proto::Handle> handles, Scope scope) {
    std::string text = scope == Scope::group ? R"({"group":true,"handles":[)" : R"({"handles":[)";
    for (const proto::Handle handle : handles) proto::append(text, handle, ",");
    if (!handles.empty()) text.pop_back();
    return std::move(text += "]}");
}

void call_on(const detail::Lease& event, const char* method, Json parameters) {
    parameters["handle"] = event.number();
    event.connection()->call(method, text_of(parameters));
}

}  // namespace

namespace detail {

Lease& Lease::operator=(Lease&& other) noexcept {
    if (this != &other) {
        release();
        connection_ = std::move(other.connection_);
        kind_ = other.kind_;
        number_ = other.number_;
    }
    return *this;
}

std::shared_ptr<Connection> Lease::connection() const {
    if (auto connection = connection_.lock()) return connection;
    throw Error(EBADF, "This event is closed, or its Client is gone. Open it again.");
}

void Lease::release() noexcept {
    const auto connection = std::exchange(connection_, {}).lock();
    if (!connection) return;
    try {
        if (kind_ == Kind::event) {
            connection->call("close", text_of({{"handle", number_}}));
        } else {
            connection->call("unsubscribe", text_of({{"subscription", number_}}));
        }
    } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): either way the daemon holds it no more
    }
}

}  // namespace detail

void Event::enable(Scope scope) const { call_on(lease_, "enable", scoped({}, scope)); }
void Event::disable(Scope scope) const { call_on(lease_, "disable", scoped({}, scope)); }
void Event::reset(Scope scope) const { call_on(lease_, "reset", scoped({}, scope)); }

void Event::set_period(std::uint64_t sample_period) const {
    call_on(lease_, "set_period", {{"sample_period", sample_period}});
}

void Event::refresh(std::uint64_t overflows) const { call_on(lease_, "refresh", {{"overflows", overflows}}); }

proto::Count Event::read() const {
    const auto connection = lease_.connection();
    const auto result = connection->call("read", read_parameters(std::array{handle()}, Scope::event));
    return connection->guard([&] { return proto::decoded<proto::Count>(result["counts"].at(0)); });
}

std::string default_socket() {
    const char* chosen = std::getenv("PERFCORE_SOCKET");
    return chosen != nullptr && *chosen != '\0' ? chosen : proto::default_socket_path;
}

Client::Client(const std::string& socket_path, std::chrono::milliseconds patience)
    : connection_(std::make_shared<Connection>(socket_path, patience)) {
    if (const int protocol = hello().protocol; protocol != proto::protocol_version) {
        throw Error(
            EPROTONOSUPPORT,
            fmt::format("perfcored at {} speaks protocol {} and this program speaks {}. Upgrade the older.",
                        quote(socket_path), protocol, proto::protocol_version));
    }
}

proto::Hello Client::hello() { return decoded<proto::Hello>(connection(), connection().call("hello")); }

std::vector<proto::Pmu> Client::list() {
    return decoded<std::vector<proto::Pmu>>(connection(), connection().call("list"), "pmus");
}

std::vector<proto::Match> Client::resolve(std::string_view event) {
    const auto result = connection().call("resolve", text_of({{"event", event}}));
    return decoded<std::vector<proto::Match>>(connection(), result, "matches");
}

std::map<std::string, proto::PmuStats> Client::stats() {
    return decoded<std::map<std::string, proto::PmuStats>>(connection(), connection().call("stats"), "pmus");
}

std::vector<proto::PmuStatus> Client::status() {
    return decoded<std::vector<proto::PmuStatus>>(connection(), connection().call("status"), "pmus");
}

Event Client::open(const proto::OpenRequest& request) {
    auto outcome = std::move(open_all({request}).front());
    if (const auto* refusal = std::get_if<Error>(&outcome)) throw *refusal;
    return std::get<Event>(std::move(outcome));
}

std::vector<std::variant<Event, Error>> Client::open_all(const std::vector<proto::OpenRequest>& requests) {
    std::vector<std::string> parameters;
    for (const proto::OpenRequest& request : requests) parameters.push_back(text_of(request));
    connection().ask("open", parameters);

    std::vector<std::variant<Event, Error>> outcomes;
    while (outcomes.size() < requests.size()) {
        const Connection::Answer answer = connection().next_answer();
        if (const auto* refusal = std::get_if<Error>(&answer)) {
            outcomes.emplace_back(*refusal);
        } else {
            const auto handle = decoded<std::uint64_t>(connection(), std::get<Connection::Result>(answer), "handle");
            outcomes.emplace_back(Event({connection_, detail::Lease::Kind::event, handle}));
        }
    }
    return outcomes;
}

void Client::enable(const Events& events, Scope scope) { control("enable", events, scope); }
void Client::disable(const Events& events, Scope scope) { control("disable", events, scope); }
void Client::reset(const Events& events, Scope scope) { control("reset", events, scope); }

proto::Counts Client::read(const Events& events, Scope scope) {
    const auto result = connection().call("read", read_parameters(handles_of(events), scope));
    return decoded<proto::Counts>(connection(), result);
}

Subscription Client::subscribe(const Events& events, proto::Nanoseconds interval, Scope scope) {
    return Subscription(start("subscribe", events, interval, scope));
}

Page Client::publish(const Events& events, proto::Nanoseconds interval, Scope scope) {
    detail::Lease lease = start("publish", events, interval, scope);
    Stream& stream = connection().stream();
    return {std::move(lease),
            std::make_shared<PageReader>(stream.take_descriptors(), connection().path(), stream.patience())};
}

detail::Lease Client::start(const char* method, const Events& events, proto::Nanoseconds interval, Scope scope) {
    const auto result = connection().call(
        method, text_of(scoped({{"handles", handles_of(events)}, {"interval", interval.count()}}, scope)));
    return {connection_, detail::Lease::Kind::subscription,
            decoded<std::uint64_t>(connection(), result, "subscription")};
}

std::optional<Notification> Client::next_notification(std::chrono::milliseconds timeout) {
    return connection().next_notification(timeout);
}

int Client::fd() const { return connection().stream().fd(); }

std::string Client::call(std::string_view method, std::string_view parameters) {
    const Json parsed = Json::parse(parameters, nullptr, false);
    if (!parsed.is_object()) {
        throw Error(EINVAL,
                    fmt::format("The parameters {} are not a JSON object. Write them as in {{\"ns\": 1000}}.",
                                quote(parameters)));
    }
    const std::string name = text_of(method);
    return simdjson::minify(connection().call(name.substr(1, name.size() - 2), text_of(parsed)));
}

Connection& Client::connection() const {
    if (!connection_) throw Error(EBADF, "This Client was moved from. Use the one that it was moved to.");
    return *connection_;
}

// Another connection uses the same numbers for other events, so a mix-up would give a plausible wrong count.
std::vector<proto::Handle> Client::handles_of(const Events& events) const {
    std::vector<proto::Handle> handles;
    handles.reserve(events.size());
    for (const Event& event : events) {
        if (event.lease_.connection() != connection_) {
            throw Error(EBADF, "This event belongs to another Client. Use the one that opened it.");
        }
        handles.push_back(event.handle());
    }
    return handles;
}

void Client::control(const char* method, const Events& events, Scope scope) {
    std::vector<std::string> parameters;
    for (const auto handle : handles_of(events)) parameters.push_back(text_of(scoped({{"handle", handle}}, scope)));
    connection().ask(method, parameters);

    std::optional<Error> first_refusal;
    for (std::size_t i = 0; i < parameters.size(); ++i) {
        const Connection::Answer answer = connection().next_answer();
        if (const auto* refusal = std::get_if<Error>(&answer); refusal != nullptr && !first_refusal)
            first_refusal = *refusal;
    }
    if (first_refusal) throw Error(*first_refusal);
}

}  // namespace perfcore::client

#include "perfcore/client.hpp"

#include <cstdlib>
#include <set>

#include <linux/perf_event.h>
#include <sys/ioctl.h>

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include "base/text.hpp"
#include "client/library/connection.hpp"
#include "proto/json.hpp"

namespace perfcore::client {
namespace {

using Json = nlohmann::json;
using proto::text_of;

/// The parameters for one handle or a list of them, followed by `more`.
template <typename Handles>
std::string about(const Handles& handles, Scope scope, std::string_view more = {}) {
    std::string text = proto::json_of(proto::is_list<Handles> ? "handles" : "handle", handles);
    return text.insert(text.size() - 1, std::string(scope == Scope::group ? R"(,"group":true)" : "") += more);
}

/// The members of a message, and then those of others, as one object.
std::string merged(const auto& message, const auto&... others) {
    std::string text = proto::json_of(message);
    for (const std::string& more : {proto::json_of(others)...}) {
        if (more != "{}") text.replace(text.size() - 1, 1, ',' + more.substr(1));
    }
    return text;
}

std::string with_interval(proto::Nanoseconds interval) {
    return fmt::format(R"(,"interval":{})", interval.count());
}

void call_on(const detail::Lease& event, const char* method, Scope scope, std::string_view more = {}) {
    event.connection()->call(method, about(event.number(), scope, more));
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
            connection->call("close", proto::json_of("handle", number_));
        } else {
            connection->call("unsubscribe", proto::json_of("subscription", number_));
        }
    } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): either way the daemon holds it no more
    }
}

}  // namespace detail

void Event::enable(Scope scope) const { call_on(lease_, "enable", scope); }
void Event::disable(Scope scope) const { call_on(lease_, "disable", scope); }
void Event::reset(Scope scope) const { call_on(lease_, "reset", scope); }

void Event::set_period(std::uint64_t sample_period) const {
    call_on(lease_, "set_period", Scope::event, fmt::format(R"(,"sample_period":{})", sample_period));
}

void Event::refresh(std::uint64_t overflows) const {
    call_on(lease_, "refresh", Scope::event, fmt::format(R"(,"overflows":{})", overflows));
}

proto::Count Event::read() const {
    const auto connection = lease_.connection();
    auto counts = connection->read(std::array{handle()}, Scope::event).counts;
    if (counts.size() != 1) connection->fail(EPROTO, "did not answer with one count");
    return std::move(counts.front());
}

std::string default_socket() {
    const char* chosen = std::getenv("PERFCORE_SOCKET");
    return chosen != nullptr && *chosen != '\0' ? chosen : proto::default_socket_path;
}

std::vector<std::string> read_format_names(std::uint64_t read_format) {
    if (read_format >> proto::read_formats.size() != 0)
        throw Error(EINVAL,
                    fmt::format("The read_format {:#x} has a flag that is not known here.", read_format));
    std::vector<std::string> names;
    for (const char* name : proto::read_formats) {
        if ((std::exchange(read_format, read_format >> 1U) & 1U) != 0) names.emplace_back(name);
    }
    return names;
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

proto::Hello Client::hello() { return connection().call<proto::Hello>("hello"); }

std::vector<proto::Pmu> Client::list() {
    return connection().call<std::vector<proto::Pmu>>("list", "{}", "pmus");
}

std::vector<proto::CpuPlace> Client::cpus() {
    return connection().call<std::vector<proto::CpuPlace>>("cpus", "{}", "cpus");
}

proto::Machine Client::machine() { return connection().call<proto::Machine>("machine"); }

std::vector<proto::Cgroup> Client::cgroups() {
    return connection().call<std::vector<proto::Cgroup>>("cgroups", "{}", "cgroups");
}

std::vector<proto::Match> Client::resolve(std::string_view event) {
    return connection().call<std::vector<proto::Match>>(
        "resolve", proto::json_of("event", std::string(event)), "matches");
}

std::map<std::string, proto::PmuStats> Client::stats() {
    return connection().call<std::map<std::string, proto::PmuStats>>("stats", "{}", "pmus");
}

std::vector<proto::PmuStatus> Client::status() { return full_status().pmus; }

proto::Status Client::full_status() { return connection().call<proto::Status>("status", "{}"); }

Event Client::open(const proto::OpenRequest& request) { return open(request, {}); }

Event Client::open(const proto::OpenRequest& request, const proto::Narrowing& narrowing) {
    auto outcome = std::move(open_all({request}, {narrowing}).front());
    if (const auto* refusal = std::get_if<Error>(&outcome)) throw *refusal;
    return std::get<Event>(std::move(outcome));
}

std::vector<std::variant<Event, Error>> Client::open_all(const std::vector<proto::OpenRequest>& requests) {
    return open_all(requests, {});
}

std::vector<std::variant<Event, Error>> Client::open_all(const std::vector<proto::OpenRequest>& requests,
                                                         const std::vector<proto::Narrowing>& narrowings) {
    std::vector<std::string> parameters;
    for (std::size_t i = 0; i < requests.size(); ++i)
        parameters.push_back(merged(requests[i], i < narrowings.size() ? narrowings[i] : proto::Narrowing{}));
    connection().ask("open", parameters);

    std::vector<std::variant<Event, Error>> outcomes;
    while (outcomes.size() < requests.size()) {
        const auto answer = connection().next_answer<std::uint64_t>("handle");
        if (const auto* refusal = std::get_if<Error>(&answer)) {
            outcomes.emplace_back(*refusal);
        } else {
            outcomes.emplace_back(
                Event({connection_, detail::Lease::Kind::event, std::get<std::uint64_t>(answer)}));
        }
    }
    return outcomes;
}

int Client::open_direct(proto::OpenRequest request, const proto::DirectOptions& options, int leader_fd,
                        const proto::Narrowing& narrowing) {
    if (std::uint64_t id = 0; leader_fd != -1) {
        if (::ioctl(leader_fd, PERF_EVENT_IOC_ID, &id) != 0)
            throw Error(EBADF,
                        "The leader's descriptor is not an event's. Give one that open_direct returned.");
        request.leader = proto::Handle{id};
    }
    auto passed = connection().stream().descriptors_from([&] {
        connection().ask("open_direct", std::array{merged(request, options, narrowing)}, leader_fd);
        const auto answer = connection().next_answer<proto::Verbatim>();
        if (const auto* refusal = std::get_if<Error>(&answer)) throw *refusal;
    });
    if (passed.front()) return passed.front().release();
    throw Error(EMFILE, "The event's descriptor did not arrive. Close some files, or raise 'ulimit -n'.");
}

void Client::enable(const Events& events, Scope scope) { control("enable", events, scope); }
void Client::disable(const Events& events, Scope scope) { control("disable", events, scope); }
void Client::reset(const Events& events, Scope scope) { control("reset", events, scope); }

proto::Counts Client::read(const Events& events, Scope scope) {
    return connection().read(handles_of(events), scope);
}

Events Client::pending(const Events& events) {
    const auto handles = connection().call<std::vector<proto::Handle>>(
        "pending", about(handles_of(events), Scope::event), "handles");
    const std::set<proto::Handle> wanted(handles.begin(), handles.end());
    Events found = events;
    std::erase_if(found, [&](const Event& event) { return !wanted.contains(event.handle()); });
    return found;
}

Subscription Client::subscribe(const Events& events, proto::Nanoseconds interval, Scope scope) {
    const std::string parameters = about(handles_of(events), scope, with_interval(interval));
    return Subscription({connection_, detail::Lease::Kind::subscription,
                         connection().call<std::uint64_t>("subscribe", parameters, "subscription")});
}

Page Client::publish(const Events& events, proto::Nanoseconds interval, Scope scope) {
    connection();  // throws if this Client was moved from
    return Page::publish(connection_, about(handles_of(events), scope, with_interval(interval)), interval);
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
    return connection().call(name.substr(1, name.size() - 2), text_of(parsed)).text;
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
        if (!event.lease_.is_on(connection_)) {
            event.lease_.connection();  // throws if it is closed
            throw Error(EBADF, "This event belongs to another Client. Use the one that opened it.");
        }
        handles.push_back(event.handle());
    }
    return handles;
}

void Client::control(const char* method, const Events& events, Scope scope) {
    std::vector<std::string> parameters;
    for (const auto handle : handles_of(events)) parameters.push_back(about(handle, scope));
    connection().ask(method, parameters);

    std::optional<Error> first_refusal;
    for (std::size_t i = 0; i < parameters.size(); ++i) {
        const auto answer = connection().next_answer<proto::Verbatim>();
        if (const auto* refusal = std::get_if<Error>(&answer); refusal != nullptr && !first_refusal)
            first_refusal = *refusal;
    }
    if (first_refusal) throw Error(*first_refusal);
}

}  // namespace perfcore::client

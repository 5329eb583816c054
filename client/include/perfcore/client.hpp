#pragma once

// The C++ client of perfcored; docs/library.md is its manual. Every call blocks until the daemon has
// answered, and throws Error if it cannot be done. A Client and its handles belong to one thread at a time.

#include <chrono>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include <perfcore/messages.hpp>

namespace perfcore::client {

/// The daemon's refusal, or the lack of a daemon. `what()` is a sentence with the cause and the remedy.
class Error : public std::runtime_error {
public:
    Error(int code, const std::string& sentence, bool unsupported = false)
        : std::runtime_error(sentence), code_(code), unsupported_(unsupported) {}

    /// An errno value.
    int code() const { return code_; }
    /// The event is one of perf's generic ones, such as `cycles`, and this machine has no PMU for it.
    bool unsupported() const { return unsupported_; }

private:
    int code_;
    bool unsupported_;
};

/// Whether an operation applies to the named events, or to all of their groups' members.
enum class Scope { event, group };

class Connection;
class PageReader;

namespace detail {

/// A number that the daemon gave out on one connection, and gets back when its owner is destroyed.
class Lease {
public:
    enum class Kind { event, subscription };

    Lease() = default;
    Lease(std::weak_ptr<Connection> connection, Kind kind, std::uint64_t number)
        : connection_(std::move(connection)), kind_(kind), number_(number) {}
    Lease(Lease&&) noexcept = default;
    Lease& operator=(Lease&& other) noexcept;
    ~Lease() { release(); }

    std::uint64_t number() const { return number_; }
    std::shared_ptr<Connection> connection() const;
    bool is_on(const std::shared_ptr<Connection>& connection) const {
        return !connection_.owner_before(connection) && !connection.owner_before(connection_);
    }
    void release() noexcept;

private:
    std::weak_ptr<Connection> connection_;
    Kind kind_ = Kind::event;
    std::uint64_t number_ = 0;
};

}  // namespace detail

/// An open event, which closes itself. Once it is closed or its Client is gone, using it throws EBADF.
class Event {
public:
    Event() = default;

    /// Names this event in counts and notifications, and as the `leader` of another.
    proto::Handle handle() const { return proto::Handle{lease_.number()}; }

    void enable(Scope scope = Scope::event) const;
    void disable(Scope scope = Scope::event) const;
    void reset(Scope scope = Scope::event) const;
    proto::Count read() const;

    /// Starts a new sampling period now.
    void set_period(std::uint64_t sample_period) const;
    /// Enables a sampling event, until it has overflowed this many more times.
    void refresh(std::uint64_t overflows) const;

    void close() noexcept { lease_.release(); }

private:
    friend class Client;
    explicit Event(detail::Lease lease) : lease_(std::move(lease)) {}
    detail::Lease lease_;
};

/// Periodic readings, which end when this is destroyed.
class Subscription {
public:
    Subscription() = default;

    proto::SubscriptionId id() const { return proto::SubscriptionId{lease_.number()}; }
    void close() noexcept { lease_.release(); }

private:
    friend class Client;
    explicit Subscription(detail::Lease lease) : lease_(std::move(lease)) {}
    detail::Lease lease_;
};

/// Counts that the daemon keeps up to date in shared memory, until this is destroyed. Any number of threads
/// may read at once, and a read makes no system call.
class Page {
public:
    Page() = default;

    std::size_t size() const;
    /// As last published. Throws if the daemon is dead or silent, or has ended the page.
    proto::PageCount read(std::size_t index) const;
    /// Fills `counts` from one publication, starting with its count number `first`.
    void read(std::span<proto::PageCount> counts, std::size_t first = 0) const;

    /// Replaces a page that has ended, as all do when another daemon takes over, by one of the same events.
    /// It is a call on its Client, and no other thread may read meanwhile.
    void publish_again();

    void close() noexcept { *this = Page(); }

private:
    friend class Client;
    Page(detail::Lease lease, std::shared_ptr<const PageReader> reader)
        : lease_(std::move(lease)), reader_(std::move(reader)) {}
    static Page publish(const std::shared_ptr<Connection>& connection, const std::string& parameters,
                        proto::Nanoseconds interval);

    detail::Lease lease_;
    std::shared_ptr<const PageReader> reader_;
};

/// Events of one Client: `{a, b}`, or `Events(owned.begin(), owned.end())`.
using Events = std::vector<std::reference_wrapper<const Event>>;

using Notification = std::variant<proto::Reading, proto::Sample, proto::Lost>;

/// $PERFCORE_SOCKET, or else the system daemon's socket.
std::string default_socket();

/// The protocol's names for these PERF_FORMAT_ bits. Throws EINVAL if one has none.
std::vector<std::string> read_format_names(std::uint64_t read_format);

/// One connection to the daemon. Destroying it closes all of its events.
class Client {
public:
    /// Connects and greets the daemon. One that is silent for `patience` during any call is taken for dead.
    explicit Client(const std::string& socket_path = default_socket(),
                    std::chrono::milliseconds patience = std::chrono::seconds(30));
    Client(Client&&) noexcept = default;
    Client& operator=(Client&&) noexcept = default;

    proto::Hello hello();
    std::vector<proto::Pmu> list();
    std::vector<proto::CpuPlace> cpus();
    proto::Machine machine();
    /// Those that this client may count, parents first.
    std::vector<proto::Cgroup> cgroups();
    std::vector<proto::Match> resolve(std::string_view event);
    std::map<std::string, proto::PmuStats> stats();
    std::vector<proto::PmuStatus> status();
    /// The same, with what the daemon finds wrong.
    proto::Status full_status();

    Event open(const proto::OpenRequest& request);
    Event open(const proto::OpenRequest& request, const proto::Narrowing& narrowing);
    /// Opens all in one round trip. Each has its own outcome, in order.
    std::vector<std::variant<Event, Error>> open_all(const std::vector<proto::OpenRequest>& requests);
    /// Each request has the narrowing with the same index, if there is one.
    std::vector<std::variant<Event, Error>> open_all(const std::vector<proto::OpenRequest>& requests,
                                                     const std::vector<proto::Narrowing>& narrowings);

    /// The kernel's own descriptor for a counting event, as from perf_event_open, with close-on-exec. The
    /// caller must close it, and it outlives this Client. `leader_fd` stands in for the request's `leader`.
    [[nodiscard]] int open_direct(proto::OpenRequest request, const proto::DirectOptions& options = {},
                                  int leader_fd = -1, const proto::Narrowing& narrowing = {});

    /// These take one round trip. All events are tried, and then the first refusal is thrown.
    void enable(const Events& events, Scope scope = Scope::event);
    void disable(const Events& events, Scope scope = Scope::event);
    void reset(const Events& events, Scope scope = Scope::event);

    proto::Counts read(const Events& events, Scope scope = Scope::event);
    /// Those that have been given a counter, and wait for the write limit to let them start. It reads none.
    Events pending(const Events& events);
    Subscription subscribe(const Events& events, proto::Nanoseconds interval, Scope scope = Scope::event);
    Page publish(const Events& events, proto::Nanoseconds interval, Scope scope = Scope::event);

    /// The oldest notification, or none if `timeout` passes first. Those that come during a call are kept.
    std::optional<Notification> next_notification(std::chrono::milliseconds timeout);
    /// For poll(). It does not show notifications that are already kept, so first take all of those with a
    /// timeout of zero.
    int fd() const;

    /// Any method, such as `emulator.advance`. The parameters and the result are JSON text.
    std::string call(std::string_view method, std::string_view parameters = "{}");

private:
    Connection& connection() const;
    std::vector<proto::Handle> handles_of(const Events& events) const;
    void control(const char* method, const Events& events, Scope scope);

    std::shared_ptr<Connection> connection_;
};

}  // namespace perfcore::client

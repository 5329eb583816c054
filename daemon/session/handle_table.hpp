#pragma once

// The events that one client has open, by handle. This is where their counts and samples become messages.

#include <functional>
#include <map>
#include <memory>
#include <span>
#include <unordered_map>
#include <vector>

#include "base/steps.hpp"
#include "daemon/service/service.hpp"
#include "daemon/session/notification_sink.hpp"
#include "perfcore/messages.hpp"

namespace perfcore::daemon {

class HandleTable;
class Heirs;

/// What is behind a handle: an event, and what it costs its user. Exactly one of `event` and `remains` is
/// set.
class OpenEvent final : public SampleSink {
public:
    /// What is left of an event that was withdrawn because its client may no longer have it.
    struct Remains {
        Count last;
        std::shared_ptr<const std::vector<std::int64_t>> group;
    };

    OpenEvent(HandleTable& table, std::int64_t number) : table_(table), number_(number) {}

    std::int64_t number() const { return number_; }
    proto::Handle handle() const { return static_cast<proto::Handle>(number_); }
    bool is_leader() const { return event != nullptr && &leader_of(*event) == event; }

    bool has_time() override;
    void sample(const Sample& sample) override;
    void throttled(std::uint64_t periods) override;

    Event* event = nullptr;
    std::unique_ptr<Remains> remains;
    std::shared_ptr<TaskWatch::Claim> claim;  ///< Only an event in a real task has one.
    Charge as_event_of_pmu;
    Charge as_descriptors;

private:
    friend class Heirs;

    HandleTable& table_;
    std::int64_t number_;
};

using OpenEvents = std::vector<OpenEvent*>;

/// Owns a client's events, and closes those that are left when it is destroyed. It checks no rights.
class HandleTable {
public:
    /// The samples of one event that its client has been neither sent nor told of.
    struct Losses {
        std::uint64_t unread = 0;
        std::uint64_t throttled = 0;

        bool operator==(const Losses&) const = default;
    };
    struct SavedHandle {
        std::int64_t handle = 0;
        std::optional<EventNumber> event;
        std::optional<Count> last;  ///< of one that has been withdrawn, as is `group`
        std::vector<std::int64_t> group;
        Losses losses;
    };
    struct Saved {
        std::int64_t last_handle = 0;
        std::vector<SavedHandle> handles;
    };

    HandleTable(Service& service, NotificationSink& sink) : service_(service), sink_(sink) {}
    HandleTable(const HandleTable&) = delete;
    HandleTable& operator=(const HandleTable&) = delete;
    ~HandleTable();

    /// Gives the next handle to the event that `open` puts in the entry. Nothing changes if `open` throws.
    proto::Handle add(OpenEvent* leader, const std::function<void(OpenEvent&)>& open);
    void close(OpenEvent& closing);
    Steps<> close_all();
    /// Closes a whole group, so that nothing can start it again. Its handles stay, with their last counts.
    void withdraw_group(OpenEvent& member, const Refusal& why);

    std::unordered_map<std::int64_t, OpenEvent>& all() { return open_; }
    /// Refuses with EBADF if the handle is not open.
    OpenEvent& find(std::int64_t handle);
    /// Refuses a request for more events than one may cover.
    static void check_size(std::size_t events);
    OpenEvents find_all(std::span<const std::int64_t> handles, Reach reach);

    /// Tells the client of samples that it lost while it was not reading.
    void report_losses();

    Saved save(const EventNumbers& numbers) const;
    /// Makes the entries, which stay empty until `heirs` has been told what became of their events.
    void restore(const Saved& saved, Heirs& heirs);

private:
    friend class OpenEvent;
    friend class Heirs;

    OpenEvents group_of(OpenEvent& member);
    void report_losses_of(std::int64_t handle);
    void send_sample(OpenEvent& event, const Sample& sample);

    Service& service_;
    NotificationSink& sink_;
    std::int64_t last_handle_ = 0;
    std::unordered_map<std::int64_t, OpenEvent> open_;
    /// Finds the entries of a group's members. Events that have always been alone are left out to save
    /// memory.
    std::unordered_map<const Event*, OpenEvent*> grouped_;
    std::map<std::int64_t, Losses> losses_;
    TimeShare sampling_time_;
    Charge as_sampling_client_;
};

/// The entries of all tables that wait for the core to restore their events.
class Heirs final : public EventOwners {
public:
    void add(EventNumber number, OpenEvent& entry) { entries_.emplace(number, &entry); }

    SampleSink* sink_of(EventNumber event) override;
    void restored(EventNumber number, Event& event) override;
    void lost(const SavedGroup& group, std::vector<Count> counts) override;

private:
    std::unordered_map<EventNumber, OpenEvent*> entries_;
};

using UseCount = std::function<void(const OpenEvent&, Count&&)>;

/// Gives `use` each event with its count, and returns the time of the last reading. A long list takes several
/// steps, and a group is never divided between two.
Steps<Time> read_counts(Service& service, const OpenEvents& events, const UseCount& use);

/// These put one count into the protocol's terms.
proto::Count describe(const OpenEvent& event, Count&& count);
proto::PageCount describe_for_page(const OpenEvent& event, const Count& count);

}  // namespace perfcore::daemon

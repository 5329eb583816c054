#pragma once

// The events whose descriptors one user has been given, so that the user's quota covers them.
//
// The daemon keeps no copy of such a descriptor, or the event would outlive its holder's close. It registers
// the descriptor with epoll instead. That holds no reference, and the kernel drops the registration when the
// event ends, wherever its descriptor has been passed or mapped meanwhile. Nothing announces that, so `count`
// is an upper bound, which a `review` of the registrations makes exact.

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <vector>

#include "base/descriptor_table.hpp"
#include "base/steps.hpp"
#include "daemon/access/charge.hpp"

namespace perfcore::daemon {

class DirectEvents {
public:
    /// What a leader passes on to the members that join it.
    struct GroupFlags {
        bool pinned = false;
        bool exclusive = false;
    };

    struct SavedEvent {
        std::uint64_t id = 0;
        GroupFlags flags;
    };
    struct SavedSet {
        SavedDescriptor epoll{};
        std::vector<SavedEvent> events;
    };

    std::vector<SavedSet> save(LentDescriptors& lent) const;
    void restore(const SavedSet& saved, ReceivedDescriptors& received, Charge as_descriptor);

    std::size_t count() const { return count_; }
    /// It is due often enough to keep the count within twice what it last found, or one epoll set.
    bool is_due_for_review() const { return count_ >= std::max(events_per_set, 2 * last_found_); }
    Steps<> review();

    /// `id` is the kernel's for the event. `charge_descriptor` is called if that takes another epoll set.
    void add(const FileDescriptor& event, std::uint64_t id, GroupFlags flags,
             const std::function<Charge()>& charge_descriptor);
    std::optional<GroupFlags> find(std::uint64_t id) const;

private:
    static constexpr std::size_t events_per_set = 256;  // A review takes one step for each set.

    struct Set {
        Charge as_descriptor;
        FileDescriptor epoll;
        std::map<std::uint64_t, GroupFlags> events;
    };

    std::vector<Set> sets_;
    std::size_t count_ = 0;
    std::size_t last_found_ = 0;
};

}  // namespace perfcore::daemon

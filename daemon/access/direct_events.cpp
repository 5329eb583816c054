#include "daemon/access/direct_events.hpp"

#include <algorithm>
#include <fstream>
#include <set>

#include <sys/epoll.h>

#include "base/error.hpp"

namespace perfcore::daemon {
namespace {

[[noreturn]] void refuse_untracked(std::string_view action) {
    throw Refusal(errno,
                  "The daemon cannot {} the epoll set that holds direct descriptors to their quota: {}.",
                  action, errno_text(errno));
}

/// Each registration has a line such as "tfd: 7 events: 18 data: 2a pos:0 ino:41b sdev:f".
std::set<std::uint64_t> registered_ids(const FileDescriptor& epoll) {
    std::ifstream info(fmt::format("/proc/self/fdinfo/{}", epoll.get()));
    std::set<std::uint64_t> ids;
    for (std::string word; info >> word;) {
        if (std::uint64_t id = 0; word == "data:" && info >> std::hex >> id) ids.insert(id);
    }
    if (!info.eof()) refuse_untracked("read");
    return ids;
}

}  // namespace

// Another connection of the user's may review at the same time. A set is then at worst passed over.
Steps<> DirectEvents::review() {
    for (std::size_t nth = sets_.size(); nth-- > 0;) {
        if (nth >= sets_.size()) continue;
        Set& set = sets_[nth];
        const auto living = registered_ids(set.epoll);
        count_ -= std::erase_if(set.events, [&](const auto& event) { return !living.contains(event.first); });
        if (set.events.empty()) sets_.erase(sets_.begin() + static_cast<std::ptrdiff_t>(nth));
        if (nth > 0) co_await next_step();
    }
    last_found_ = count_;
    co_return {};
}

void DirectEvents::add(const FileDescriptor& event, std::uint64_t id, GroupFlags flags,
                       const std::function<Charge()>& charge_descriptor) {
    auto set =
        std::ranges::find_if(sets_, [](const Set& each) { return each.events.size() < events_per_set; });
    if (set == sets_.end()) {
        Set fresh{charge_descriptor(), FileDescriptor(::epoll_create1(EPOLL_CLOEXEC))};
        if (!fresh.epoll) refuse_untracked("make");
        set = sets_.insert(set, std::move(fresh));
    }
    epoll_event registration{.data = {.u64 = id}};
    if (::epoll_ctl(set->epoll.get(), EPOLL_CTL_ADD, event.get(), &registration) != 0)
        refuse_untracked("add to");
    set->events.emplace(id, flags);
    ++count_;
}

std::vector<DirectEvents::SavedSet> DirectEvents::save(LentDescriptors& lent) const {
    std::vector<SavedSet> saved;
    for (const Set& set : sets_) {
        saved.push_back({lent.add(set.epoll.get())});
        for (const auto& [id, flags] : set.events) saved.back().events.push_back({id, flags});
    }
    return saved;
}

void DirectEvents::restore(const SavedSet& saved, ReceivedDescriptors& received, Charge as_descriptor) {
    sets_.push_back({std::move(as_descriptor), received.take(saved.epoll)});
    for (const auto& [id, flags] : saved.events) sets_.back().events.emplace(id, flags);
    count_ += saved.events.size();
}

std::optional<DirectEvents::GroupFlags> DirectEvents::find(std::uint64_t id) const {
    for (const Set& set : sets_) {
        if (const auto found = set.events.find(id); found != set.events.end()) return found->second;
    }
    return std::nullopt;
}

}  // namespace perfcore::daemon

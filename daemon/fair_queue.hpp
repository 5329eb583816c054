#pragma once

#include <deque>
#include <map>
#include <optional>
#include <utility>

namespace perfcore::daemon {

/// Decides whose turn it is. Users take turns, so a user gains nothing by having more connections. Among one
/// user's connections, those that ask little alternate with those that always have more.
template <typename Client>
class FairQueue {
public:
    enum class Appetite { light, heavy };

    void add(unsigned uid, Client client, Appetite appetite) {
        const auto [user, is_new] = waiting_.try_emplace(uid);
        if (is_new) order_.push_back(uid);
        (appetite == Appetite::light ? user->second.light : user->second.heavy).push_back(std::move(client));
    }

    bool empty() const { return order_.empty(); }

    std::optional<Client> next() {
        if (empty()) return std::nullopt;
        const unsigned uid = pop(order_);
        User& user = waiting_.at(uid);
        user.light_was_last = user.heavy.empty() || (!user.light.empty() && !user.light_was_last);
        Client client = pop(user.light_was_last ? user.light : user.heavy);
        if (user.light.empty() && user.heavy.empty()) {
            waiting_.erase(uid);
        } else {
            order_.push_back(uid);
        }
        return client;
    }

private:
    struct User {
        std::deque<Client> light;
        std::deque<Client> heavy;
        bool light_was_last = false;
    };

    template <typename Item>
    static Item pop(std::deque<Item>& queue) {
        Item first = std::move(queue.front());
        queue.pop_front();
        return first;
    }

    std::map<unsigned, User> waiting_;
    std::deque<unsigned> order_;
};

}  // namespace perfcore::daemon

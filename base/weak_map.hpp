#pragma once

#include <map>
#include <memory>

namespace perfcore {

/// Finds objects for as long as somebody else keeps them.
template <typename Key, typename T>
class WeakMap {
public:
    std::shared_ptr<T> find(const Key& key) const {
        const auto found = entries_.find(key);
        return found != entries_.end() ? found->second.lock() : nullptr;
    }

    /// Replaces any earlier one, and returns `object`.
    std::shared_ptr<T> add(const Key& key, std::shared_ptr<T> object) {
        if (entries_.size() > 2 * size_after_sweep_) {
            std::erase_if(entries_, [](const auto& entry) { return entry.second.expired(); });
            size_after_sweep_ = entries_.size();
        }
        entries_[key] = object;
        return object;
    }

private:
    std::map<Key, std::weak_ptr<T>> entries_;
    std::size_t size_after_sweep_ = 0;
};

}  // namespace perfcore

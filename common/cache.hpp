#pragma once

#include <future>
#include <map>
#include <memory>
#include <mutex>

namespace lightbench {

/// Keeps the most recently used values, up to a total size. Thread-safe: threads that ask for the same key share one
/// computation. A failure reaches all of them, and is not kept.
template <class Key, class Value>
class Cache {
public:
    using Shared = std::shared_ptr<const Value>;

    explicit Cache(std::size_t capacity) : capacity_(capacity) {}

    /// `size` is in the unit of the capacity.
    template <class Make>
    Shared get(const Key& key, std::size_t size, Make make) {
        std::promise<Shared> promise;
        std::unique_lock lock(mutex_);
        if (const auto found = entries_.find(key); found != entries_.end()) {
            auto use = by_last_use_.extract(found->second.last_use);
            use.key() = found->second.last_use = ++clock_;
            by_last_use_.insert(std::move(use));
            const std::shared_future<Shared> value = found->second.value;
            lock.unlock();
            return value.get();
        }
        while (!entries_.empty() && held_ + size > capacity_) erase(by_last_use_.begin()->second);
        entries_.emplace(key, Entry{promise.get_future(), size, ++clock_});
        by_last_use_.emplace(clock_, key);
        held_ += size;
        lock.unlock();
        try {
            const Shared value = std::make_shared<const Value>(make());
            promise.set_value(value);
            return value;
        } catch (...) {
            promise.set_exception(std::current_exception());
            lock.lock();
            erase(key);
            throw;
        }
    }

private:
    struct Entry {
        std::shared_future<Shared> value;
        std::size_t size;
        std::uint64_t last_use;
    };

    void erase(const Key& key) {
        const auto entry = entries_.extract(key);
        if (!entry) return;
        held_ -= entry.mapped().size;
        by_last_use_.erase(entry.mapped().last_use);
    }

    std::size_t capacity_;
    std::mutex mutex_;
    std::map<Key, Entry> entries_;
    std::map<std::uint64_t, Key> by_last_use_;
    std::size_t held_ = 0;
    std::uint64_t clock_ = 0;
};

}  // namespace lightbench

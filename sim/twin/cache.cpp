#include "sim/twin/cache.hpp"

namespace lightbench::twin {

std::size_t Cache::bytes() const {
    const std::scoped_lock lock(mutex_);
    return bytes_;
}

std::shared_ptr<const void> Cache::find(const Key& key) {
    const std::scoped_lock lock(mutex_);
    const auto found = index_.find(key.bytes());
    if (found == index_.end()) return nullptr;
    newest_first_.splice(newest_first_.begin(), newest_first_, found->second);
    return found->second->value;
}

void Cache::insert(const Key& key, std::shared_ptr<const void> value, std::size_t bytes) {
    constexpr std::size_t bookkeeping = 256;
    bytes += key.bytes().size() + bookkeeping;
    const std::scoped_lock lock(mutex_);
    if (bytes > capacity_ || index_.contains(key.bytes())) return;
    for (bytes_ += bytes; bytes_ > capacity_; newest_first_.pop_back()) {
        bytes_ -= newest_first_.back().bytes;
        index_.erase(newest_first_.back().key);
    }
    newest_first_.push_front({key.bytes(), std::move(value), bytes});
    index_.emplace(newest_first_.front().key, newest_first_.begin());
}

}  // namespace lightbench::twin

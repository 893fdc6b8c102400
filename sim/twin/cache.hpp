#pragma once

#include <cstdint>
#include <list>
#include <memory>
#include <mutex>
#include <span>
#include <string>
#include <unordered_map>

namespace lightbench::twin {

template <class T>
std::uint64_t fingerprint_of(std::span<const T> values) {
    return std::hash<std::string_view>()({reinterpret_cast<const char*>(values.data()), values.size_bytes()});
}

/// Everything that a cached value depends on. The parts are plain values with no padding.
class Key {
public:
    template <class... Parts>
    explicit Key(const Parts&... parts) {
        add(parts...);
    }

    template <class... Parts>
    void add(const Parts&... parts) {
        static_assert((std::is_trivially_copyable_v<Parts> && ...));
        (bytes_.append(reinterpret_cast<const char*>(&parts), sizeof parts), ...);
    }

    const std::string& bytes() const { return bytes_; }
    std::uint64_t fingerprint() const { return std::hash<std::string>()(bytes_); }

private:
    std::string bytes_;
};

/// Keeps the values that were used last, up to a size. Thread-safe.
class Cache {
public:
    explicit Cache(std::size_t capacity) : capacity_(capacity) {}

    /// The value of `make`, which has a `bytes()`. Two threads that miss at once both make it, so neither waits.
    template <class Make>
    auto get(const Key& key, Make make) {
        using Value = const decltype(make());
        if (auto found = find(key)) return std::static_pointer_cast<Value>(found);
        auto value = std::make_shared<Value>(make());
        insert(key, value, value->bytes());
        return value;
    }

    std::size_t bytes() const;

private:
    struct Entry {
        std::string key;
        std::shared_ptr<const void> value;
        std::size_t bytes;
    };

    std::shared_ptr<const void> find(const Key& key);
    void insert(const Key& key, std::shared_ptr<const void> value, std::size_t bytes);

    mutable std::mutex mutex_;
    std::size_t capacity_;
    std::size_t bytes_ = 0;
    std::list<Entry> newest_first_;
    std::unordered_map<std::string_view, std::list<Entry>::iterator> index_;
};

}  // namespace lightbench::twin

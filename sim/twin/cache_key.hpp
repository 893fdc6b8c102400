#pragma once

#include <any>
#include <cstdint>
#include <span>
#include <string>

#include "common/cache.hpp"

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

/// Values of any type, bounded in bytes.
using SharedCache = Cache<std::string, std::any>;

template <class Make>
auto cached(SharedCache& cache, const Key& key, std::size_t bytes, Make make) {
    return std::any_cast<decltype(make())>(*cache.get(key.bytes(), bytes + key.bytes().size(), make));
}

}  // namespace lightbench::twin

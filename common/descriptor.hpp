#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <utility>

namespace lightbench {

/// Owns a file descriptor.
class Descriptor {
public:
    Descriptor() = default;
    explicit Descriptor(int number) : number_(number) {}
    Descriptor(Descriptor&& other) noexcept : number_(std::exchange(other.number_, -1)) {}
    Descriptor& operator=(Descriptor&& other) noexcept {
        std::swap(number_, other.number_);
        return *this;
    }
    ~Descriptor();

    /// As open(2), closed on exec; throws a storage error.
    static Descriptor open(const std::filesystem::path& path, int flags, int mode = 0666);

    int get() const { return number_; }
    explicit operator bool() const { return number_ >= 0; }

    /// `name` is for the error message.
    void write_all(std::string_view bytes, const std::filesystem::path& name) const;

private:
    int number_ = -1;
};

/// A short name for a Unix socket, whose path may have only 107 bytes however deep its folder. Valid while this lives.
class SocketPath {
public:
    explicit SocketPath(const std::filesystem::path& path);
    const std::string& short_path() const { return short_path_; }

private:
    Descriptor folder_;
    std::string short_path_;
};

}  // namespace lightbench

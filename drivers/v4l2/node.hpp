#pragma once

#include <linux/videodev2.h>

#include "drivers/v4l2/v4l2.hpp"

namespace lightbench::drivers::v4l2 {

/// An open video device or sub-device.
class Node {
public:
    Node(std::shared_ptr<System> system, std::string path);
    Node(const Node&) = delete;
    Node& operator=(const Node&) = delete;
    ~Node();

    /// False, with `errno` set, if the driver declines. Throws if the device has gone.
    bool attempt(unsigned long request, void* argument) const;
    /// `action` follows "cannot" in the error.
    void call(unsigned long request, void* argument, std::string_view action) const;
    [[noreturn]] void fail(std::string_view action) const;

    /// The limits of a control, if there is one.
    std::optional<v4l2_query_ext_ctrl> control(std::uint32_t id) const;
    std::int64_t get(std::uint32_t id) const;
    /// The driver may round the value, or clip it.
    void set(std::uint32_t id, std::int64_t value) const;

    /// Unmapped with its last owner, which this must outlive.
    std::shared_ptr<const char> map(std::size_t length, std::size_t offset) const;
    void poll(Duration limit) const { system_->poll(descriptor_, limit); }
    const std::string& path() const { return path_; }

private:
    std::shared_ptr<System> system_;
    std::string path_;
    int descriptor_;
};

}  // namespace lightbench::drivers::v4l2

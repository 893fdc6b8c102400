#include "drivers/v4l2/node.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <unistd.h>

namespace lightbench::drivers::v4l2 {
namespace {

class Kernel final : public System {
    int open(const std::string& path) override { return ::open(path.c_str(), O_RDWR | O_NONBLOCK | O_CLOEXEC); }
    void close(int descriptor) override { ::close(descriptor); }
    int ioctl(int descriptor, unsigned long request, void* argument) override {
        return static_cast<int>(TEMP_FAILURE_RETRY(::ioctl(descriptor, request, argument)));
    }
    void* map(int descriptor, std::size_t length, std::size_t offset) override {
        void* start = ::mmap(nullptr, length, PROT_READ, MAP_SHARED, descriptor, static_cast<off_t>(offset));
        return start != MAP_FAILED ? start : nullptr;
    }
    void unmap(void* start, std::size_t length) override { ::munmap(start, length); }
    void poll(int descriptor, Duration limit) override {
        pollfd watched{descriptor, POLLIN, 0};
        ::poll(&watched, 1, static_cast<int>(limit / 1_ms));
    }
};

}  // namespace

std::shared_ptr<System> kernel() { return std::make_shared<Kernel>(); }

Node::Node(std::shared_ptr<System> system, std::string path)
    : system_(std::move(system)), path_(std::move(path)), descriptor_(system_->open(path_)) {
    if (descriptor_ < 0) fail("open the camera");
}

Node::~Node() { system_->close(descriptor_); }

void Node::fail(std::string_view action) const {
    const int code = errno;
    const auto error = [&](Cause cause, std::string remedy) {
        return Error(cause, fmt::format("cannot {} on {}: {}", action, path_, std::generic_category().message(code)),
                     std::move(remedy));
    };
    if (code == EACCES || code == EPERM) throw error(Cause::denied, "Join the group 'video', and log in again");
    if (code == EBUSY) throw error(Cause::busy, "Close the other program that has the camera");
    if (code == ENOTTY) throw error(Cause::instrument, "Name a camera's node; 'lightbench discover' lists them");
    if (code == ENOENT || code == ENODEV || code == ENXIO || code == EIO)
        throw error(Cause::link_lost, "Check the camera's cable");
    throw error(Cause::instrument, "Check with 'media-ctl -p' that the sensor is linked to this node, in one format");
}

bool Node::attempt(unsigned long request, void* argument) const {
    if (system_->ioctl(descriptor_, request, argument) == 0) return true;
    if (errno == ENODEV) fail("reach the camera");
    return false;
}

void Node::call(unsigned long request, void* argument, std::string_view action) const {
    if (!attempt(request, argument)) fail(action);
}

std::optional<v4l2_query_ext_ctrl> Node::control(std::uint32_t id) const {
    v4l2_query_ext_ctrl limits{.id = id};
    if (!attempt(VIDIOC_QUERY_EXT_CTRL, &limits) || (limits.flags & V4L2_CTRL_FLAG_DISABLED) != 0) return std::nullopt;
    return limits;
}

std::int64_t Node::get(std::uint32_t id) const {
    v4l2_ext_control value{.id = id};
    v4l2_ext_controls request{.count = 1, .controls = &value};
    call(VIDIOC_G_EXT_CTRLS, &request, "read a control");
    return id == V4L2_CID_PIXEL_RATE ? value.value64 : value.value;
}

void Node::set(std::uint32_t id, std::int64_t value) const {
    v4l2_control request{id, static_cast<std::int32_t>(value)};
    call(VIDIOC_S_CTRL, &request, "set a control");
}

std::shared_ptr<const char> Node::map(std::size_t length, std::size_t offset) const {
    auto* start = static_cast<char*>(system_->map(descriptor_, length, offset));
    if (start == nullptr) fail("map a buffer");
    return {start, [system = system_, length](char* own) { system->unmap(own, length); }};
}

}  // namespace lightbench::drivers::v4l2

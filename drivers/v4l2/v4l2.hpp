#pragma once

#include "drivers/registry.hpp"

namespace lightbench::drivers::v4l2 {

/// The system calls on a node, with their usual results and `errno`. Tests stand in for them.
class System {
public:
    virtual ~System() = default;
    virtual int open(const std::string& path) = 0;
    virtual void close(int descriptor) = 0;
    virtual int ioctl(int descriptor, unsigned long request, void* argument) = 0;
    /// Null on failure.
    virtual void* map(int descriptor, std::size_t length, std::size_t offset) = 0;
    virtual void unmap(void* start, std::size_t length) = 0;
    /// Returns when there is a frame or a fault, or after `limit`.
    virtual void poll(int descriptor, Duration limit) = 0;
};

std::shared_ptr<System> kernel();

std::unique_ptr<Device> make_camera_on(std::shared_ptr<System> system, const DeviceEntry& entry);
std::unique_ptr<Device> make_camera(const DeviceEntry& entry, Context& context);

}  // namespace lightbench::drivers::v4l2

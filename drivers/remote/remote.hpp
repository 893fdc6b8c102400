#pragma once

#include "drivers/registry.hpp"

namespace lightbench::drivers::remote {

/// A device that another process serves. The driver's name, such as `remote-camera`, says which part it must have.
std::unique_ptr<Device> make_device(const DeviceEntry& entry, Context& context);

}  // namespace lightbench::drivers::remote

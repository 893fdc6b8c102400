#pragma once

#include "drivers/registry.hpp"

namespace lightbench::drivers::genicam {

/// GigE Vision and USB3 Vision cameras, through Aravis.
std::unique_ptr<Device> make_camera(const DeviceEntry& entry, Context& context);

}  // namespace lightbench::drivers::genicam

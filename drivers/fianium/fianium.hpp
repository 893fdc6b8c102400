#pragma once

#include "drivers/registry.hpp"

namespace lightbench::drivers::fianium {

/// A supercontinuum laser from before NKT, such as a WhiteLase.
std::unique_ptr<Device> make_laser(const DeviceEntry& entry, Context& context);

}  // namespace lightbench::drivers::fianium

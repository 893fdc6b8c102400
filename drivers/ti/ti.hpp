#pragma once

#include "drivers/registry.hpp"

namespace lightbench::drivers::ti {

std::unique_ptr<Device> make_dlpc900(const DeviceEntry& entry, Context& context);

}  // namespace lightbench::drivers::ti

#pragma once

#include "drivers/registry.hpp"

namespace lightbench::drivers::newport {

std::unique_ptr<Device> make_1830c(const DeviceEntry& entry, Context& context);
std::unique_ptr<Device> make_1830r(const DeviceEntry& entry, Context& context);

}  // namespace lightbench::drivers::newport

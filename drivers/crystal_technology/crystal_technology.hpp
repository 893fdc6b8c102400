#pragma once

#include "drivers/registry.hpp"

namespace lightbench::drivers::crystal_technology {

/// An AOTF controller, on RS-232.
std::unique_ptr<Device> make_aotf(const DeviceEntry& entry, Context& context);

}  // namespace lightbench::drivers::crystal_technology

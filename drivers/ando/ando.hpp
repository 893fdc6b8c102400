#pragma once

#include "drivers/registry.hpp"

namespace lightbench::drivers::ando {

/// An AQ4321A or AQ4321D tunable laser, on GPIB.
std::unique_ptr<Device> make_aq4321(const DeviceEntry& entry, Context& context);

}  // namespace lightbench::drivers::ando

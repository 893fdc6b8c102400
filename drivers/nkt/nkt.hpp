#pragma once

#include "drivers/registry.hpp"

namespace lightbench::drivers::nkt {

/// A SuperK EXTREME or FIANIUM.
std::unique_ptr<Device> make_superk(const DeviceEntry& entry, Context& context);
/// A SuperK SELECT with its RF driver.
std::unique_ptr<Device> make_select(const DeviceEntry& entry, Context& context);

}  // namespace lightbench::drivers::nkt

#pragma once

#include "drivers/registry.hpp"

namespace lightbench::drivers::nkt {

/// A SuperK EXTREME, FIANIUM or EVO.
std::unique_ptr<Device> make_superk(const DeviceEntry& entry, Context& context);
std::unique_ptr<Device> make_compact(const DeviceEntry& entry, Context& context);
std::unique_ptr<Device> make_varia(const DeviceEntry& entry, Context& context);
/// A SuperK SELECT with its RF driver.
std::unique_ptr<Device> make_select(const DeviceEntry& entry, Context& context);

}  // namespace lightbench::drivers::nkt

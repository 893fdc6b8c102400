#pragma once

#include "drivers/registry.hpp"

namespace lightbench::drivers::scpi {

/// An instrument whose parameters the bench file declares.
std::unique_ptr<Device> make_instrument(const DeviceEntry& entry, Context& context);
/// Likewise, with `emission` and `power`.
std::unique_ptr<Device> make_source(const DeviceEntry& entry, Context& context);

}  // namespace lightbench::drivers::scpi

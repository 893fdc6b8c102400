#pragma once

#include "drivers/device.hpp"

namespace lightbench::drivers {

/// Refuses a shape that is not that of the `mirrors`.
void require_mirror_shape(Shape shape, Shape mirrors);

}  // namespace lightbench::drivers

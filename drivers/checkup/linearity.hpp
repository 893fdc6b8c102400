#pragma once

#include "drivers/device.hpp"

namespace lightbench::drivers {

/// Checks that a camera's values rise in proportion to the exposure, in whatever light reaches it, and says how well.
/// It throws `NoReading` where that light is too weak, too strong or too unsteady to tell.
Task<std::string> check_linearity(Camera* camera);

}  // namespace lightbench::drivers

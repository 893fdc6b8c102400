#pragma once

#include "drivers/checkup/discover.hpp"

namespace lightbench::drivers {

/// The USB instruments and cameras that are not serial ports, as the kernel lists them. Nothing is sent to them.
/// `root` is the folder above sys/.
std::vector<Discovered> attached_instruments(const std::filesystem::path& root);

}  // namespace lightbench::drivers

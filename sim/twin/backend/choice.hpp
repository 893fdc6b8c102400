#pragma once

#include "sim/twin/backend/backend.hpp"
#include "sim/twin/twin.hpp"

namespace lightbench::twin {

/// Refuses `Processor::cuda`, with the reason, where it cannot be had.
Backend& backend_for(Processor processor);

}  // namespace lightbench::twin

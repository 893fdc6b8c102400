#pragma once

#include "sim/twin/fit/stack/planes.hpp"

namespace lightbench::twin {

/// Refines the stack's one input, and with it the poses of the fitted captures; their mean stays, since the field can
/// stand in for it. `start_is_near` says that the input and the poses already explain the captures fairly.
void retrieve_input(FocalStack& stack, bool start_is_near);

}  // namespace lightbench::twin

#pragma once

#include "sim/twin/fit/stack/planes.hpp"

// The sensor's rotation, for a stack with no layers: behind layers it is one of the common terms.
namespace lightbench::twin {

/// Turns the sensor for as long as that explains the captures clearly better. Returns whether it did.
bool find_rotation(FocalStack& stack);

/// Those that the stack's model has, with their intervals.
std::vector<FittedTerm> rotations_found(const FocalStack& stack);

}  // namespace lightbench::twin

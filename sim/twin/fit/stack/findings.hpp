#pragma once

#include "sim/twin/fit/stack/planes.hpp"

namespace lightbench::twin {

/// Whether the stack's light, as it stands, is like most of the fitted captures.
bool explains_fitted(const FocalStack& stack);

/// Sets aside the fitted captures that are unlike the twin, or whose light hardly changes with distance.
void set_aside_unsupported(FocalStack& stack);

/// The scores, the terms with their intervals, and the verdict. `as_given` is the stack before its input was refined,
/// and `common` the fit of the terms that its captures share, if there was one.
Fit findings_of(const FocalStack& stack, const FocalStack& as_given, Fit common);

}  // namespace lightbench::twin

#pragma once

#include "sim/twin/fit/descent.hpp"

namespace lightbench::twin {

/// Gives each term of a finished descent its interval or withholds it, and names those that trade against each other.
/// `over_noise` is each fitted capture's residual over its noise, in the stage's order.
void add_terms(const Problem& problem, const Stage& stage, const State& state, std::span<const double> over_noise,
               Fit& fit);

}  // namespace lightbench::twin

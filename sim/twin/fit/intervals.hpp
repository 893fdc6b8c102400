#pragma once

#include "sim/twin/fit/descent.hpp"

namespace lightbench::twin {

/// Student's t for a 95 % interval, to 1 %.
double student_95(double freedom);

/// Gives each term of a finished descent its interval or withholds it, and names those that trade against each other.
/// `over_noise` is each fitted capture's residual over its noise, in the stage's order.
void add_terms(const Problem& problem, const Stage& stage, const State& state, std::span<const double> over_noise,
               Fit& fit);

}  // namespace lightbench::twin

#pragma once

#include "sim/twin/cache_key.hpp"
#include "sim/twin/optics/path.hpp"

namespace lightbench::twin {

class Solver;

/// By layer: how the light of an all-white input arrives, with thin reliefs before it. Zero where it does not matter.
std::vector<Incidence> find_incidence(const Path& path, Solver& solver, SharedCache& cache);

}  // namespace lightbench::twin

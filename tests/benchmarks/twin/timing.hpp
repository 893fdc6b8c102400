#pragma once

#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstdlib>
#include <ctime>

#include "sim/twin/design.hpp"

namespace lightbench::twin {

/// By the wall clock, or in processor time where the environment has PROCESSOR_TIME.
inline double milliseconds_now() {
    if (std::getenv("PROCESSOR_TIME") != nullptr) return 1e3 * static_cast<double>(std::clock()) / CLOCKS_PER_SEC;
    return std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

/// The shortest of `repeats` calls of `work(index)`, after one call that fills the caches.
template <class Work>
double best_milliseconds(int repeats, Work work) {
    work(repeats);
    double best = HUGE_VAL;
    for (int index = 0; index < repeats; ++index) {
        const double start = milliseconds_now();
        work(index);
        best = std::min(best, milliseconds_now() - start);
    }
    return best;
}

/// Changes every layer, as a step of training does, so that no cache holds it.
inline void renew_layers(Design& design) {
    for (int layer = 0; layer < design.layer_count(); ++layer) {
        Image values = design.layer(layer).relief.values();
        ++values(0, 0);
        design.layer(layer).relief = Relief(std::move(values));
    }
}

}  // namespace lightbench::twin

#pragma once

#include <algorithm>
#include <cmath>

namespace lightbench::twin {

/// Student's t for a 95 % interval, to 1 %. The degrees of freedom need not be whole, and count as at least one.
inline double student_95(double freedom) {
    const double x = 1 / std::max(1.0, freedom);
    return 1.96 + x * (2.37 + x * (2.8 + 3.6 * x)) + 2 * std::pow(x, 6);
}

}  // namespace lightbench::twin

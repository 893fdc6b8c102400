#pragma once

namespace lightbench::twin {

/// Student's t for a 95 % interval. The degrees of freedom need not be whole, and count as at least one.
double student_95(double freedom);

}  // namespace lightbench::twin

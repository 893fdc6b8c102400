#include "sim/twin/fit/student.hpp"

#include <algorithm>
#include <boost/math/distributions/students_t.hpp>

namespace lightbench::twin {

double student_95(double freedom) { return quantile(boost::math::students_t(std::max(1.0, freedom)), 0.975); }

}  // namespace lightbench::twin

#include "sim/twin/backend/fourier.hpp"

#include <fftw3.h>

#include <map>
#include <mutex>

#include "sim/twin/backend/cpu.hpp"

namespace lightbench::twin {
namespace {

fftwf_complex* raw(Complex* values) { return reinterpret_cast<fftwf_complex*>(values); }

}  // namespace

Transform::Transform(int length, Sign sign) {
    static std::mutex planner;
    static auto& plans = *new std::map<std::pair<int, int>, fftwf_plan>;  // Never freed: threads may outlive main.
    const std::scoped_lock lock(planner);
    auto& plan = plans[{length, sign}];
    if (!plan) {
        // An estimated plan is ready at once, and rounds the same way in every run.
        const auto from = cpu_backend().allocate<Complex>(1, length);
        const auto to = cpu_backend().allocate<Complex>(1, length);
        plan = fftwf_plan_dft_1d(length, raw(from.data()), raw(to.data()), sign, FFTW_ESTIMATE);
    }
    plan_ = plan;
}

void Transform::operator()(Complex* from, Complex* to) const { fftwf_execute_dft(plan_, raw(from), raw(to)); }

}  // namespace lightbench::twin

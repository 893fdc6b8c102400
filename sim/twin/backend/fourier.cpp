#include "sim/twin/backend/fourier.hpp"

#include <fftw3.h>

#include <cstdint>
#include <functional>
#include <map>
#include <mutex>

#include "common/error.hpp"
#include "sim/twin/backend/cpu.hpp"

namespace lightbench::twin {
namespace {

fftwf_complex* raw(Complex* values) { return reinterpret_cast<fftwf_complex*>(values); }

/// Each SIMD alignment that FFTW tells apart divides this.
bool starts_a_cache_line(const Complex* values) { return reinterpret_cast<std::uintptr_t>(values) % 64 == 0; }

}  // namespace

Transform::Transform(int length, Sign sign) : length_(length) {
    static std::mutex planner;
    static auto& plans = *new std::map<std::pair<int, int>, fftwf_plan>;  // Never freed: threads may outlive main.
    const std::scoped_lock lock(planner);
    auto& plan = plans[{length, sign}];
    if (!plan) {
        // An estimated plan is ready at once, and rounds the same way in every run.
        const auto from = cpu_backend().allocate<Complex>(1, length);
        const auto to = cpu_backend().allocate<Complex>(1, length);
        plan = fftwf_plan_dft_1d(length, raw(from.data()), raw(to.data()), sign, FFTW_ESTIMATE | FFTW_PRESERVE_INPUT);
    }
    if (!plan) throw Error(Cause::internal, "FFTW cannot transform " + std::to_string(length) + " values");
    plan_ = plan;
}

void Transform::operator()(Complex* from, Complex* to) const {
    // FFTW checks neither, and would crash or give wrong values.
    const bool overlap = std::less()(from, to + length_) && std::less()(to, from + length_);
    if (overlap || !starts_a_cache_line(from) || !starts_a_cache_line(to))
        throw Error(Cause::internal, "a transform was given arrays unlike those that it was planned for");
    fftwf_execute_dft(plan_, raw(from), raw(to));
}

}  // namespace lightbench::twin

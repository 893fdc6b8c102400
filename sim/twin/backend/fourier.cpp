#include "sim/twin/backend/fourier.hpp"

#include <fftw3.h>

#include <algorithm>
#include <array>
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

/// For `count` transforms at once, which read columns and write rows where that is over one. This is the only use of
/// FFTW's planner in the process, and it must have one thread at a time.
fftwf_plan plan_for(int length, int count, int stride, Transform::Sign sign) {
    static std::mutex planner;
    // Never freed: threads may outlive main.
    static auto& plans = *new std::map<std::array<int, 4>, fftwf_plan>;
    const std::scoped_lock lock(planner);
    auto& plan = plans[{length, count, stride, sign}];
    if (!plan) {
        // An estimated plan is ready at once, and rounds the same way in every run.
        const auto from = cpu_backend().allocate<Complex>(count > 1 ? length : 1, stride);
        const auto to = cpu_backend().allocate<Complex>(count, stride);
        plan = fftwf_plan_many_dft(1, &length, count, raw(from.data()), nullptr, count > 1 ? stride : 1, 1,
                                   raw(to.data()), nullptr, 1, stride, sign, FFTW_ESTIMATE | FFTW_PRESERVE_INPUT);
    }
    if (!plan) throw Error(Cause::internal, "FFTW cannot transform " + std::to_string(length) + " values");
    return plan;
}

void execute(fftwf_plan plan, Complex* from, Complex* to, int values) {
    // FFTW checks neither, and would crash or give wrong values.
    const bool overlap = std::less()(from, to + values) && std::less()(to, from + values);
    if (overlap || !starts_a_cache_line(from) || !starts_a_cache_line(to))
        throw Error(Cause::internal, "a transform was given arrays unlike those that it was planned for");
    fftwf_execute_dft(plan, raw(from), raw(to));
}

}  // namespace

Transform::Transform(int length, Sign sign) : plan_(plan_for(length, 1, length, sign)), length_(length) {}

void Transform::operator()(Complex* from, Complex* to) const { execute(plan_, from, to, length_); }

PlaneTransform::PlaneTransform(int side, Transform::Sign sign)
    : side_(side),
      stride_(side + 8),
      columns_to_rows_(plan_for(side, side, stride_, sign)),
      strip_to_rows_(plan_for(side, strip, stride_, sign)),
      row_(side, sign) {}

Buffer<Complex> PlaneTransform::allocate() const {
    auto buffer = cpu_backend().allocate<Complex>(side_, stride_);
    std::fill_n(buffer.data(), buffer.size(), Complex());
    return buffer;
}

// FFTW's own estimated plans for two dimensions take up to ten times as long.
void PlaneTransform::operator()(const Buffer<Complex>& from, const Buffer<Complex>& to,
                                const Buffer<Complex>& scratch) const {
    execute(columns_to_rows_, from.data(), scratch.data(), side_ * stride_);
    execute(columns_to_rows_, scratch.data(), to.data(), side_ * stride_);
}

void PlaneTransform::strip_to_rows(const Buffer<Complex>& from, int first, const Buffer<Complex>& to) const {
    execute(strip_to_rows_, from.data() + first, to.data(), strip * stride_);
}

}  // namespace lightbench::twin

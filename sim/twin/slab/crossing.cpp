#include "sim/twin/slab/crossing.hpp"

#include <algorithm>
#include <cmath>

#include "sim/twin/backend/cpu.hpp"
#include "sim/twin/backend/fourier.hpp"
#include "sim/twin/backend/loops.hpp"

namespace lightbench::twin {
namespace {

using std::numbers::pi;

/// Hankel's expansion of H1 of the first kind. From x = 2 pi on it is within 1e-4, and far quicker than the library's.
std::complex<double> hankel(double x) {
    const double inverse = 1 / x;
    const std::complex<double> series(1 + 15.0 / 128 * inverse * inverse,
                                      inverse * (3.0 / 8 - 105.0 / 1024 * inverse * inverse));
    return std::polar(std::sqrt(2 / pi * inverse), x - 0.75 * pi) * series;
}

int margin_of(const SlabCrossing::Geometry& geometry) {
    return static_cast<int>(SlabCrossing::margin(geometry.wavenumber, geometry.half_sine, geometry.spacing));
}

Buffer<Complex> spectrum_of(const SlabCrossing::Geometry& geometry, int period) {
    const auto& [wavenumber, gap, shift, spacing, half_sine, from_count, to_count] = geometry;
    const auto kernel = cpu_backend().allocate<Complex>(1, period);
    const int first_lag = 1 - from_count - margin_of(geometry);
    for (int lag = first_lag; lag < first_lag + period; ++lag) {
        const double x = shift + (lag - (to_count - from_count) / 2.0) * spacing;
        const double distance = std::sqrt(x * x + gap * gap);
        const std::complex<double> scale(0, wavenumber * gap / (2 * distance) * spacing / period);
        kernel.data()[(lag + period) % period] = Complex(scale * hankel(wavenumber * distance));
    }
    auto spectrum = cpu_backend().allocate<Complex>(1, period);
    Transform(period, Transform::forward)(kernel.data(), spectrum.data());
    for (int bin = 0; bin < period; ++bin) {
        const double sine = 2 * pi * std::min(bin, period - bin) / (period * spacing * wavenumber);
        spectrum.data()[bin] *= std::exp2(static_cast<float>(-std::min(std::pow(sine / half_sine, 2), 40.0)));
    }
    return spectrum;
}

}  // namespace

double SlabCrossing::margin(double wavenumber, double half_sine, double spacing) {
    return std::ceil(8 / (wavenumber * half_sine * spacing));
}

SlabCrossing::SlabCrossing(const Geometry& geometry, SharedCache& cache) : geometry_(geometry) {
    const int period = static_cast<int>(fast_length(geometry.from_count + geometry.to_count + 2 * margin_of(geometry)));
    spectrum_ = cached(cache, Key("slab crossing", geometry), period * sizeof(Complex),
                       [&] { return spectrum_of(geometry, period); });
}

Samples SlabCrossing::convolved(const Samples& field, bool transposed) const {
    const int period = spectrum_.columns;
    const auto padded = cpu_backend().allocate<Complex>(1, period);
    const auto bins = cpu_backend().allocate<Complex>(1, period);
    std::fill(std::ranges::copy(field, padded.data()).out, padded.data() + period, Complex());
    Transform(period, transposed ? Transform::backward : Transform::forward)(padded.data(), bins.data());
    loops::multiply(bins.data(), spectrum_.data(), padded.data(), period);
    Transform(period, transposed ? Transform::forward : Transform::backward)(padded.data(), bins.data());
    return {bins.data(), bins.data() + (transposed ? geometry_.from_count : geometry_.to_count)};
}

}  // namespace lightbench::twin

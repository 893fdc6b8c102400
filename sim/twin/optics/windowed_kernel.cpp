#include "sim/twin/optics/windowed_kernel.hpp"

#include <algorithm>

#include "sim/twin/backend/cpu.hpp"
#include "sim/twin/backend/fourier.hpp"
#include "sim/twin/backend/loops.hpp"
#include "sim/twin/parallel.hpp"

namespace lightbench::twin {
namespace {

using std::numbers::pi;

double spacing_of(const Crossing& crossing) { return 1 / (crossing.law.frequency_step * crossing.kernel_samples); }

/// One quadrant of the kernel, times the area of a sample, with a row for each x.
Buffer<Complex> sampled_kernel(Space::Slab slab, const PerAxis<Crossing>& crossings) {
    const double dy = spacing_of(crossings[y_axis]);
    const double dx = spacing_of(crossings[x_axis]);
    const double frequency = std::copysign(slab.cutoff, slab.length);
    const auto kernel =
        cpu_backend().allocate<Complex>(crossings[x_axis].kernel_samples / 2, crossings[y_axis].kernel_samples / 2);
    parallel_ranges(kernel.rows, 4 * kernel.columns, [&](int begin, int end) {
        std::vector<float> turns(kernel.columns);
        std::vector<Complex> sizes(kernel.columns);
        for (int x = begin; x < end; ++x) {
            for (int y = 0; y < kernel.columns; ++y) {
                const double r = std::sqrt(x * dx * x * dx + y * dy * y * dy + slab.length * slab.length);
                turns[y] = static_cast<float>(frequency * r - static_cast<double>(static_cast<long>(frequency * r)));
                sizes[y] = std::abs(slab.length) * dx * dy / (r * r) * std::complex(1 / (2 * pi * r), -frequency);
            }
            loops::phasors(turns.data(), 2 * pi, kernel.row(x), kernel.columns);
            loops::multiply(kernel.row(x), sizes.data(), kernel.row(x), kernel.columns);
        }
    });
    return kernel;
}

/// Each row is one half of an even function. Gives the spectra of those functions under the window.
Buffer<Complex> spectra_of_rows(const Buffer<Complex>& halves, const Crossing& crossing) {
    const int length = crossing.kernel_samples;
    std::vector<float> window(halves.columns);
    for (int i = 0; i < halves.columns; ++i)
        window[i] = TransferLaw::kept(crossing.law, static_cast<float>(i * spacing_of(crossing)));
    const Transform transform(length, Transform::forward);
    const auto spectra = cpu_backend().allocate<Complex>(halves.rows, crossing.half_band + 1);
    parallel_ranges(halves.rows, length, [&](int begin, int end) {
        const auto whole = cpu_backend().allocate<Complex>(1, length);
        const auto spectrum = cpu_backend().allocate<Complex>(1, length);
        whole.data()[length / 2] = 0;
        for (int row = begin; row < end; ++row) {
            for (int i = 0; i < halves.columns; ++i) whole.data()[i] = window[i] * halves.row(row)[i];
            std::reverse_copy(whole.data() + 1, whole.data() + length / 2, whole.data() + length / 2 + 1);
            transform(whole.data(), spectrum.data());
            std::copy_n(spectrum.data(), spectra.columns, spectra.row(row));
        }
    });
    return spectra;
}

}  // namespace

Field windowed_transfer(Space::Slab slab, const PerAxis<Crossing>& crossings) {
    const auto along_y = spectra_of_rows(sampled_kernel(slab, crossings), crossings[y_axis]);
    const auto along_both = spectra_of_rows(transposed(along_y), crossings[x_axis]);
    Field transfer({along_both.rows, along_both.columns});
    cpu_backend().download(along_both, transfer.data());
    return transfer;
}

}  // namespace lightbench::twin

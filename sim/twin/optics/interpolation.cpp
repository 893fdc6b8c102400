#include "sim/twin/optics/interpolation.hpp"

#include <algorithm>
#include <numeric>

#include "sim/twin/backend/cpu.hpp"
#include "sim/twin/backend/loops.hpp"
#include "sim/twin/parallel.hpp"

namespace lightbench::twin {
namespace {

using std::numbers::pi;
using Taps = std::array<float, 2 * Grid::taps>;

/// The weights of the samples from 1 - taps to taps, for the value at `fraction` between samples 0 and 1:
/// a sinc under a smooth window.
Taps interpolation_weights(double fraction) {
    const auto at = static_cast<float>(std::clamp(fraction, 1e-6, 1 - 1e-6));
    const auto sine = static_cast<float>(std::sin(pi * at) / pi);
    Taps weights;
    for (int tap = 0; tap < 2 * Grid::taps; ++tap) {
        const float distance = at + static_cast<float>(Grid::taps - 1 - tap);
        const float window = 1 - distance * distance / (Grid::taps * Grid::taps);
        const auto sign = static_cast<float>(1 - 2 * ((Grid::taps - 1 + tap) % 2));
        weights[tap] = sign * sine / distance * window * window * window;
    }
    return weights;
}

/// Adds the integral from `start` to `end`, in samples, to the weights of the samples from `row.first` on.
template <class T>
void add_integral(const Grid& grid, double start, double end, double scale, const BandRow& row, T* weights) {
    static const auto rule = gauss_legendre(4);
    while (start < end) {
        const int nearest = std::clamp(static_cast<int>(start), 0, grid.count - 1);
        const double carrier = grid.carriers.empty() ? 0 : grid.carriers[nearest] * grid.spacing;
        // No piece holds much more than one cycle of the highest frequency.
        const double length = (end - start) / std::ceil((end - start) * (0.5 + std::abs(carrier)));
        std::array<T, 2 * Grid::taps> waves;
        waves.fill(1);
        if constexpr (std::is_same_v<T, Complex>) {
            const Complex turn(std::polar(1.0, -2 * pi * carrier));
            for (int tap = 1; tap < 2 * Grid::taps; ++tap) waves[tap] = waves[tap - 1] * turn;
        }
        for (const auto& point : rule) {
            const double position = start + length * (1 + point.position) / 2;
            const int first = static_cast<int>(std::floor(position)) + 1 - Grid::taps;
            const Taps taps = interpolation_weights(position - std::floor(position));
            T size = static_cast<float>(point.weight * length * scale);
            if constexpr (std::is_same_v<T, Complex>)
                size *= Complex(std::polar(1.0, 2 * pi * carrier * (position - first)));
            const int last_tap = std::min(2 * Grid::taps, row.first + row.count - first);
            for (int tap = std::max(0, row.first - first); tap < last_tap; ++tap) {
                weights[first + tap - row.first] += size * waves[tap] * taps[tap];
            }
        }
        start = end - start < 1.5 * length ? end : start + length;
    }
}

/// The samples that give a function's value at one position, with its carrier.
struct Stencil {
    Stencil(const Grid& grid, double position) {
        const double at =
            std::clamp((position - grid.first()) / grid.spacing, Grid::taps - 1.0, grid.count - Grid::taps - 1e-6);
        first = static_cast<int>(at) + 1 - Grid::taps;
        const double carrier = grid.carriers.empty() ? 0 : grid.carriers[static_cast<int>(at)] * grid.spacing;
        const Taps taps = interpolation_weights(at - std::floor(at));
        const std::complex<double> turn = std::polar(1.0, -2 * pi * carrier);
        std::complex<double> wave = std::polar(1.0, 2 * pi * carrier * (at - first));
        for (int tap = 0; tap < 2 * Grid::taps; ++tap, wave *= turn) weights[tap] = Complex(wave) * taps[tap];
    }

    int first;
    std::array<Complex, 2 * Grid::taps> weights;
};

/// Moves each row so that it is read `slope` samples further on than the row before. `to` may be `from`.
template <class T>
void shear(const Buffer<T>& from, const Buffer<T>& to, double slope) {
    constexpr int parts = std::is_same_v<T, Complex> ? 2 : 1;
    const int width = from.columns;
    parallel_ranges(from.rows, width, [&](int begin, int end) {
        std::vector<T> moved(width + 2 * Grid::taps);
        for (int y = begin; y < end; ++y) {
            const double shift = slope * (y - (from.rows - 1) / 2.0);
            const int offset = static_cast<int>(std::floor(shift)) + 1 - Grid::taps;
            const int first = std::max(0, -offset);
            const int last = std::min(static_cast<int>(moved.size()), width - offset);
            std::ranges::fill(moved, T());
            if (first < last) std::copy_n(from.row(y) + first + offset, last - first, moved.begin() + first);
            const Taps taps = interpolation_weights(shift - std::floor(shift));
            loops::filter(reinterpret_cast<const float*>(moved.data()), parts, taps.data(), 2 * Grid::taps,
                          reinterpret_cast<float*>(to.row(y)), parts * width);
        }
    });
}

}  // namespace

void add_scaled(Image& sum, const Image& image, double scale) {
    for (std::size_t i = 0; i < sum.size(); ++i) sum.data()[i] += static_cast<float>(scale) * image.data()[i];
}

template <class T>
Band<T> Band<T>::transposed() const {
    Band result{static_cast<int>(rows.size())};
    result.weights.reserve(weights.size());
    std::size_t first = 0;
    for (int input = 0; input < inputs; ++input) {
        while (first + 1 < rows.size() && rows[first].first + rows[first].count <= input) ++first;
        BandRow column{static_cast<int>(first), 0, static_cast<int>(result.weights.size())};
        for (std::size_t index = first; index < rows.size() && rows[index].first <= input; ++index, ++column.count) {
            const BandRow& row = rows[index];
            result.weights.push_back(input < row.first + row.count ? weights[row.start + input - row.first] : T());
        }
        result.rows.push_back(column);
    }
    return result;
}

template <class T>
Band<T> Band<T>::thinned(int first, int stride) const {
    const auto kept_before = [&](int input) { return (input - first + stride - 1) / stride; };
    Band result{kept_before(inputs)};
    for (const BandRow& row : rows) {
        const int begin = kept_before(row.first);
        const int end = kept_before(row.first + row.count);
        result.rows.push_back({begin, end - begin, static_cast<int>(result.weights.size())});
        for (int kept = begin; kept < end; ++kept)
            result.weights.push_back(weights[row.start + first + kept * stride - row.first]);
    }
    return result;
}

template <class T>
BandBuffer<T> Band<T>::uploaded(Backend& backend) const {
    return {backend.upload(rows.data(), static_cast<int>(rows.size()), 1),
            backend.upload(weights.data(), static_cast<int>(weights.size()), 1)};
}

template <class T>
Band<T> cell_integrals(const Grid& grid, const Cells& cells, double unit) {
    Band<T> band{grid.count};
    const auto in_samples = [&](int edge) { return (cells.edges[edge] - grid.first()) / grid.spacing; };
    for (int cell = 0; cell < cells.count(); ++cell) {
        const double start = in_samples(cell);
        const double end = in_samples(cell + 1);
        const int first = std::clamp(static_cast<int>(std::floor(start)) + 1 - Grid::taps, 0, grid.count - 1);
        const int last = std::clamp(static_cast<int>(std::floor(end)) + Grid::taps, first, grid.count - 1);
        const BandRow row{first, last - first + 1, static_cast<int>(band.weights.size())};
        band.rows.push_back(row);
        band.weights.resize(row.start + row.count);
        add_integral(grid, start, end, grid.spacing / unit, row, band.weights.data() + row.start);
    }
    return band;
}

template struct Band<float>;
template struct Band<Complex>;
template Band<float> cell_integrals(const Grid&, const Cells&, double);
template Band<Complex> cell_integrals(const Grid&, const Cells&, double);

Band<float> cell_overlaps(const Cells& cells, const Cells& pixels, double unit) {
    Band<float> band{cells.count()};
    for (int pixel = 0, first = 0; pixel < pixels.count(); ++pixel) {
        const double start = pixels.centre - cells.centre + pixels.edges[pixel];
        const double end = pixels.centre - cells.centre + pixels.edges[pixel + 1];
        while (first + 1 < cells.count() && cells.edges[first + 1] <= start) ++first;
        BandRow row{first, 0, static_cast<int>(band.weights.size())};
        for (int cell = first; cell < cells.count() && cells.edges[cell] < end; ++cell, ++row.count) {
            const double shared = std::min(end, cells.edges[cell + 1]) - std::max(start, cells.edges[cell]);
            band.weights.push_back(static_cast<float>(std::max(0.0, shared) / unit));
        }
        band.rows.push_back(row);
    }
    return band;
}

Band<float> blurred(const Band<float>& band, double deviation) {
    // The Gaussian within the samples' band, so that one narrower than a sample is right too.
    const int reach = Grid::taps + static_cast<int>(4 * deviation);
    std::vector<float> kernel(2 * reach + 1);
    for (const auto [position, weight] : gauss_legendre(64)) {
        const double frequency = (1 + position) / 2 * std::min(0.5, 1 / deviation);
        const double size =
            weight * std::min(1.0, 2 / deviation) * std::exp(-2 * std::pow(pi * deviation * frequency, 2));
        for (int tap = -reach; tap <= reach; ++tap)
            kernel[tap + reach] += static_cast<float>(size * std::cos(2 * pi * frequency * tap));
    }
    const float total = std::accumulate(kernel.begin(), kernel.end(), 0.0F);
    Band<float> result{band.inputs};
    for (const BandRow& row : band.rows) {
        const int first = std::max(0, row.first - reach);
        const int end = std::min(band.inputs, row.first + row.count + reach);
        const int start = static_cast<int>(result.weights.size());
        result.rows.push_back({first, end - first, start});
        result.weights.resize(start + end - first);
        for (int input = row.first; input < row.first + row.count; ++input) {
            const float weight = band.weights[row.start + input - row.first] / total;
            for (int other = std::max(first, input - reach); other < std::min(end, input + reach + 1); ++other)
                result.weights[start + other - first] += weight * kernel[other - input + reach];
        }
    }
    return result;
}

template <class T>
Buffer<T> on_turned_axes(Backend& backend, const Buffer<T>& values, const PerAxis<Grid>& grids, Angle angle) {
    if (angle == Angle()) return values;
    const bool on_cpu = &backend == &cpu_backend();
    auto result = cpu_backend().allocate<T>(values.rows, values.columns);
    if (!on_cpu) backend.download(values, result.data());
    // Three shears make a rotation, and each only moves whole rows or columns.
    const double aspect = grids[y_axis].spacing / grids[x_axis].spacing;
    const double along_x = -std::tan(angle.si() / 2) * aspect;
    shear(on_cpu ? values : result, result, along_x);
    for (const double slope : {std::sin(angle.si()) / aspect, along_x}) {
        result = transposed(result);
        shear(result, result, slope);
    }
    return on_cpu ? result : backend.upload(result.data(), result.rows, result.columns);
}

template Buffer<float> on_turned_axes(Backend&, const Buffer<float>&, const PerAxis<Grid>&, Angle);
template Buffer<Complex> on_turned_axes(Backend&, const Buffer<Complex>&, const PerAxis<Grid>&, Angle);

Field values_at_pixels(const Field& samples, const PerAxis<Grid>& grids, Shape pixels, double pitch, Angle turn) {
    Field values(pixels);
    const std::complex<double> step = std::polar(pitch, turn.si());
    parallel_ranges(pixels.rows, 4 * Grid::taps * Grid::taps * pixels.columns, [&](int begin, int end) {
        for (int y = begin; y < end; ++y) {
            for (int x = 0; x < pixels.columns; ++x) {
                const auto place = step * std::complex(x - (pixels.columns - 1) / 2.0, y - (pixels.rows - 1) / 2.0);
                const Stencil down(grids[y_axis], place.imag());
                const Stencil across(grids[x_axis], place.real());
                for (int tap = 0; tap < 2 * Grid::taps; ++tap) {
                    values(y, x) +=
                        down.weights[tap] * std::inner_product(across.weights.begin(), across.weights.end(),
                                                               samples.row(down.first + tap) + across.first, Complex());
                }
            }
        }
    });
    return values;
}

std::vector<QuadraturePoint> gauss_legendre(int count) {
    std::vector<QuadraturePoint> rule;
    for (int index = 0; index < count; ++index) {
        double x = -std::cos(pi * (index + 0.75) / (count + 0.5));
        double slope = 0;
        for (int iteration = 0; iteration < 6; ++iteration) {
            const double value = std::legendre(count, x);
            slope = count * (x * value - std::legendre(count - 1, x)) / (x * x - 1);
            x -= value / slope;
        }
        rule.push_back({2 * index + 1 == count ? 0 : x, 1 / ((1 - x * x) * slope * slope)});
    }
    return rule;
}

}  // namespace lightbench::twin

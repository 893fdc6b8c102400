#include "sim/twin/modulator.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "sim/twin/backend/loops.hpp"
#include "sim/twin/parallel.hpp"

namespace lightbench::twin {
namespace {

/// Gauss-Legendre points across a pixel, and their weights. They lie close enough to its edges to see a step there.
constexpr std::array places{-0.4305682, -0.1699905, 0.1699905, 0.4305682};
constexpr std::array weights{0.1739274F, 0.3260726F, 0.3260726F, 0.1739274F};
constexpr int points = places.size();

/// What a pixel and its neighbours along one axis add to the phase within it.
struct Spread {
    explicit Spread(double crosstalk) : reach(static_cast<int>(std::ceil(3.5 * crosstalk))), mean(taps()) {
        const auto below = [&](double x) { return std::erfc(-x / (std::numbers::sqrt2 * (crosstalk + 1e-9))) / 2; };
        for (int point = 0; point < points; ++point) {
            for (int tap = -reach; tap <= reach; ++tap) {
                // The outermost taps take the tails, so that an even phase stays as it is.
                const double upper = tap == reach ? 1 : below(tap + 0.5 - places.at(point));
                const double lower = tap == -reach ? 0 : below(tap - 0.5 - places.at(point));
                mean[tap + reach] += weights.at(point) * at.at(point).emplace_back(upper - lower);
            }
        }
    }

    int taps() const { return 2 * reach + 1; }

    int reach;
    std::array<std::vector<float>, points> at;
    std::vector<float> mean;
};

/// The values with their edges repeated outwards.
template <class T, class Read>
Array2<T> padded(Shape shape, int rows, int columns, Read read) {
    Array2<T> result({shape.rows + 2 * rows, shape.columns + 2 * columns});
    for (int y = 0; y < result.rows(); ++y) {
        T* row = result.row(y) + columns;
        const int source = std::clamp(y - rows, 0, shape.rows - 1);
        for (int x = 0; x < shape.columns; ++x) row[x] = read(source, x);
        std::fill_n(row - columns, columns, row[0]);
        std::fill_n(row + shape.columns, columns, row[shape.columns - 1]);
    }
    return result;
}

float* parts_of(Complex* values) { return reinterpret_cast<float*>(values); }

}  // namespace

Field Modulator::transmission(const Array2<std::uint8_t>& levels) const {
    const Spread across(crosstalk[0]);
    const Spread down(crosstalk[1]);
    const Image phases =
        padded<float>(levels.shape(), down.reach, across.reach, [&](int y, int x) { return response[levels(y, x)]; });
    const int columns = levels.columns();
    Field result(levels.shape());
    parallel_ranges(levels.rows(), std::size_t{points} * points * columns, [&](int begin, int end) {
        std::vector<float> line(phases.columns());
        std::vector<float> phase(columns);
        Field along_line({points, columns});
        Field lines({points, columns});
        for (int y = begin; y < end; ++y) {
            for (int row = 0; row < points; ++row) {
                loops::combine_rows(phases.row(y), down.at.at(row).data(), down.taps(), line.data(), phases.columns());
                for (int point = 0; point < points; ++point) {
                    loops::filter(line.data(), 1, across.at.at(point).data(), across.taps(), phase.data(), columns);
                    loops::phasors(phase.data(), 1, along_line.row(point), columns);
                }
                loops::combine_rows(parts_of(along_line.data()), weights.data(), points, parts_of(lines.row(row)),
                                    2 * columns);
            }
            loops::combine_rows(parts_of(lines.data()), weights.data(), points, parts_of(result.row(y)), 2 * columns);
        }
    });
    return result;
}

Field Modulator::smoothed(const Field& values) const {
    const Spread across(crosstalk[0]);
    const Spread down(crosstalk[1]);
    Field wider = padded<Complex>(values.shape(), down.reach, across.reach, [&](int y, int x) { return values(y, x); });
    std::vector<float> line(2 * static_cast<std::size_t>(wider.columns()));
    Field result(values.shape());
    for (int y = 0; y < values.rows(); ++y) {
        loops::combine_rows(parts_of(wider.row(y)), down.mean.data(), down.taps(), line.data(), 2 * wider.columns());
        loops::filter(line.data(), 2, across.mean.data(), across.taps(), parts_of(result.row(y)), 2 * values.columns());
    }
    return result;
}

Design fourier_design(Shape pixels, Length pitch, Length focal_length, const OutputPlane& sensor) {
    return {.input = {.pixels = pixels, .pitch = pitch, .encodes = Encoding::field},
            .stack = {Gap{focal_length}},
            .output = sensor,
            .elements = {{.kind = Element::Kind::lens, .focal_length = focal_length}}};
}

}  // namespace lightbench::twin

#include "daemon/console/picture.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>

#include "calibration/reduction/simd.hpp"

namespace lightbench::daemon::console {
namespace {

constexpr int histogram_bits = 7;
constexpr double pixels_in_histogram = 250'000;

LIGHTBENCH_VECTORISED void add_row(const std::uint16_t* __restrict row, int count, std::uint32_t* __restrict sums) {
    for (int x = 0; x < count; ++x) sums[x] += row[x];
}

LIGHTBENCH_VECTORISED void mark_row(const std::uint16_t* __restrict row, const std::uint16_t* __restrict ceilings,
                                    int count, std::uint8_t* __restrict marks) {
    for (int x = 0; x < count; ++x) marks[x] |= row[x] >= ceilings[x];
}

int rounded_up(int number, int multiple) { return (number + multiple - 1) / multiple * multiple; }

}  // namespace

Binned binned(const RawImage& pixels, Mosaic mosaic, Region region, int side, const std::array<int, 4>* ceilings) {
    const int cell = mosaic == Mosaic::mono || std::min(pixels.rows(), pixels.columns()) < 2 ? 1 : 2;
    if (region.shape.size() == 0) region = {0, 0, pixels.shape()};
    Binned result{std::clamp(region.top, 0, pixels.rows() - cell) / cell * cell,
                  std::clamp(region.left, 0, pixels.columns() - cell) / cell * cell};
    const int rows = std::clamp(region.shape.rows, cell, pixels.rows() - result.top);
    const int columns = std::clamp(region.shape.columns, cell, pixels.columns() - result.left);
    const int bin = result.bin = rounded_up(rounded_up(std::max(rows, columns), side) / side, cell);

    // The last row and column of bins may be short.
    const Shape shape{rounded_up(rows, bin) / bin, rounded_up(columns, bin) / bin};
    const int height = std::min(shape.rows * bin, (pixels.rows() - result.top) / cell * cell);
    const int width = std::min(shape.columns * bin, (pixels.columns() - result.left) / cell * cell);
    result.levels = RawImage({rounded_up(height, bin) / bin, rounded_up(width, bin) / bin});
    if (ceilings != nullptr) result.clipped = Array2<std::uint8_t>(result.levels.shape());

    RawImage limits({2, width});
    for (int y = 0; ceilings != nullptr && y < 2; ++y) {
        for (int x = 0; x < width; ++x) limits(y, x) = (*ceilings)[2 * y + (result.left + x) % 2];
    }
    std::vector<std::uint32_t> sums(width);
    std::vector<std::uint8_t> marks(width);
    for (int row = 0; row < result.levels.rows(); ++row) {
        std::ranges::fill(sums, 0);
        std::ranges::fill(marks, 0);
        const int first = result.top + row * bin;
        const int depth = std::min(bin, height - row * bin);
        for (int y = first; y < first + depth; ++y) {
            add_row(pixels.row(y) + result.left, width, sums.data());
            if (ceilings != nullptr) mark_row(pixels.row(y) + result.left, limits.row(y % 2), width, marks.data());
        }
        for (int column = 0, x = 0; x < width; ++column, x += bin) {
            const int end = std::min(width, x + bin);
            const auto sum = std::accumulate(sums.begin() + x, sums.begin() + end, std::uint64_t{0});
            const auto count = static_cast<std::uint64_t>(depth) * (end - x);
            result.levels(row, column) = (sum + count / 2) / count;
            if (ceilings != nullptr) result.clipped(row, column) = *std::max_element(&marks[x], &marks[end - 1] + 1);
        }
    }
    return result;
}

Quantized quantized(const Image& floats) {
    constexpr std::uint16_t full_scale = 0xFFFF;
    double low = std::numeric_limits<double>::infinity();
    double high = -low;
    for (const double value : floats.values()) {
        if (!std::isfinite(value)) continue;
        low = std::min(low, value);
        high = std::max(high, value);
    }
    Quantized result{RawImage(floats.shape()), low <= high ? low : 0, low < high ? (high - low) / (full_scale - 1) : 0};
    const double scale = low < high ? 1 / result.step : 0;
    std::ranges::transform(floats.values(), result.counts.data(), [&](double value) {
        return std::isfinite(value) ? static_cast<std::uint16_t>((value - low) * scale) : full_scale;
    });
    return result;
}

std::vector<std::uint32_t> histogram_of(const RawImage& pixels, int bits) {
    std::vector<std::uint32_t> counts(1 << histogram_bits);
    const int stride = static_cast<int>(std::sqrt(static_cast<double>(pixels.size()) / pixels_in_histogram)) | 1;
    for (int y = 0; y < pixels.rows(); y += stride) {
        for (int x = 0; x < pixels.columns(); x += stride)
            ++counts[std::min(counts.size() - 1, (std::size_t{pixels(y, x)} << histogram_bits) >> bits)];
    }
    return counts;
}

}  // namespace lightbench::daemon::console

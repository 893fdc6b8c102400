#include "calibration/exposure.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>
#include <opencv2/imgproc.hpp>

#include "calibration/reduction/pixels.hpp"
#include "calibration/reduction/simd.hpp"

namespace lightbench::calibration {
namespace {

constexpr int lanes = 64;  // Even, so that each lane stays on one colour.
constexpr double lowest_ceiling = 0.25;

/// Calls `visit(lane, value)` for each pixel of a row, in a way that compiles to vector instructions.
template <class Visit>
[[gnu::always_inline]] inline void by_lane(const std::uint16_t* row, int columns, Visit visit) {
    int x = 0;
    for (; x + lanes <= columns; x += lanes) {
#pragma GCC unroll 1
        for (int lane = 0; lane < lanes; ++lane) visit(lane, row[x + lane]);
    }
    for (int lane = 0; x + lane < columns; ++lane) visit(lane, row[x + lane]);
}

/// The sum of every second row from `first`, and the peaks of its even and odd columns.
LIGHTBENCH_VECTORISED std::uint64_t sum_and_peaks(const RawImage& pixels, int first, int* peaks) {
    std::array<std::uint16_t, lanes> highest{};
    std::uint64_t total = 0;
    for (int y = first; y < pixels.rows(); y += 2) {
        std::array<std::uint32_t, lanes> sums{};
        by_lane(pixels.row(y), pixels.columns(), [&](int lane, std::uint16_t value) {
            sums[lane] += value;
            highest[lane] = std::max(highest[lane], value);
        });
        total = std::accumulate(sums.begin(), sums.end(), total);
    }
    for (int lane = 0; lane < lanes; ++lane) peaks[lane % 2] = std::max<int>(peaks[lane % 2], highest[lane]);
    return total;
}

/// In those same rows, how many pixels reach each of two levels.
LIGHTBENCH_VECTORISED void count_reaching(const RawImage& pixels, int first, const int* high, const int* low,
                                          std::size_t* at_high, std::size_t* at_low) {
    std::array<std::uint16_t, lanes> highs;
    std::array<std::uint16_t, lanes> lows;
    for (int lane = 0; lane < lanes; ++lane) {
        highs[lane] = high[lane % 2];
        lows[lane] = low[lane % 2];
    }
    const int rows_per_batch = std::max(1, 65535 / (pixels.columns() / lanes + 1));
    for (int y = first; y < pixels.rows();) {
        std::array<std::uint16_t, lanes> high_counts{};
        std::array<std::uint16_t, lanes> low_counts{};
        for (int done = 0; done < rows_per_batch && y < pixels.rows(); ++done, y += 2) {
            by_lane(pixels.row(y), pixels.columns(), [&](int lane, std::uint16_t value) {
                high_counts[lane] += value >= highs[lane];
                low_counts[lane] += value >= lows[lane];
            });
        }
        for (int lane = 0; lane < lanes; ++lane) {
            at_high[lane % 2] += high_counts[lane];
            at_low[lane % 2] += low_counts[lane];
        }
    }
}

/// How many pixels have each value, with lone bright ones held down to a few times their neighbours' light.
std::vector<std::size_t> histogram_without_hot_pixels(const RawImage& pixels) {
    cv::Mat_<std::uint8_t> around(5, 5, std::uint8_t{1});
    around(2, 2) = 0;
    RawImage neighbours(pixels.shape());
    cv::dilate(mat_of(pixels), mat_of(neighbours), around);
    std::vector<std::size_t> counts(1 << 16);
    for (std::size_t i = 0; i < pixels.size(); ++i) ++counts[std::min<int>(pixels.data()[i], 2 * neighbours.data()[i])];
    return counts;
}

}  // namespace

FrameLevels levels_of(const RawImage& pixels, const SensorFormat& format) {
    const int full_scale = (1 << format.bits) - 1;
    FrameLevels levels;
    levels.ceilings.fill(full_scale);
    if (pixels.empty()) return levels;
    for (int row = 0; row < 2; ++row) {
        std::array<int, 2> peaks{};
        levels.mean += static_cast<double>(sum_and_peaks(pixels, row, peaks.data()));
        const int peak = std::ranges::max(peaks);
        levels.peak = std::max<double>(levels.peak, peak);
        if (peak < lowest_ceiling * full_scale) continue;
        // Light thins out towards its peak. Where more pixels lie at the peak than just below it, the sensor clips
        // there.
        const auto just_below = [](int level) { return std::max(0, level - std::max(2, level / 200)); };
        const std::array near_peaks{just_below(peaks[0]), just_below(peaks[1])};
        std::array<std::size_t, 2> at{};
        std::array<std::size_t, 2> near{};
        count_reaching(pixels, row, peaks.data(), near_peaks.data(), at.data(), near.data());
        for (int column = 0; column < 2; ++column) {
            const bool piled_up =
                peaks[column] >= lowest_ceiling * full_scale && at[column] >= 8 && 3 * at[column] > 2 * near[column];
            if (!piled_up && peaks[column] < full_scale) continue;
            levels.ceilings[2 * row + column] = peaks[column];
            levels.clipped += static_cast<double>(at[column]);
        }
    }
    levels.mean /= static_cast<double>(pixels.size());
    levels.clipped /= static_cast<double>(pixels.size());
    return levels;
}

FrameLevels levels_of(const Pixels& pixels, const SensorFormat& format) {
    const Image* floats = pixels.floats();
    if (floats == nullptr) return levels_of(*pixels, format);
    double sum = 0;
    double count = 0;
    float peak = -std::numeric_limits<float>::infinity();
    for (const float value : floats->values()) {
        if (!std::isfinite(value)) continue;
        sum += value;
        ++count;
        peak = std::max(peak, value);
    }
    return {sum / count, count > 0 ? peak : NAN, 1 - count / static_cast<double>(floats->size())};
}

std::optional<Duration> better_exposure(const Frame& frame, const SensorFormat& format) {
    constexpr double aim = 0.55;
    const double full_scale = (1 << format.bits) - 1;
    const auto pixels = static_cast<double>(frame.pixels->size());
    const std::vector<std::size_t> counts = histogram_without_hot_pixels(*frame.pixels);
    const auto level_with_above = [&](double allowed) {
        std::size_t level = counts.size() - 1;
        for (double above = 0; level > 0 && (above += static_cast<double>(counts[level])) <= allowed;) --level;
        return static_cast<double>(level);
    };
    const double peak = level_with_above(std::min(pixels * 3e-5, 20.0));
    const int ceiling = std::ranges::min(levels_of(*frame.pixels, format).ceilings);
    if (peak >= ceiling) {
        // The more of the frame clips, the further over it is likely to be.
        const double factor = level_with_above(pixels * 0.05) >= ceiling    ? 20
                              : level_with_above(pixels * 0.003) >= ceiling ? 5
                                                                            : 2;
        return frame.exposure / factor;
    }
    if (peak >= lowest_ceiling * full_scale && peak <= 0.92 * full_scale) return std::nullopt;
    const double black = std::min(level_with_above(pixels * 0.99), full_scale / 12);
    return frame.exposure * std::min(100.0, (aim * full_scale - black) / std::max(peak - black, 1.0));
}

}  // namespace lightbench::calibration

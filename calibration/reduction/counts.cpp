#include "calibration/reduction/counts.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <opencv2/core.hpp>

#include "calibration/exposure.hpp"
#include "calibration/reduction/pixels.hpp"
#include "calibration/reduction/simd.hpp"
#include "common/error.hpp"
#include "common/quantile.hpp"

namespace lightbench::calibration {

/// These add to `sums` or, if it is `fresh`, replace what it has.
LIGHTBENCH_VECTORISED void add_scaled(const std::uint16_t* values, int count, float weight, bool fresh, float* sums) {
    for (int x = 0; x < count; ++x) sums[x] = (fresh ? 0 : sums[x]) + weight * static_cast<float>(values[x]);
}

LIGHTBENCH_VECTORISED void add_scaled(const float* values, int count, float weight, bool fresh, float* sums) {
    int missing = 0;
    for (int x = 0; x < count; ++x) missing += std::isfinite(values[x]) ? 0 : 1;
    if (missing == 0) {
        for (int x = 0; x < count; ++x) sums[x] = (fresh ? 0 : sums[x]) + weight * values[x];
        return;
    }
    const float* first = std::find_if(values, values + count, [](float value) { return std::isfinite(value); });
    float last = missing < count ? *first : 0;
    for (int x = 0; x < count; ++x) {
        if (std::isfinite(values[x])) last = values[x];
        sums[x] = (fresh ? 0 : sums[x]) + weight * last;
    }
}

/// Adds `weight` times each `stride`-th value.
LIGHTBENCH_VECTORISED void add_strided(const float* values, int count, int stride, float weight,
                                       float* __restrict sums) {
    // The usual strides are spelt out, since only a constant one compiles to vector instructions.
    if (stride == 2) {
        for (int x = 0; x < count; ++x) sums[x] += weight * values[2 * x];
    } else if (stride == 4) {
        for (int x = 0; x < count; ++x) sums[x] += weight * values[4 * x];
    } else {
        for (int x = 0; x < count; ++x) sums[x] += weight * values[x * stride];
    }
}

/// Returns how many pixels of the middle one of five `rows` are hot. If any is, `excess` has theirs, and 0 for others.
LIGHTBENCH_VECTORISED int find_hot(const std::array<const float*, 5>& rows, int count, int step, float least,
                                   float floor, float* __restrict excess) {
    const auto [far_up, up, row, down, far_down] = rows;
    // Light spreads along both axes, so a pair of hot pixels, or a hot column, does not pass for light.
    const auto around = [&](int x, int away, const float* above, const float* below) {
        return std::min(std::max(row[x - away], row[x + away]), std::max(above[x], below[x]));
    };
    int suspects = 0;
    for (int x = 0; x < count; ++x) suspects += row[x] - around(x, step, up, down) > least ? 1 : 0;
    if (suspects == 0) return 0;
    int found = 0;
    for (int x = 0; x < count; ++x) {
        const float near = around(x, step, up, down);
        const float far = around(x, 2 * step, far_up, far_down);
        // The neighbours of a small spot's peak stand above theirs in turn, and bright parts have more noise.
        const float allowed = least + 8 * std::max(near - far, 0.0F) + 0.25F * std::max(near - floor, 0.0F);
        const bool is_hot = row[x] - near > allowed;
        excess[x] = is_hot ? row[x] - near : 0;
        found += is_hot ? 1 : 0;
    }
    return found;
}

namespace {

/// These mark the pixels of `area` that clip or have no value. They are empty if there are none.
cv::Mat clips_in(const RawImage& pixels, const cv::Rect& area, const SensorFormat& format) {
    RawImage part({area.height, area.width});
    mat_of(pixels)(area).copyTo(mat_of(part));
    const FrameLevels levels = levels_of(part, format);
    if (levels.clipped == 0) return {};
    cv::Mat_<std::uint16_t> ceilings(2, area.width);
    for (int y = 0; y < 2; ++y) {
        for (int x = 0; x < area.width; ++x) ceilings(y, x) = levels.ceilings.at(2 * y + x % 2);
    }
    cv::Mat marks(area.size(), CV_8U);
    for (int y = 0; y < area.height; ++y)
        cv::compare(mat_of(part).row(y), ceilings.row(y % 2), marks.row(y), cv::CMP_GE);
    return marks;
}

cv::Mat clips_in(const Image& pixels, const cv::Rect& area, const SensorFormat& /*format*/) {
    const cv::Mat part = mat_of(pixels)(area);
    return cv::checkRange(part) ? cv::Mat() : ~(cv::abs(part) <= std::numeric_limits<float>::max());
}

/// The edge itself is not repeated, so the colours of a mosaic go on in turn.
int mirrored(int place, int first, int count) {
    return first + cv::borderInterpolate(place - first, count, cv::BORDER_REFLECT_101);
}

}  // namespace

Counts::Counts(std::span<const Frame> frames, std::span<const Frame> dark, const SensorFormat& format,
               const Window& window)
    : frames_(frames), dark_(dark), format_(format), window_(window), step_(format.mosaic == Mosaic::mono ? 1 : 2) {
    const auto fits = [&](const Frame& frame) { return frame.pixels.shape() == format.shape; };
    if (frames.empty() || !std::ranges::all_of(frames, fits) || !std::ranges::all_of(dark, fits))
        throw Error(Cause::internal, "the frames do not have the camera's size");
}

std::span<const Counts::HotPixel> Counts::hot_pixels_in(int y) const {
    const auto [first, end] = std::equal_range(hot_.begin(), hot_.end(), HotPixel{.y = y},
                                               [](const HotPixel& a, const HotPixel& b) { return a.y < b.y; });
    return {first, end};
}

void Counts::read_row(int y, int left, std::span<float> row) const { add_row(y, left, 1, true, row); }

void Counts::add_row(int y, int left, float weight, bool fresh, std::span<float> sums) const {
    y = mirrored(y, window_.top, window_.shape.rows);
    const auto add_part = [&](int first, int count, float* into) {
        bool is_first = fresh;
        for (const auto& [frames, sign] : {std::pair(frames_, 1.0F), {dark_, -1.0F}}) {
            for (const Frame& frame : frames) {
                const float share = sign * weight / static_cast<float>(frames.size());
                frame.pixels.visit(
                    [&](const auto& pixels) { add_scaled(pixels.row(y) + first, count, share, is_first, into); });
                is_first = false;
            }
        }
        for (const HotPixel& hot : hot_pixels_in(y)) {
            if (hot.x >= first && hot.x < first + count) into[hot.x - first] -= weight * hot.excess;
        }
    };
    const int end = left + static_cast<int>(sums.size());
    const int inner_end = std::min(end, window_.left + window_.shape.columns);
    for (int x = left; x < end;) {
        const int count = x >= window_.left && x < inner_end ? inner_end - x : 1;
        add_part(mirrored(x, window_.left, window_.shape.columns), count, &sums[x - left]);
        x += count;
    }
}

Image Counts::grey(const Window& part, int bin) const {
    const int margin = step_ - 1;
    const std::vector<float> blur = has_mosaic() ? std::vector{0.25F, 0.5F, 0.25F} : std::vector{1.0F};
    std::vector<float> weights(bin + 2 * margin);
    for (int place = 0; place < bin; ++place) {
        for (int tap = 0; tap < std::ssize(blur); ++tap) weights[place + tap] += blur[tap] / static_cast<float>(bin);
    }
    Image image({part.shape.rows / bin, part.shape.columns / bin});
    const int columns = image.columns();
    std::vector<float> line(columns * bin + 2 * margin);
    for (int y = 0; y < image.rows(); ++y) {
        for (int tap = 0; tap < std::ssize(weights); ++tap)
            add_row(part.top + y * bin + tap - margin, part.left - margin, weights[tap], tap == 0, line);
        for (int tap = 0; tap < std::ssize(weights); ++tap)
            add_strided(&line[tap], columns, bin, weights[tap], image.row(y));
    }
    return image;
}

Counts::Sample Counts::sample(const Window& part) const {
    constexpr int most_across = 16;
    const int length = std::min(part.shape.columns, 64);
    const int across = std::min(most_across, part.shape.columns / length);
    std::vector<double> variances;
    std::vector<double> levels;
    std::vector<float> changes(length);
    for (int y = 0; y < part.shape.rows; y += std::max(1, part.shape.rows / most_across) | 1) {
        for (int piece = 0; piece < across; ++piece) {
            const int left = part.left + piece * part.shape.columns / across;
            read_row(part.top + y, left, changes);
            levels.push_back(changes.front());
            // Differences along both axes leave the noise, and little of a spot.
            add_row(part.top + y + step_, left, -1, false, changes);
            double squares = 0;
            for (int x = step_; x < length; ++x) squares += std::pow(changes[x] - changes[x - step_], 2);
            variances.push_back(squares / (4 * std::max(1, length - step_)));
        }
    }
    const double floor = quantile_of(levels, 0.1);
    const double rounding = format_.floats ? std::abs(floor) * 4 * std::numeric_limits<float>::epsilon()
                                           : std::sqrt(1.0 / 12 / static_cast<double>(frames_.size()));
    return {std::max(std::sqrt(quantile_of(variances, 0.5)), rounding), floor};
}

double Counts::noise(const Window& part) const { return sample(part).noise; }

void Counts::remove_hot_pixels() {
    const auto [noise, floor] = sample(window_);
    const int reach = 2 * step_;
    const int columns = window_.shape.columns;
    Image recent({2 * reach + 1, columns + 2 * reach});
    const auto row = [&](int y) { return recent.row((y + reach) % recent.rows()); };
    std::vector<float> excess(columns);
    std::vector<HotPixel> found;
    for (int y = -2 * reach; y < window_.shape.rows; ++y) {
        read_row(window_.top + y + reach, window_.left - reach, std::span(row(y + reach), recent.columns()));
        if (y < 0) continue;
        std::array<const float*, 5> rows{};
        for (int index = 0; index < 5; ++index) rows.at(index) = row(y + (index - 2) * step_) + reach;
        int left =
            find_hot(rows, columns, step_, static_cast<float>(6 * noise), static_cast<float>(floor), excess.data());
        for (int x = 0; left > 0; ++x) {
            if (excess[x] == 0) continue;
            found.push_back({window_.top + y, window_.left + x, excess[x]});
            --left;
        }
    }
    hot_ = std::move(found);
}

int Counts::count_clipped(const Window& part, const std::function<bool(int y, int x)>& inside) const {
    const cv::Rect area = rectangle(part);
    const auto clips_in_any = [&](std::span<const Frame> frames) {
        cv::Mat_<std::uint8_t> any;
        for (const Frame& frame : frames) {
            const cv::Mat clips =
                frame.pixels.visit([&](const auto& pixels) { return clips_in(pixels, area, format_); });
            if (!clips.empty()) any = any.empty() ? clips : cv::Mat(any | clips);
        }
        return any;
    };
    cv::Mat_<std::uint8_t> marks = clips_in_any(frames_);
    if (marks.empty()) return 0;
    if (const cv::Mat in_the_dark = clips_in_any(dark_); !in_the_dark.empty()) marks.setTo(0, in_the_dark);
    for (const HotPixel& hot : hot_) {
        if (area.contains({hot.x, hot.y})) marks(hot.y - area.y, hot.x - area.x) = 0;
    }
    std::vector<cv::Point> marked;
    cv::findNonZero(marks, marked);
    return static_cast<int>(
        std::ranges::count_if(marked, [&](cv::Point at) { return inside(area.y + at.y, area.x + at.x); }));
}

}  // namespace lightbench::calibration

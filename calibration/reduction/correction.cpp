#include "calibration/reduction/correction.hpp"

#include <fmt/format.h>

#include <opencv2/imgproc.hpp>

#include "calibration/exposure.hpp"
#include "calibration/reduction/pixels.hpp"
#include "common/error.hpp"

namespace lightbench::calibration {
namespace {

constexpr std::uint8_t clipped_mark = 1;
constexpr std::uint8_t defect_mark = 2;
constexpr double most_clipped = 0.001;

/// The mean of the frames within `window`, and of their exposures.
std::pair<cv::Mat, Duration> average(std::span<const Frame> frames, Shape shape, const Window& window) {
    cv::Mat sum = cv::Mat::zeros(rectangle(window).size(), CV_32F);
    Duration exposure;
    for (const Frame& frame : frames) {
        if (frame.pixels->shape() != shape) {
            throw Error(Cause::calibration,
                        fmt::format("a frame has {} x {} pixels, but the sensor was calibrated with {} x {}",
                                    frame.pixels->rows(), frame.pixels->columns(), shape.rows, shape.columns),
                        "Calibrate it with this region");
        }
        cv::accumulate(mat_of(*frame.pixels)(rectangle(window)), sum);
        exposure += frame.exposure;
    }
    const auto count = static_cast<double>(frames.size());
    return {sum / count, exposure / count};
}

void mark_defects(const Record* record, const Window& window, Array2<std::uint8_t>& marks) {
    if (record == nullptr || !record->arrays.contains("defects")) return;
    const Image& defects = record->arrays.at("defects");
    for (int index = 0; index < defects.rows(); ++index) {
        const cv::Point pixel(static_cast<int>(defects(index, 0)), static_cast<int>(defects(index, 1)));
        if (rectangle(window).contains(pixel)) marks(pixel.y - window.top, pixel.x - window.left) = defect_mark;
    }
}

/// The mean of the nearest sound pixels of the same colour, which lie `step` away.
float from_neighbours(const Corrected& image, int y, int x, int step) {
    const cv::Rect inside(0, 0, image.rates.columns(), image.rates.rows());
    float sum = 0;
    float count = 0;
    for (const cv::Point other : {cv::Point(x - step, y), {x + step, y}, {x, y - step}, {x, y + step}}) {
        if (!inside.contains(other) || image.unusable(other.y, other.x) == defect_mark) continue;
        sum += image.rates(other.y, other.x);
        ++count;
    }
    return sum / std::max(count, 1.0F);
}

}  // namespace

Corrector::Corrector(const SensorFormat& format, const Records& records) : format_(format) {
    if (require(records, {"dark", ""}).arrays.at("level").shape() != format.shape) {
        throw Error(Cause::calibration, "the dark calibration is of another sensor region",
                    "Run 'lightbench calibrate dark'");
    }
    dark_ = records.at({"dark", ""});
    if (records.contains({"flat", ""})) flat_ = records.at({"flat", ""});
    if (const Record* gain = find(records, {"gain", ""})) saturation_ = gain->values.at("saturation");
}

Corrected Corrector::correct(std::span<const Frame> frames, std::span<const Frame> dark, const Window& window) const {
    if (frames.empty()) throw Error(Cause::internal, "there is no frame to reduce");
    const auto part = [&](const Record& record, const char* name) {
        return mat_of(record.arrays.at(name))(rectangle(window));
    };
    auto [counts, exposure] = average(frames, format_.shape, window);
    if (!(exposure > Duration())) throw Error(Cause::bad_input, "a frame has no exposure time", "Give its exposure");
    const auto [level, level_exposure] =
        dark.empty() ? std::pair<cv::Mat, Duration>(part(*dark_, "level"), {}) : average(dark, format_.shape, window);
    counts -= level;
    cv::scaleAdd(part(*dark_, "current"), (level_exposure - exposure).si(), counts, counts);
    if (flat_) cv::multiply(counts, part(*flat_, "gain"), counts);

    const auto& known = dark_->values;
    const double drift = std::max(known.at("read_noise") / 6, 0.1) +
                         (std::abs(known.at("current")) / 5 + 4 * known.at("current_error")) * exposure.si();
    Corrected result{Image(window.shape), Array2<std::uint8_t>(window.shape), 0, exposure, drift / exposure.si()};
    counts.convertTo(mat_of(result.rates), CV_32F, 1 / exposure.si());
    for (const Frame& frame : frames) {
        std::array ceilings = levels_of(*frame.pixels, format_).ceilings;
        for (int& ceiling : ceilings) ceiling = std::min(ceiling, static_cast<int>(saturation_));
        for (int y = 0; y < window.shape.rows; ++y) {
            const std::uint16_t* raw = frame.pixels->row(window.top + y) + window.left;
            std::uint8_t* marks = result.unusable.row(y);
            for (int x = 0; x < window.shape.columns; ++x) {
                if (raw[x] >= ceilings[2 * (y & 1) + (x & 1)]) marks[x] = clipped_mark;
            }
        }
    }
    mark_defects(dark_.get(), window, result.unusable);
    mark_defects(flat_.get(), window, result.unusable);
    std::vector<cv::Point> marked;
    cv::findNonZero(mat_of(result.unusable), marked);
    for (const auto [x, y] : marked) {
        if (result.unusable(y, x) == clipped_mark) {
            ++result.clipped;
        } else {
            result.rates(y, x) = from_neighbours(result, y, x, format_.mosaic == Mosaic::mono ? 1 : 2);
        }
    }
    result.clipped /= static_cast<double>(window.shape.size());
    return result;
}

void refuse_clipping(const Corrected& corrected) {
    if (corrected.clipped <= most_clipped) return;
    throw Error(Cause::out_of_range, fmt::format("{:.3g} % of the pixels clip", 100 * corrected.clipped),
                "Shorten the exposure, or lower the power");
}

}  // namespace lightbench::calibration

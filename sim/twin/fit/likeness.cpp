#include "sim/twin/fit/likeness.hpp"

#include <algorithm>
#include <cmath>

#include "common/metrics.hpp"

namespace lightbench::twin {
namespace {

/// Each pixel of a mosaic on one scale, so that the mosaic itself does not count as agreement. Weak pixels weigh
/// little.
Image evened(const Image& image, const Capture& capture) {
    const auto response = [&](std::size_t index) {
        return capture.response.empty() ? 1 : capture.response.data()[index];
    };
    double light = 0;
    double weight = 0;
    for (std::size_t index = 0; index < image.size(); ++index) {
        light += response(index) > 0 ? image.data()[index] : 0;
        weight += response(index);
    }
    Image result(image.shape());
    for (std::size_t index = 0; index < image.size(); ++index) {
        if (response(index) > 0)
            result.data()[index] = image.data()[index] - static_cast<float>(response(index) * light / weight);
    }
    return result;
}

/// Each row is shared between the two nearest bins. Bins with sharp edges would let speckle through.
Image rows_binned_and_transposed(const Image& image, int binning) {
    const int bins = binned_shape(image.shape(), binning).rows;
    Image result({image.columns(), bins});
    for (int y = 0; y < image.rows(); ++y) {
        const float position = std::max(0.0F, (static_cast<float>(y) + 0.5F) / static_cast<float>(binning) - 0.5F);
        const int first = static_cast<int>(position);
        const int second = std::min(first + 1, bins - 1);
        const float share = position - static_cast<float>(first);
        for (int x = 0; x < image.columns(); ++x) {
            result(x, first) += (1 - share) * image(y, x);
            result(x, second) += share * image(y, x);
        }
    }
    return result;
}

}  // namespace

Image as_sensed(Image light, const Capture& capture) {
    for (std::size_t index = 0; index < capture.response.size(); ++index)
        light.data()[index] *= capture.response.data()[index];
    return light;
}

Shape binned_shape(Shape shape, int binning) {
    return {(shape.rows + binning - 1) / binning, (shape.columns + binning - 1) / binning};
}

std::vector<float> features_of(const Image& image, const Capture& capture, int binning) {
    Image binned = image;
    const float faint = capture.response.empty() ? 0 : std::ranges::max(capture.response.values()) / 50;
    for (std::size_t index = 0; index < capture.response.size(); ++index) {
        // A bin counts all colours alike. Left as it is, a mosaic samples the speckle sparsely, and that is the worse
        // noise.
        const float response = std::max(capture.response.data()[index], 0.0F);
        binned.data()[index] *=
            binning > 1 ? response / (response * response + faint * faint) : static_cast<float>(response > 0);
    }
    if (binning > 1) binned = rows_binned_and_transposed(rows_binned_and_transposed(binned, binning), binning);
    std::vector<float> bins(binned.values().begin(), binned.values().end());
    const auto count = static_cast<double>(bins.size());
    // The pedestal stands for read noise, which rules the dark parts.
    constexpr float pedestal = 0.15F;
    const auto scale = static_cast<float>(count / std::max(sum_of(bins), 1e-30));
    for (float& value : bins) value = std::sqrt(std::max(value * scale + pedestal, 0.0F));
    const auto mean = static_cast<float>(sum_of(bins) / count);
    double squares = 1e-30;
    for (float& value : bins) {
        value -= mean;
        squares += value * value;
    }
    for (float& value : bins) value /= static_cast<float>(std::sqrt(squares));
    return bins;
}

double correlation(const Capture& capture, const Image& sensed) {
    return pcc(evened(capture.image, capture).values(), evened(sensed, capture).values()).value_or(0);
}

}  // namespace lightbench::twin

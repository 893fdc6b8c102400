#include "sim/twin/fit/noise.hpp"

#include <algorithm>
#include <cmath>

namespace lightbench::twin {
namespace {

struct Pixel {
    std::size_t index;
    float predicted;
    float residual;
};

/// The usable pixels from the darkest up, with the brightness and the background fitted. Also gives their variance.
std::pair<std::vector<Pixel>, double> compared(const Capture& capture, const Image& sensed) {
    std::vector<Pixel> pixels;
    // Sums of products of the prediction, the response and the capture.
    double pp = 0, pr = 0, rr = 0, pc = 0, rc = 0, cc = 0;
    const auto response = [&](std::size_t index) {
        return capture.response.empty() ? 1 : capture.response.data()[index];
    };
    for (std::size_t index = 0; index < sensed.size(); ++index) {
        const double p = sensed.data()[index];
        const double r = response(index);
        const double c = capture.image.data()[index];
        if (!(r > 0)) continue;
        pixels.push_back({index});
        pp += p * p;
        pr += p * r;
        rr += r * r;
        pc += p * c;
        rc += r * c;
        cc += c * c;
    }
    if (pixels.empty()) return {};
    const double spread = pp * rr - pr * pr;
    const double brightness = spread > 1e-12 * pp * rr ? (pc * rr - rc * pr) / spread : 0;
    const double background = (rc - brightness * pr) / rr;
    for (Pixel& pixel : pixels) {
        pixel.predicted =
            static_cast<float>(brightness * sensed.data()[pixel.index] + background * response(pixel.index));
        pixel.residual = capture.image.data()[pixel.index] - pixel.predicted;
    }
    std::ranges::sort(pixels, {}, &Pixel::predicted);
    return {std::move(pixels), cc - rc * rc / rr};
}

/// The residual's variance over the `light` of each pixel, in the quieter parts of the frame.
template <class Light>
double quiet_variance(std::span<Pixel> pixels, Shape shape, Light light) {
    constexpr int side = 4;
    const auto tile_of = [&](const Pixel& pixel) {
        return pixel.index / shape.columns * side / shape.rows * side +
               pixel.index % shape.columns * side / shape.columns;
    };
    std::ranges::stable_sort(pixels, {}, tile_of);
    const std::size_t parts = std::clamp<std::size_t>(pixels.size() / 200, 1, 16);
    std::vector<double> variances(parts);
    for (std::size_t place = 0; place < pixels.size(); ++place)
        variances[place * parts / pixels.size()] += std::pow(pixels[place].residual, 2) / light(pixels[place]);
    std::ranges::sort(variances);
    const double each = static_cast<double>(pixels.size()) / static_cast<double>(parts);
    // The lower quartile of so many estimates of one variance lies this far below it.
    return variances[parts / 4] / each / (parts > 1 ? 1 - 0.674 * std::sqrt(2 / each) : 1);
}

}  // namespace

double neighbour_correlation(std::span<const float> values, Shape shape) {
    double products = 0;
    double squares = 1e-300;
    for (std::size_t index = shape.columns; index < values.size(); ++index) {
        const double value = values[index];
        products += value * (values[index - 1] + values[index - shape.columns]) / 2;
        squares += value * value;
    }
    return products / squares;
}

CaptureScore scored(double pcc, Residual residual) {
    // A capture that is mostly noise could be made to agree with anything.
    constexpr double most_noise = 0.6;
    return {.pcc = pcc,
            .pcc_without_noise = std::min(1.0, pcc / std::sqrt(1 - std::min(residual.noise_share, most_noise))),
            .residual = std::move(residual.in_noise)};
}

Residual residual_of(const Capture& capture, const Image& sensed, double speckle_correlation) {
    auto [pixels, variance] = compared(capture, sensed);
    Residual result{Image(sensed.shape())};
    if (pixels.empty()) return result;
    // Below this the twin's own arithmetic is the noise.
    const double least = 1e-8 * variance / static_cast<double>(pixels.size()) + 1e-30;
    const std::size_t classes = std::clamp<std::size_t>(pixels.size() / 400, 1, 24);
    double least_per_count = HUGE_VAL;
    double noise = 0;
    double squares = 0;
    for (std::size_t level = 0; level < classes; ++level) {
        const std::size_t first = pixels.size() * level / classes;
        const std::span alike = std::span(pixels).subspan(first, pixels.size() * (level + 1) / classes - first);
        const double middle = alike[alike.size() / 2].predicted;
        // Below zero there is read noise alone.
        const auto light = [&](const Pixel& pixel) {
            return middle > 0 ? std::max<double>(pixel.predicted, middle / 2) : 1;
        };
        double per_count = quiet_variance(alike, sensed.shape(), light);
        // The estimates scatter, and the least of many is too low.
        if (middle > 0) per_count = std::min(per_count, 1.1 * least_per_count);
        if (middle > 0) least_per_count = std::min(least_per_count, per_count);
        for (const Pixel& pixel : alike) {
            const double own = std::max(least, per_count * light(pixel));
            result.in_noise.data()[pixel.index] = static_cast<float>(pixel.residual / std::sqrt(own));
            noise += own;
            squares += std::pow(pixel.residual, 2) / own;
        }
    }
    // Stray speckle that is spread evenly looks like shot noise, but unlike noise it is alike in neighbouring pixels.
    const double mean_square = squares / static_cast<double>(pixels.size());
    const double not_white =
        neighbour_correlation(result.in_noise.values(), sensed.shape()) / std::max(speckle_correlation, 0.15);
    const double white = std::clamp(mean_square * (1 - not_white), 0.25, 1.0);
    for (float& value : result.in_noise.values()) value /= static_cast<float>(std::sqrt(white));
    result.over_noise = std::max(1.0, std::sqrt(mean_square / white));
    result.noise_share = variance > 0 ? std::min(white * noise / variance, 1.0) : 1;
    return result;
}

}  // namespace lightbench::twin

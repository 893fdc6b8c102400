#include "common/metrics.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "common/error.hpp"

namespace lightbench {
namespace {

struct Products {
    double image = 0;
    double target = 0;
    double both = 0;

    bool defined() const { return image > 0 && target > 0 && std::isfinite(image * target); }
};

Products products_about(std::span<const float> image, double image_origin, std::span<const float> target,
                        double target_origin) {
    if (image.size() != target.size()) throw Error(Cause::internal, "images of different sizes were compared");
    Products sums;
    for (std::size_t i = 0; i < image.size(); ++i) {
        const double a = image[i] - image_origin;
        const double b = target[i] - target_origin;
        sums.image += a * a;
        sums.target += b * b;
        sums.both += a * b;
    }
    return sums;
}

}  // namespace

double sum_of(std::span<const float> values) {
    return std::reduce(values.begin(), values.end(), 0.0, std::plus<double>());
}

std::optional<double> pcc(std::span<const float> image, std::span<const float> target) {
    const auto count = static_cast<double>(image.size());
    const Products sums = products_about(image, sum_of(image) / count, target, sum_of(target) / count);
    if (!sums.defined()) return std::nullopt;
    return std::clamp(sums.both / std::sqrt(sums.image * sums.target), -1.0, 1.0);
}

std::optional<double> nmse(std::span<const float> image, std::span<const float> target) {
    const Products sums = products_about(image, 0, target, 0);
    if (!sums.defined()) return std::nullopt;
    // A negative scale would let a photographic negative pass for a match.
    const double overlap = std::max(sums.both, 0.0);
    return std::max(0.0, 1 - overlap * overlap / (sums.image * sums.target));
}

std::optional<double> psnr(std::span<const float> image, std::span<const float> target) {
    const auto error = nmse(image, target);
    if (!error || *error == 0) return std::nullopt;
    const double peak = std::ranges::max(target);
    if (peak <= 0) return std::nullopt;
    const double mean_square = products_about(image, 0, target, 0).target / static_cast<double>(target.size());
    return 10 * std::log10(peak * peak / (*error * mean_square));
}

}  // namespace lightbench

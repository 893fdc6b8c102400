#pragma once

#include <optional>
#include <span>

namespace lightbench {

// Each takes two images of one size, and gives no value where the metric is undefined.

/// Pearson's correlation coefficient. Undefined if either image is uniform.
std::optional<double> pcc(std::span<const float> image, std::span<const float> target);

/// The squared error of `image`, once scaled to fit `target` best, over the squared sum of `target`: 0 is a perfect
/// match and 1 is none. Undefined if either image is black.
std::optional<double> nmse(std::span<const float> image, std::span<const float> target);

/// The peak of `target` over the root mean square of that same error, in decibels. Also undefined with no error.
std::optional<double> psnr(std::span<const float> image, std::span<const float> target);

double sum_of(std::span<const float> values);

}  // namespace lightbench

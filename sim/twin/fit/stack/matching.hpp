#pragma once

#include <Eigen/Core>

#include "sim/twin/fit/noise.hpp"

namespace lightbench::twin {

/// The twin's light, scaled and raised to lie as near to a capture as it can.
struct Match {
    double brightness = 0;  ///< Not above zero where the light is nothing like the capture.
    double background = 0;
    Eigen::VectorXd step;      ///< How far to go along each column of the Jacobian that was given.
    Eigen::ArrayXf predicted;  ///< On the scale of `Target::levels`, and no brighter than a clipped pixel.
    Eigen::ArrayXf residual;   ///< The capture less the twin, as square roots.
    Eigen::ArrayXf gain;       ///< The derivative of the twin's roots with respect to its scaled light.
    double cost = 0;

    /// The derivative of the cost with respect to the light.
    Image gradient(Shape shape) const;
};

/// A capture as the fit of a stack compares it: as square roots, which give shot noise one size everywhere.
class Target {
public:
    explicit Target(const Capture& capture);

    /// The brightness and the background are free. So is a step along each column of `jacobian`, held back by
    /// `damping`.
    Match match(const Image& light, std::span<const Image> jacobian = {}, double damping = 0) const;
    Match match_with(const Image& light, double brightness, double background) const;

    /// The capture, on the scale of a match's background, and evened where the sensor has a mosaic.
    Image levels() const;
    /// The level of no counts, and a level that few pixels lie under.
    double zero_level() const { return zero_level_; }
    double dark_level() const { return dark_level_; }

    /// What a match leaves, beside the capture's noise.
    Residual residual(const Match& match) const;
    /// Half of the 95 % interval of the step along the last column of `jacobian`.
    double margin(const Image& light, std::span<const Image> jacobian) const;
    /// How much of the light's finest detail is in the capture: near 1 for the right light, and near 0 for another.
    double detail_found(const Image& light) const;

private:
    Eigen::MatrixXf columns_of(const Image& light, std::span<const Image> jacobian) const;
    void compare(const Eigen::ArrayXf& predicted, Match& match) const;

    Shape shape_;
    Eigen::ArrayXf response_;
    Eigen::ArrayXf levels_;  ///< Above the darkest pixels, with a mean of one.
    Eigen::ArrayXf roots_;
    float clipped_level_ = HUGE_VALF;
    double zero_level_ = 0;
    double dark_level_ = 0;
};

}  // namespace lightbench::twin

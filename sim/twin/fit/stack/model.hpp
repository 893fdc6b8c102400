#pragma once

#include <Eigen/Core>

#include "sim/twin/fit/fit.hpp"
#include "sim/twin/optics/solver.hpp"

namespace lightbench::twin {

/// How far a capture's sensor is from where it was said to be, in metres: along x, along y, and along the beam.
using Pose = Eigen::Vector3d;
constexpr int along_beam = 2;

/// The term of this kind in this mounting, if the design has it.
std::optional<ErrorTerm> sensor_term(const Design& design, Mounting mounting, ErrorTerm::Kind kind);

/// The light on one sensor, over its band.
class PlaneOptics {
public:
    using Traces = std::vector<Propagator::Trace>;

    void add_line(Propagator propagator, double weight) { lines_.emplace_back(std::move(propagator), weight); }

    Image forward(const Field& input, Traces* traces = nullptr) const;
    /// The derivative with respect to the input, from that with respect to the image, as `Propagator` has them.
    Field backward(const Traces& traces, const Image& image_gradient);

private:
    std::vector<std::pair<Propagator, double>> lines_;
};

/// The twin of a focal stack, on grids that stay fixed while it is fitted. It is cheap to copy.
struct StackModel {
    Design design;
    std::span<const Capture> captures;
    Solver* solver = nullptr;
    Errors errors;       ///< Those that the captures have in common.
    double density = 0;  ///< The most samples per metre.
    int margin = 0;      ///< Pixels on each side of the input, for light that goes on beyond it.
    int lines = 1;       ///< The wavelengths that stand for a band.

    /// The capture's own distance, or else the design's.
    Length given_distance(std::size_t index) const;
    Design system(std::size_t index, const Pose& pose) const;
    /// On the grids for the pose `near`, so that a change of grid is not taken for a change of image.
    PlaneOptics optics(std::size_t index, const Pose& pose, const Pose& near) const;
    std::shared_ptr<const Layout> layout(std::size_t index, const Pose& pose) const;

    /// `input` has the margin.
    Image light(std::size_t index, const Pose& pose, const Field& input) const;
    /// The derivatives of that `light` with respect to the first `count` parts of the pose.
    std::vector<Image> jacobian(std::size_t index, const Pose& pose, const Field& input, const Image& light,
                                int count) const;
    /// The distance over which the finest fringes that the grids carry go through a cycle.
    double depth(std::size_t index) const;
    /// The margin that holds the light which can reach the sensors from beyond the input.
    int useful_margin() const;

    /// Calls `work(index)` for each of these captures, on every core as far as memory allows.
    void for_each(std::span<const std::size_t> indices, const std::function<void(std::size_t)>& work) const;
};

}  // namespace lightbench::twin

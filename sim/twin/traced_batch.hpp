#pragma once

#include "sim/twin/geometry.hpp"
#include "sim/twin/optics/solver.hpp"

namespace lightbench::twin {

/// The images of some inputs in one line, with what it takes to carry a loss's derivatives back from them.
class TracedBatch {
public:
    /// `inputs` are as the design's input encodes them. The images are those of `Twin::simulate`.
    TracedBatch(const Twin& twin, Design design, std::vector<Field> inputs, Length wavelength, Direction direction);

    const Image& image(std::size_t index) const { return solutions_[index].image; }

    struct Wanted {
        bool layers = true;
        bool inputs = true;
        std::vector<std::string> geometry;  ///< As `geometry_of` names it.
    };

    /// What was not wanted is empty.
    struct Gradients {
        std::vector<Image> layers;
        /// The derivative along the real part, plus j times that along the imaginary part. An intensity of zero has
        /// no finite one, and gets zero.
        std::vector<Field> inputs;
        std::vector<double> geometry;  ///< For each metre or radian.
    };

    /// From the derivatives with respect to each image. Thread-safe.
    Gradients gradients(std::span<const Image> by_image, const Wanted& wanted) const;

private:
    using Indices = std::vector<std::size_t>;

    /// These add what the inputs of these indices give. They leave `Gradients::inputs` by amplitude.
    void add_through_slab(std::span<const Image> by_image, const Wanted& wanted, Gradients& sum) const;
    void add_through_space(double density, const Indices& indices, std::span<const Image> by_image,
                           const Wanted& wanted, Gradients& sum) const;
    /// A central difference on one layout, so that the choice of a grid adds no noise to it.
    double geometry_slope(const std::string& name, const Path& path, const Propagator& propagator, double density,
                          const Indices& indices, std::span<const Image> by_image) const;

    Solver& solver_;
    Design design_;
    Light light_;
    std::vector<Field> amplitudes_;
    std::vector<Solver::Solution> solutions_;
};

}  // namespace lightbench::twin

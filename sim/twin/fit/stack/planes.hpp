#pragma once

#include "sim/twin/fit/stack/matching.hpp"
#include "sim/twin/fit/stack/model.hpp"

namespace lightbench::twin {

/// A focal stack while it is fitted. What is kept by capture is in the captures' order.
struct FocalStack {
    FocalStack(StackModel model, const FitOptions& options);

    StackModel model;
    const FitOptions* options;
    std::vector<Target> targets;
    std::vector<Pose> poses;
    std::vector<double> unsettled;  ///< How far each distance still moved in the last round of refining the input.
    std::vector<Field> inputs;      ///< With the model's margin. There is one for all, or one for each capture.
    std::vector<std::size_t> fitted;
    std::vector<std::size_t> held_out;
    /// Taken out of `fitted`, since they do not show their distances. They are placed as held-out ones are.
    std::vector<std::size_t> set_aside;

    const Field& input(std::size_t index) const { return inputs[inputs.size() == 1 ? 0 : index]; }
    Image light(std::size_t index) const { return model.light(index, poses[index], input(index)); }
    /// Sets the model's margin, and fills it with the light at the edge of each capture's own input.
    void continue_inputs(int margin);
    /// Of these captures, with each one's brightness and background free.
    double cost(std::span<const std::size_t> indices) const;
    /// The mean pose of the fitted captures in this mounting.
    Pose common_pose(Mounting mounting) const;
    void between_steps() const;
};

/// How many of the fitted captures differ in distance, wavelength or mounting.
std::size_t distinct_planes(std::span<const Capture> captures);

/// The longest step of each part of a capture's pose over which `jacobian` still says what the light does.
Pose trusted_step(const FocalStack& stack, std::size_t index, const Image& light, std::span<const Image> jacobian);

/// Moves a capture by whole pixels to where its light lies, if that is clearly better.
void find_shift(FocalStack& stack, std::size_t index);

/// Finds each fitted capture's pose from near where it is. With `search`, it also looks farther afield.
void place_fitted(FocalStack& stack, bool search);

/// Gives each capture that is not fitted the distance error that the others have in common, and finds its shift.
void place_the_rest(FocalStack& stack);

/// Half of the 95 % interval of a capture's distance, for an exact input. None if the capture cannot show it.
std::optional<Length> distance_margin(const FocalStack& stack, std::size_t index);

}  // namespace lightbench::twin

#include "sim/twin/fit/stack/retrieval.hpp"

#include <algorithm>
#include <numeric>

#include "common/metrics.hpp"
#include "sim/twin/fit/inverse_hessian.hpp"
#include "sim/twin/fit/stack/spectrum.hpp"

namespace lightbench::twin {
namespace {

using Eigen::VectorXcf;

VectorXcf vector_of(const Field& field) {
    return Eigen::Map<const VectorXcf>(field.data(), std::ssize(field.values()));
}

Field field_of(const VectorXcf& values, Shape shape) {
    Field field(shape);
    std::copy_n(values.data(), field.size(), field.data());
    return field;
}

float dot(const VectorXcf& first, const VectorXcf& second) { return first.dot(second).real(); }

double mean_of(const Image& image) { return sum_of(image.values()) / static_cast<double>(image.size()); }

/// Takes out the waves that are too fine to travel. Only a plane at the input could see them, and they would let it
/// be fitted apart from the rest.
Field travelling_part(const Field& field, const StackModel& model) {
    double cutoff = 0;
    for (const Capture& capture : model.captures) {
        double index = 1;
        for (int gap = 0; gap < model.design.gap_count(); ++gap)
            index = std::max(index, model.design.gap(gap).medium.index(capture.wavelength));
        cutoff = std::max(cutoff, index * (model.design.input.pitch / capture.wavelength));
    }

    if (cutoff * cutoff > 0.5) return field;
    const Shape shape = fast_shape(field.shape());
    Field spectrum = transformed(field, shape, Transform::forward);
    for (int y = 0; y < shape.rows; ++y) {
        for (int x = 0; x < shape.columns; ++x) {
            const double frequency = std::hypot(std::min(y, shape.rows - y) / static_cast<double>(shape.rows),
                                                std::min(x, shape.columns - x) / static_cast<double>(shape.columns));
            spectrum(y, x) *= frequency < cutoff ? 1 / static_cast<float>(shape.size()) : 0;
        }
    }
    const Field padded = transformed(spectrum, shape, Transform::backward);
    Field result(field.shape());
    for (int y = 0; y < result.rows(); ++y) std::copy_n(padded.row(y), result.columns(), result.row(y));
    return result;
}

/// How freely each pixel of a field may change: less where it is dark all round. Otherwise the dark surround of a focus
/// would fill with light that fits only noise.
Eigen::ArrayXf freedom_of(const Field& field) {
    constexpr int reach = 3;
    constexpr float least = 0.01F;
    const Eigen::ArrayXXf light = vector_of(field).cwiseAbs2().reshaped(field.columns(), field.rows());
    Eigen::ArrayXXf around(light.rows(), light.cols());
    for (int y = 0; y < field.rows(); ++y) {
        for (int x = 0; x < field.columns(); ++x) {
            around(x, y) = light(Eigen::seq(std::max(0, x - reach), std::min(field.columns() - 1, x + reach)),
                                 Eigen::seq(std::max(0, y - reach), std::min(field.rows() - 1, y + reach)))
                               .mean();
        }
    }
    return (around.reshaped() / (light.mean() + 1e-30F)).min(1).max(least);
}

/// The cost of the fitted captures as a function of the input, with their poses near where they are.
class Objective {
public:
    /// What is free besides the input.
    enum class Free {
        nothing,  ///< Each capture has the brightness of the light at the start, over a background that is given.
        levels,
        shifts,
        poses,
    };
    using Level = double (Target::*)() const;

    struct Point {
        VectorXcf input;
        double cost = 0;
        double misfit = 0;  ///< The captures' part of the cost.
        VectorXcf gradient;
        std::vector<Pose> moves;  ///< By capture: the change of pose that goes with this input.
    };

    Objective(const FocalStack& stack, Free free, Level background = &Target::zero_level)
        : stack_(stack), free_(free), planes_(stack.poses.size()) {
        stack.model.for_each(stack.fitted, [&](std::size_t index) {
            Plane& plane = planes_[index];
            const Pose& pose = stack.poses[index];
            plane.optics = stack.model.optics(index, pose, pose);
            const Image light = plane.optics.forward(stack.input(0));
            const int parts = free == Free::poses ? 3 : free == Free::shifts ? 2 : 0;
            plane.jacobian = stack.model.jacobian(index, pose, stack.input(0), light, parts);
            plane.trusted = trusted_step(stack, index, light, plane.jacobian);
            plane.background = (stack.targets[index].*background)();
            plane.brightness = (1 - plane.background) / std::max(mean_of(light), 1e-30);
        });
    }

    /// Adds `weight` times the squared distance from `start` to the cost.
    void hold_near(VectorXcf start, double weight) {
        start_ = std::move(start);
        weight_ = static_cast<float>(weight);
    }

    Point at(VectorXcf input) {
        constexpr double damping = 0.1;
        stack_.between_steps();
        const Field field = field_of(input, stack_.input(0).shape());
        Point point{.input = std::move(input), .moves = std::vector<Pose>(planes_.size(), Pose::Zero())};
        std::vector<double> costs(planes_.size());
        std::vector<Field> gradients(planes_.size());
        stack_.model.for_each(stack_.fitted, [&](std::size_t index) {
            Plane& plane = planes_[index];
            const Target& target = stack_.targets[index];
            PlaneOptics::Traces traces;
            const Image light = plane.optics.forward(field, &traces);
            const Match match = free_ == Free::nothing ? target.match_with(light, plane.brightness, plane.background)
                                                       : target.match(light, plane.jacobian, damping);
            costs[index] = match.cost;
            gradients[index] = plane.optics.backward(traces, match.gradient(light.shape()));
            Pose& move = point.moves[index];
            move.head(match.step.size()) = match.step;
            move = move.cwiseMin(plane.trusted).cwiseMax(-plane.trusted);
        });
        point.cost = std::reduce(costs.begin(), costs.end());
        VectorXcf sum = VectorXcf::Zero(point.input.size());
        for (const std::size_t index : stack_.fitted) sum += vector_of(gradients[index]).conjugate();
        point.misfit = point.cost;
        if (weight_ > 0) {
            point.cost += weight_ * (point.input - start_).squaredNorm();
            sum += 2 * weight_ * (point.input - start_);
        }
        point.gradient = vector_of(travelling_part(field_of(sum, field.shape()), stack_.model));
        return point;
    }

private:
    struct Plane {
        PlaneOptics optics;
        std::vector<Image> jacobian;
        Pose trusted;
        double brightness = 0;
        double background = 0;
    };

    const FocalStack& stack_;
    Free free_;
    std::vector<Plane> planes_;
    VectorXcf start_;
    float weight_ = 0;
};

/// Takes up to `steps` steps on the input, and moves the poses along with it. Returns the misfit that is left.
double improve(FocalStack& stack, Objective objective, InverseHessian<VectorXcf>& curvature, int steps) {
    Objective::Point point = objective.at(vector_of(stack.input(0)));

    const Eigen::ArrayXf freedom = freedom_of(stack.input(0));
    const auto shaped = [&](const VectorXcf& gradient) {
        return vector_of(travelling_part(field_of(gradient.array() * freedom, stack.input(0).shape()), stack.model));
    };
    for (int taken = 0; taken < steps && point.gradient.squaredNorm() > 0; ++taken) {
        // The first step is the one that would remove half of the cost, were that a parabola.
        VectorXcf step = curvature.empty() ? shaped(point.gradient) : curvature.newton_step(point.gradient, shaped);
        if (curvature.empty()) step *= -static_cast<float>(point.cost) / dot(point.gradient, step);
        Objective::Point next = objective.at(point.input + step);
        for (int cuts = 0; cuts < 4 && !(next.cost < point.cost); ++cuts)
            next = objective.at(point.input + (step /= 4));
        if (!(next.cost < point.cost)) break;
        curvature.add(std::move(step), next.gradient - point.gradient);
        point = std::move(next);
    }
    stack.inputs = {field_of(point.input, stack.input(0).shape())};
    std::map<Mounting, Pose> common;
    for (const Capture& capture : stack.model.captures) common[capture.mounting] = stack.common_pose(capture.mounting);
    for (const std::size_t index : stack.fitted) stack.poses[index] += point.moves[index];
    for (auto& [mounting, pose] : common) pose -= stack.common_pose(mounting);
    for (const std::size_t index : stack.fitted) stack.poses[index] += common[stack.model.captures[index].mounting];
    return point.misfit;
}

/// The input that puts the amplitude of the most peaked capture, with the phase that the input now gives, on its plane.
Field projected_back(const FocalStack& stack) {
    const auto peak = [&](std::size_t index) { return std::ranges::max(stack.targets[index].levels().values()); };
    const std::size_t index = std::ranges::max(stack.fitted, {}, peak);
    PlaneOptics optics = stack.model.optics(index, stack.poses[index], stack.poses[index]);
    PlaneOptics::Traces traces;
    const Image light = optics.forward(stack.input(0), &traces);
    const auto faint = static_cast<float>(mean_of(light) / 100);
    const auto dark = static_cast<float>(stack.targets[index].dark_level());
    Image ratio = stack.targets[index].levels();
    for (std::size_t pixel = 0; pixel < ratio.size(); ++pixel)
        ratio.data()[pixel] =
            std::sqrt(std::max(ratio.data()[pixel] - dark, 0.0F) / (std::abs(light.data()[pixel]) + faint));
    const VectorXcf back = vector_of(optics.backward(traces, ratio)).conjugate().normalized();
    return travelling_part(field_of(back * vector_of(stack.input(0)).norm(), stack.input(0).shape()), stack.model);
}

constexpr int steps_a_round = 10;

/// Takes one round of steps from each of `trials`, and returns the one that then fits best.
FocalStack best_start(std::vector<FocalStack> trials,
                      const std::function<Objective(const FocalStack&, std::size_t)>& objective) {
    std::vector<double> costs;
    for (FocalStack& trial : trials) {
        InverseHessian<VectorXcf> curvature;
        improve(trial, objective(trial, costs.size()), curvature, steps_a_round);
        costs.push_back(trial.cost(trial.fitted));
    }
    return std::move(trials[std::ranges::min_element(costs) - costs.begin()]);
}

/// Light that is nothing like the captures says nothing of their brightness and background. So this tries the start
/// with no background and with one, and a spot on a background.
FocalStack started_afresh(const FocalStack& stack) {
    std::vector<FocalStack> trials(3, stack);
    trials.back().inputs = {projected_back(stack)};
    FocalStack best = best_start(std::move(trials), [](const FocalStack& trial, std::size_t place) {
        return Objective(trial, Objective::Free::nothing, place == 0 ? &Target::zero_level : &Target::dark_level);
    });
    best.model.for_each(best.fitted, [&](std::size_t index) { find_shift(best, index); });
    return best;
}

/// The distances that suit a rough field may be worse than those given, so this tries both.
FocalStack started_near(const FocalStack& stack) {
    std::vector<FocalStack> trials(2, stack);
    for (Pose& pose : trials.back().poses) pose[along_beam] = 0;
    return best_start(std::move(trials),
                      [](const FocalStack& trial, std::size_t) { return Objective(trial, Objective::Free::shifts); });
}

}  // namespace

void retrieve_input(FocalStack& stack, bool start_is_near) {
    constexpr int most_rounds = 12;
    // Left alone, the field would go on to fit each plane's noise and dust. Its change may cost this share of the
    // misfit.
    constexpr double restraint = 0.1;
    const Field start = stack.input(0);
    stack = start_is_near ? started_near(stack) : started_afresh(stack);
    const VectorXcf origin = vector_of(start_is_near ? start : stack.input(0));
    double misfit = stack.cost(stack.fitted);
    double weight = HUGE_VAL;
    InverseHessian<VectorXcf> curvature;
    const auto take_round = [&](Objective::Free free, int steps) {
        Objective objective(stack, free);
        if (const double change = (vector_of(stack.input(0)) - origin).squaredNorm(); change > 0) {
            weight = std::min(weight, restraint * misfit / change);
            objective.hold_near(origin, weight);
        }
        misfit = improve(stack, std::move(objective), curvature, steps);
    };
    const bool distances_show = distinct_planes(stack.model.captures) > 2;
    for (int round = 0; round < most_rounds; ++round) {
        const std::vector<Pose> before = stack.poses;
        const double misfit_before = misfit;
        take_round(distances_show ? Objective::Free::poses : Objective::Free::shifts, steps_a_round);
        for (const std::size_t index : stack.fitted)
            stack.unsettled[index] = (stack.poses[index] - before[index])[along_beam];
        const auto still_moves = [&](std::size_t index) {
            return std::abs(stack.unsettled[index]) > stack.model.depth(index) / 40;
        };
        if (misfit > 0.98 * misfit_before && std::ranges::none_of(stack.fitted, still_moves)) break;
    }
    take_round(Objective::Free::levels, 3);
    // Each capture's brightness is free, so the field's size is too. It keeps the power that it started with.
    stack.inputs = {field_of(vector_of(stack.input(0)).normalized() * vector_of(start).norm(), start.shape())};
}

}  // namespace lightbench::twin

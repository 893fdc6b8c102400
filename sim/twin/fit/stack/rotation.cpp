#include "sim/twin/fit/stack/rotation.hpp"

#include <algorithm>

namespace lightbench::twin {
namespace {

/// A few of the fitted captures in each mounting, by the name of the term for its sensor's rotation.
std::map<std::string, std::vector<std::size_t>> captures_by_term(const FocalStack& stack) {
    constexpr std::size_t enough = 4;
    std::map<std::string, std::vector<std::size_t>> groups;
    for (const std::size_t index : stack.fitted) {
        const auto term =
            sensor_term(stack.model.design, stack.model.captures[index].mounting, ErrorTerm::Kind::rotation);
        if (term && groups[term->name].size() < enough) groups[term->name].push_back(index);
    }
    return groups;
}

/// The derivatives of the light with respect to the pose, and last to the rotation.
std::vector<Image> jacobian_with_rotation(const FocalStack& stack, std::size_t index, const Image& light) {
    std::vector<Image> jacobian = stack.model.jacobian(index, stack.poses[index], stack.input(index), light, 3);
    const double pitch = stack.model.system(index, stack.poses[index]).output.pitch.si();
    Image turning(light.shape());
    for (int y = 0; y < light.rows(); ++y) {
        for (int x = 0; x < light.columns(); ++x) {
            turning(y, x) = static_cast<float>(pitch * ((x - (light.columns() - 1) / 2.0) * jacobian[1](y, x) -
                                                        (y - (light.rows() - 1) / 2.0) * jacobian[0](y, x)));
        }
    }
    jacobian.push_back(std::move(turning));
    return jacobian;
}

/// The mean over some captures of what `measure` makes of each one's light and its derivatives.
double mean_over(const FocalStack& stack, std::span<const std::size_t> indices,
                 const std::function<double(const Target&, const Image&, std::span<const Image>)>& measure) {
    Eigen::ArrayXd values = Eigen::ArrayXd::Zero(std::ssize(stack.poses));
    stack.model.for_each(indices, [&](std::size_t index) {
        const Image light = stack.light(index);
        values[static_cast<Eigen::Index>(index)] =
            measure(stack.targets[index], light, jacobian_with_rotation(stack, index, light));
    });
    return values.sum() / static_cast<double>(indices.size());
}

}  // namespace

bool find_rotation(FocalStack& stack) {
    constexpr int most_steps = 12;
    constexpr double longest_step = (2_deg).si();
    bool turned = false;
    for (const auto& [name, indices] : captures_by_term(stack)) {
        FocalStack trial = stack;
        trial.fitted = indices;
        const double unturned = stack.cost(indices);
        double cost = unturned;
        for (int steps = 0; steps < most_steps; ++steps) {
            const double step = mean_over(trial, indices, [](const Target& target, const Image& light, auto jacobian) {
                return target.match(light, jacobian).step.tail(1)[0];
            });
            FocalStack next = trial;
            next.model.errors[name] += std::clamp(step, -longest_step, longest_step);
            const double next_cost = next.cost(indices);
            if (!(next_cost < 0.997 * cost)) break;
            trial = std::move(next);
            place_fitted(trial, false);
            cost = trial.cost(indices);
        }
        if (!(cost < 0.97 * unturned)) continue;
        stack.model.errors = trial.model.errors;
        stack.poses = trial.poses;
        turned = true;
    }
    return turned;
}

std::vector<FittedTerm> rotations_found(const FocalStack& stack) {
    std::vector<FittedTerm> terms;
    for (const auto& [name, indices] : captures_by_term(stack)) {
        if (!stack.model.errors.contains(name)) continue;
        const double margin = mean_over(stack, indices, [](const Target& target, const Image& light, auto jacobian) {
            return target.margin(light, jacobian) + std::abs(target.match(light, jacobian).step.tail(1)[0]);
        });
        terms.push_back({{name, ErrorTerm::Kind::rotation}, stack.model.errors.at(name), margin});
    }
    return terms;
}

}  // namespace lightbench::twin

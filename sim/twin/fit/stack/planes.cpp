#include "sim/twin/fit/stack/planes.hpp"

#include <algorithm>
#include <numeric>
#include <set>
#include <utility>

#include "common/metrics.hpp"
#include "sim/twin/fit/stack/spectrum.hpp"
#include "sim/twin/fit/stack/wider_beam.hpp"

namespace lightbench::twin {
namespace {

double spread_of(const Image& image) {
    const Eigen::Map<const Eigen::ArrayXf> values(image.data(), std::ssize(image.values()));
    return std::sqrt((values - values.mean()).cast<double>().square().mean());
}

/// How far a distance might plausibly be from the one given.
double plausible_distance_error(const StackModel& model, std::size_t index) {
    return std::max(abs(model.given_distance(index)).si() / 4, model.depth(index));
}

double cost_at(const FocalStack& stack, std::size_t index, const Pose& pose) {
    return stack.targets[index].match(stack.model.light(index, pose, stack.input(index))).cost;
}

/// The pose at which `light`, which is that of `pose`, lies best over the capture; and their PCC there.
std::pair<Pose, double> overlaid(const FocalStack& stack, std::size_t index, Pose pose, const Image& light) {
    const Overlay overlay = best_overlay(light, stack.targets[index].levels());
    const OutputPlane sensor = stack.model.system(index, pose).output;
    const double cosine = std::cos(sensor.rotation.si());
    const double sine = std::sin(sensor.rotation.si());
    pose[0] -= sensor.pitch.si() * (cosine * overlay.columns - sine * overlay.rows);
    pose[1] -= sensor.pitch.si() * (sine * overlay.columns + cosine * overlay.rows);
    return {pose, overlay.pcc};
}

/// Gauss-Newton steps on the first `count` parts of the pose. Returns where they end, and the cost there.
std::pair<Pose, double> descended(const FocalStack& stack, std::size_t index, Pose pose, int count) {
    constexpr int most_steps = 12;
    const Target& target = stack.targets[index];
    const Field& input = stack.input(index);
    double cost = HUGE_VAL;
    for (int steps = 0; steps < most_steps; ++steps) {
        const Image light = stack.model.light(index, pose, input);
        cost = target.match(light).cost;
        const std::vector<Image> jacobian = stack.model.jacobian(index, pose, input, light, count);
        const Match linear = target.match(light, jacobian);
        const Pose trusted = trusted_step(stack, index, light, jacobian);
        Pose step = Pose::Zero();
        step.head(count) = linear.step;
        step = step.cwiseMin(trusted).cwiseMax(-trusted);
        const auto cost_after = [&](const Pose& change) {
            return target.match(stack.model.optics(index, pose + change, pose).forward(input)).cost;
        };
        double trial = cost_after(step);
        for (int cuts = 0; cuts < 3 && trial >= cost && linear.cost < 0.999 * cost; ++cuts)
            trial = cost_after(step /= 3);
        if (trial >= cost) break;
        // Far from the minimum the residual is large, and the steps fall short.
        if (cost - trial > 1.4 * (cost - linear.cost)) {
            if (const double farther = cost_after(2 * step); farther < trial) trial = farther, step *= 2;
        }
        pose += step;
        if (std::exchange(cost, trial) - trial < 1e-3 * trial) break;
    }
    return {pose, cost};
}

/// Tries distances on both sides of the present one, and moves if one of them leads to a much deeper minimum.
void search_distance(FocalStack& stack, std::size_t index) {
    constexpr int most_each_way = 12;
    const Field& input = stack.input(index);
    const Pose start = stack.poses[index];
    const Image light = stack.light(index);
    const double stride =
        1.5 * trusted_step(stack, index, light, stack.model.jacobian(index, start, input, light, 3))[along_beam];
    const int each_way = static_cast<int>(
        std::clamp(std::ceil(plausible_distance_error(stack.model, index) / stride), 1.0, 1.0 * most_each_way));
    std::pair<Pose, double> best{start, -1};
    for (int place = -each_way; place <= each_way; ++place) {
        const Pose pose = start + place * stride * Pose::Unit(along_beam);
        const auto trial = overlaid(stack, index, pose, stack.model.light(index, pose, input));
        if (trial.second > best.second) best = trial;
    }
    if (best.first[along_beam] == start[along_beam]) return;
    const auto [pose, cost] = descended(stack, index, best.first, 3);
    if (cost < 0.8 * stack.targets[index].match(light).cost) stack.poses[index] = pose;
}

}  // namespace

FocalStack::FocalStack(StackModel model, const FitOptions& options)
    : model(std::move(model)),
      options(&options),
      poses(this->model.captures.size(), Pose::Zero()),
      unsettled(poses.size()) {
    for (const Capture& capture : this->model.captures) {
        (capture.held_out ? held_out : fitted).push_back(targets.size());
        targets.emplace_back(capture);
    }
    continue_inputs(0);
}

void FocalStack::continue_inputs(int margin) {
    model.margin = margin;
    inputs.clear();
    const Field& first = model.captures.front().amplitude;
    const bool all_alike =
        std::ranges::all_of(model.captures, [&](const Capture& each) { return each.amplitude == first; });
    for (const Capture& capture : model.captures.first(all_alike ? 1 : model.captures.size()))
        inputs.push_back(continued(capture.amplitude, margin));
}

double FocalStack::cost(std::span<const std::size_t> indices) const {
    std::vector<double> costs(poses.size());
    model.for_each(indices, [&](std::size_t index) { costs[index] = cost_at(*this, index, poses[index]); });
    return std::reduce(costs.begin(), costs.end());
}

Pose FocalStack::common_pose(Mounting mounting) const {
    Pose sum = Pose::Zero();
    int count = 0;
    for (const std::size_t index : fitted) {
        if (model.captures[index].mounting == mounting) sum += poses[index], ++count;
    }
    return sum / std::max(count, 1);
}

void FocalStack::between_steps() const {
    if (options->between_steps) options->between_steps();
}

std::size_t distinct_planes(std::span<const Capture> captures) {
    std::set<std::tuple<std::optional<Length>, Length, Mounting>> planes;
    for (const Capture& capture : captures) {
        if (!capture.held_out) planes.emplace(capture.distance, capture.wavelength, capture.mounting);
    }
    return planes.size();
}

Pose trusted_step(const FocalStack& stack, std::size_t index, const Image& light, std::span<const Image> jacobian) {
    const OutputPlane sensor = stack.model.captures[index].sensor.value_or(stack.model.design.output);
    Pose trusted(sensor.pixels.columns * sensor.pitch.si() / 8, sensor.pixels.rows * sensor.pitch.si() / 8,
                 plausible_distance_error(stack.model, index) / 2);
    for (int part = 0; part < std::ssize(jacobian); ++part) {
        const double to_change = 0.7 * spread_of(light) / spread_of(jacobian[part]);
        if (to_change > 0) trusted[part] = std::min(trusted[part], to_change);
    }
    return trusted;
}

void find_shift(FocalStack& stack, std::size_t index) {
    const Image light = stack.light(index);
    const Pose moved = overlaid(stack, index, stack.poses[index], light).first;
    if (moved != stack.poses[index] && cost_at(stack, index, moved) < 0.95 * stack.targets[index].match(light).cost)
        stack.poses[index] = moved;
}

void place_fitted(FocalStack& stack, bool search) {
    constexpr double surely_found = 0.85;
    stack.between_steps();
    stack.model.for_each(stack.fitted, [&](std::size_t index) {
        find_shift(stack, index);
        stack.poses[index] = descended(stack, index, stack.poses[index], 3).first;
        if (search && pcc(stack.light(index).values(), stack.targets[index].levels().values()) < surely_found)
            search_distance(stack, index);
    });
}

void place_the_rest(FocalStack& stack) {
    stack.between_steps();
    std::vector<std::size_t> rest = stack.held_out;
    rest.insert(rest.end(), stack.set_aside.begin(), stack.set_aside.end());
    stack.model.for_each(rest, [&](std::size_t index) {
        stack.poses[index] = stack.common_pose(stack.model.captures[index].mounting);
        find_shift(stack, index);
        stack.poses[index] = descended(stack, index, stack.poses[index], along_beam).first;
    });
}

std::optional<Length> distance_margin(const FocalStack& stack, std::size_t index) {
    const Pose& pose = stack.poses[index];
    const Image light = stack.light(index);
    const Target& target = stack.targets[index];
    double margin = target.margin(light, stack.model.jacobian(index, pose, stack.input(index), light, 3));
    // The twin's own small errors can mimic this much.
    margin = std::hypot(margin, stack.model.depth(index) / 70);

    // A focus at the input plane looks much the same from its other side, and the distance given may not say which.
    const double found = stack.model.given_distance(index).si() + pose[along_beam];
    const Pose mirrored = pose - 2 * found * Pose::Unit(along_beam);
    if (std::abs(mirrored[along_beam]) < 3 * std::abs(pose[along_beam]) + margin &&
        cost_at(stack, index, mirrored) < 1.2 * target.match(light).cost)
        margin += 2 * std::abs(found);
    if (!(margin < plausible_distance_error(stack.model, index))) return std::nullopt;
    return Length::from_si(margin);
}

}  // namespace lightbench::twin

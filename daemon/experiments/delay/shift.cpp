#include "daemon/experiments/delay/shift.hpp"

#include <algorithm>
#include <cmath>
#include <optional>

namespace lightbench::daemon {
namespace {

using Point = Profile::Point;

constexpr std::size_t fewest_points = 6;
constexpr int trials_a_spacing = 4;
constexpr int refinements = 30;
/// Of the signal's own variance. Two passes that differ by more at their best do not show the same thing.
constexpr double most_misfit = 0.1;

/// By a cubic through the four nearest points. No value outside them all.
std::optional<double> signal_at(const std::vector<Point>& points, double position) {
    if (position < points.front().position || position > points.back().position) return std::nullopt;
    const std::ptrdiff_t next = std::ranges::lower_bound(points, position, {}, &Point::position) - points.begin();
    const auto first = points.begin() + std::clamp(next - 2, std::ptrdiff_t{0}, std::ssize(points) - 4);
    double signal = 0;
    for (auto one = first; one != first + 4; ++one) {
        double term = one->signal;
        for (auto other = first; other != first + 4; ++other) {
            if (other != one) term *= (position - other->position) / (one->position - other->position);
        }
        signal += term;
    }
    return signal;
}

double spacing_of(const std::vector<Point>& points) {
    return (points.back().position - points.front().position) / static_cast<double>(points.size() - 1);
}

/// Sorts them, and leaves out any that crowd another, which would throw the cubic.
void tidy(std::vector<Point>& points) {
    std::ranges::sort(points, {}, &Point::position);
    if (points.size() < 2) return;
    const auto crowds = [gap = spacing_of(points) / 4](const Point& one, const Point& next) {
        return next.position - one.position <= gap;
    };
    points.erase(std::ranges::unique(points, crowds).begin(), points.end());
}

double variance_of(const std::vector<Point>& points) {
    const auto count = static_cast<double>(points.size());
    double mean = 0;
    double variance = 0;
    for (const Point& point : points) mean += point.signal / count;
    for (const Point& point : points) variance += std::pow(point.signal - mean, 2) / count;
    return variance;
}

}  // namespace

Shift shift_between(Profile first, Profile second) {
    const Shift unknown{0, INFINITY};
    tidy(first.points);
    tidy(second.points);
    if (std::min(first.points.size(), second.points.size()) < fewest_points) return unknown;
    const double spacing = spacing_of(first.points);
    // Each pass is moved half way, so that both are interpolated alike.
    const auto for_each_pair = [&](double shift, const auto& visit) {
        for (const Point& point : first.points) {
            const auto one = signal_at(first.points, point.position - shift / 2);
            const auto other = signal_at(second.points, point.position + shift / 2);
            if (one && other) visit(point.position - shift / 2, *other - *one);
        }
    };
    // Shifts that leave only a flat part in common must not win, so it is set against the variance of that part.
    const auto misfit = [&](double shift) {
        std::vector<Point> shared;
        double squares = 0;
        for_each_pair(shift, [&](double position, double difference) {
            shared.push_back({position, signal_at(first.points, position).value()});
            squares += difference * difference;
        });
        const double variance = shared.size() < fewest_points ? 0 : variance_of(shared);
        return variance > 0 ? squares / static_cast<double>(shared.size()) / variance : INFINITY;
    };

    double best = 0;
    double least = misfit(0);
    const auto consider = [&](double shift) {
        if (const double found = misfit(shift); found < least) {
            least = found;
            best = shift;
        }
    };
    for (int trial = 1; trial <= trials_a_spacing * std::ssize(first.points) / 3; ++trial) {
        for (const int side : {-1, 1}) consider(side * trial * spacing / trials_a_spacing);
    }
    double step = spacing / trials_a_spacing;
    for (int round = 0; round < refinements; ++round) {
        step *= 0.7;
        const double centre = best;
        for (const int side : {-1, 1}) consider(centre + side * step);
    }
    if (!(least <= most_misfit)) return unknown;

    // Each difference counts by the slope at which it lies, since errors of position show only there.
    double slopes = 0;
    double scatter = 0;
    for_each_pair(best, [&](double position, double difference) {
        const auto before = signal_at(first.points, position - spacing / 2);
        const auto after = signal_at(first.points, position + spacing / 2);
        if (!before || !after) return;
        const double slope = (*after - *before) / spacing;
        slopes += slope * slope;
        scatter += std::pow(slope * difference, 2);
    });
    return slopes > 0 ? Shift{best, std::sqrt(scatter) / slopes} : unknown;
}

}  // namespace lightbench::daemon

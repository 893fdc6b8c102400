#pragma once

#include <algorithm>
#include <cstdlib>

namespace lightbench {

/// The parabola through three values that lie a step apart. Places are in steps from the middle one.
struct Parabola {
    double below = 0;
    double middle = 0;
    double above = 0;

    /// Positive where it has a top.
    double bend() const { return 2 * middle - below - above; }
    double at(double place) const { return middle + place * (above - below - place * bend()) / 2; }
    /// Where it is highest. Without a top, that is very far uphill.
    double top() const { return (above - below) / (2 * std::max(bend(), 1e-9)); }
};

/// Walks uphill from 0 in whole steps, and then to the top of the parabola there. `height` takes a number of steps.
template <class Height>
double climb_to_top(Height height, int most_steps) {
    const int uphill = height(1) > height(-1) ? 1 : -1;
    int best = 0;
    while (std::abs(best) < most_steps && height(best + uphill) > height(best)) best += uphill;
    return best + std::clamp(Parabola{height(best - 1), height(best), height(best + 1)}.top(), -0.5, 0.5);
}

}  // namespace lightbench

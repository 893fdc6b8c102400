#pragma once

#include <vector>

namespace lightbench::daemon {

/// A detector's signal along an axis.
struct Profile {
    struct Point {
        double position = 0;
        double signal = 0;
    };
    std::vector<Point> points;
};

struct Shift {
    double distance = 0;
    double error = 0;  ///< The standard uncertainty. It is infinite where the signal has no feature to go by.
};

/// How much further along the axis `second` shows what `first` does, up to a third of their length.
Shift shift_between(Profile first, Profile second);

}  // namespace lightbench::daemon

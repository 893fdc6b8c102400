#pragma once

#include <string>
#include <utility>

namespace lightbench {

/// So many of so many, such as the images that were classified rightly.
struct Proportion {
    long successes = 0;
    long trials = 0;

    double share() const { return static_cast<double>(successes) / static_cast<double>(trials); }
    /// Wilson's, at 95 %. It stays honest at and near 100 %.
    std::pair<double, double> interval() const;
};

/// "97.0 % (291 of 300; 95 % interval 94.4 to 98.4 %)".
std::string to_string(const Proportion& proportion);

}  // namespace lightbench

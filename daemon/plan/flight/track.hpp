#pragma once

#include <vector>

#include "common/units.hpp"

namespace lightbench::daemon {

/// Where a moving axis was at any moment, from positions that it gave on the way. It assumes no profile of the move.
class Track {
public:
    /// The axis had this position at some moment between the two.
    struct Fix {
        Duration asked;
        Duration answered;
        double position = 0;

        Duration middle() const { return (asked + answered) / 2; }
    };

    struct Estimate {
        double position = 0;
        double velocity = 0;
        double error = 0;  ///< The position's standard uncertainty.
    };

    /// In order of time.
    void add(const Fix& fix) { fixes_.push_back(fix); }
    const std::vector<Fix>& fixes() const { return fixes_; }

    /// From a straight line through the nearest fixes, of which there must be one.
    Estimate at(Duration time) const;
    /// Whether later fixes would no longer change that.
    bool is_settled_at(Duration time) const;

private:
    std::vector<Fix> fixes_;
};

}  // namespace lightbench::daemon

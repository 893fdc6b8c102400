#pragma once

#include "daemon/plan/plan.hpp"

// A motor's counter tells where its load is only after a move up. After a move down the load lags by the drive's play.
namespace lightbench::daemon {

struct Play {
    double distance = 0;
    double error = 0;  ///< The standard uncertainty.
    bool is_calibrated = false;
};

calibration::Subject play_subject(const Parameter& axis);
/// Without a record it is taken as zero, and may be anything up to the controller's backlash.
Play play_of(const Plan& plan, const Parameter& axis);
/// A move of `axis`, which may be null, that takes up no backlash and allows for the play.
Direct directly(const Plan& plan, const Parameter* axis);
/// For the standard uncertainty of a position that the counter alone does not give.
store::Column error_column(const Parameter& axis);

/// The motor's range in the innermost entry, if that snakes and the plan has no `approach` for it. Otherwise null.
const Series* snaked_motor(const Plan& plan);
/// Whether the sweep's `step`th step lies between the ends of a row in which `plan.snaked` moves down.
bool descends_within_row(const Plan& plan, std::int64_t step);
/// Where rows run down with a play that is not known.
std::optional<std::string> warning_of_play(const Plan& plan);

}  // namespace lightbench::daemon

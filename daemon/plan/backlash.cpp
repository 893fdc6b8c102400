#include "daemon/plan/backlash.hpp"

#include <fmt/format.h>

#include <numbers>

#include "daemon/plan/pacer.hpp"
#include "drivers/motor.hpp"

namespace lightbench::daemon {

calibration::Subject play_subject(const Parameter& axis) { return {"play", axis.name}; }

Play play_of(const Plan& plan, const Parameter& axis) {
    if (const calibration::Record* record = calibration::find(plan.records, play_subject(axis)))
        return {record->values.at("play"), record->values.at("play_error"), true};
    return {.error = axis.motion.motor->mechanics().backlash * std::numbers::inv_sqrt3};
}

Direct directly(const Plan& plan, const Parameter* axis) {
    return axis != nullptr ? Direct{axis, play_of(plan, *axis).distance} : Direct();
}

store::Column error_column(const Parameter& axis) {
    return {axis.name + "_error", store::Role::result, axis.dimension};
}

const Series* snaked_motor(const Plan& plan) {
    if (!plan.sweep.has_rows() || !plan.sweep.entries().back().snake) return nullptr;
    for (const Series& series : plan.sweep.entries().back().series) {
        const Parameter& axis = series.parameter();
        const bool runs_down = series.spacing() < 0 || (series.spacing() > 0 && plan.sweep.size() > series.size());
        if (axis.motion.motor != nullptr && runs_down && !plan.approach.contains(&axis)) return &series;
    }
    return nullptr;
}

bool descends_within_row(const Plan& plan, std::int64_t step) {
    const std::int64_t length = plan.snaked->size();
    const bool is_reversed = step / length % 2 == 1;
    return (plan.snaked->spacing() > 0) == is_reversed && step % length > 0 && step % length < length - 1;
}

std::optional<std::string> warning_of_play(const Plan& plan) {
    const Series* rows = plan.snaked;
    if (rows == nullptr && plan.pacer && plan.sweep.has_rows()) {
        for (const Series& series : plan.sweep.entries().back().series) {
            if (series.flown() && series.spacing() < 0) rows = &series;
        }
    }
    if (rows == nullptr) return std::nullopt;
    const Parameter& axis = rows->parameter();
    const Play play = play_of(plan, axis);
    if (play.is_calibrated || play.error == 0) return std::nullopt;
    return fmt::format(
        "while {} moves down it may lag by up to its backlash of {}, as {} will say. 'lightbench calibrate delay' "
        "finds its play, and rows that all run up have none",
        axis.name, axis.format(axis.motion.motor->mechanics().backlash), error_column(axis).name);
}

}  // namespace lightbench::daemon

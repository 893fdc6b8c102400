#include "daemon/bench/trial_moves.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "daemon/bench/read_back.hpp"

namespace lightbench::daemon {
namespace {

using drivers::Finding;

/// Small, but so far beyond the tolerance that an axis which stands still cannot pass.
double step_of(const Parameter& axis) {
    const double tolerance = axis.tolerance.absolute;
    return std::clamp((axis.range.high - axis.range.low) / 20, 2.5 * tolerance, 20 * tolerance);
}

/// A target from which the way back is allowed too. It throws the last refusal if neither side has one.
Task<double> target_near(const Bench& bench, const Parameter& axis, double start) {
    Positions positions;
    if (bench.keep_out.involves(&axis)) positions = co_await bench.actuator.guarded_positions();
    const auto checked = [&](double target) {
        Positions at = positions;
        for (const auto& [from, to] : {std::pair(start, target), {target, start}}) {
            axis.check(to);
            axis.check_move(from, to);
            if (!at.empty()) bench.keep_out.route(at, {{&axis, to}});
        }
        return target;
    };
    try {
        co_return checked(start + step_of(axis));
    } catch (const Error&) {
        co_return checked(start - step_of(axis));
    }
}

Task<std::string> there_and_back(Bench& bench, const Parameter& axis) {
    double start = std::get<double>(co_await read_reconnecting(axis));
    // An axis may rest a count beyond the end of its range.
    const double nearest = std::clamp(start, axis.range.low, axis.range.high);
    if (std::abs(nearest - start) <= axis.tolerance.absolute) start = nearest;
    const double target = co_await target_near(bench, axis, start);
    const Duration began = monotonic_now();
    for (const double place : {target, start}) {
        const Settings move{{&axis, place}};
        co_await bench.actuator.apply(move);
    }
    co_return fmt::format("from {} to {} and back, in {:.2f} s", axis.format(start), axis.format(target),
                          (monotonic_now() - began).si());
}

}  // namespace

Task<std::vector<Finding>> try_small_moves(Bench& bench) {
    std::vector<Finding> findings;
    for (const Parameter& axis : bench.catalog.all()) {
        if (axis.role != Parameter::Role::axis || axis.instrument->is_ideal()) continue;
        const std::string& device = axis.instrument->name();
        Finding& finding = findings.emplace_back(Finding{device, "moving " + axis.name.substr(device.size() + 1)});
        if (!std::isfinite(axis.range.high - axis.range.low)) {
            finding.outcome = Finding::Outcome::warning;
            finding.detail = "not moved: its travel is not known";
            finding.remedy = "Add 'limits' to its device in the bench file";
            continue;
        }
        try {
            finding.detail = co_await there_and_back(bench, axis);
        } catch (const Error& error) {
            if (error.cause() == Cause::cancelled) throw;
            const bool was_refused = error.cause() == Cause::out_of_range;
            finding.outcome = was_refused ? Finding::Outcome::warning : Finding::Outcome::failed;
            finding.detail = (was_refused ? "not moved: " : "") + error.problem();
            finding.remedy = was_refused ? "Give it room on one side" : error.remedy();
        }
        if (finding.outcome == Finding::Outcome::failed) co_await bench.actuator.make_safe();
    }
    co_return findings;
}

}  // namespace lightbench::daemon

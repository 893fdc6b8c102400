// What a plan asks of the bench at each point.
#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "calibration/adjustments.hpp"
#include "daemon/plan/plan.hpp"

namespace lightbench::daemon {
namespace {

using Role = Parameter::Role;

std::int64_t count_before(std::int64_t steps, std::int64_t every) {
    return every == 0 ? 0 : (steps + every - 1) / every;
}

/// The wavelength of the light under `settings`, if it has just one.
std::optional<double> lone_line(const Bench& bench, const Settings& settings) {
    const auto is_lines = [](const Assignment& setting) { return setting.parameter->role == Role::wavelength; };
    const auto filters = std::ranges::count_if(settings, is_lines);
    if (filters == 0 && bench.path && bench.path->wavelength == nullptr) return bench.path->fixed_wavelength.si();
    if (filters != 1) return std::nullopt;
    const auto* line = std::get_if<double>(&std::ranges::find_if(settings, is_lines)->value);
    return line != nullptr ? std::optional(*line) : std::nullopt;
}

/// A power meter converts current to watts for the wavelength that it is told, so it follows a lone line.
void tell_meters(const Plan& plan, Settings& settings) {
    const std::optional<double> line = lone_line(plan.bench, settings);
    if (!line) return;
    for (const Instrument* detector : plan.detectors) {
        const Parameter* own = plan.bench.catalog.find(detector, Role::meter_wavelength);
        if (own == nullptr || find_value(settings, own) != nullptr) continue;
        own->check(*line);
        settings.push_back({own, *line});
    }
}

/// The twin knows where a stage is only through the selectors of the optics, so any other stays where it was
/// calibrated.
void require_twin_follows(const OpticalPath& path, const Settings& settings, const Settings& calibrated) {
    for (const auto& [axis, position] : settings) {
        if (axis->role != Role::axis || axis->dimension == Dimension::angle) continue;
        const auto sets_it = [&](const Parameter* selector) {
            const Value* choice = find_value(settings, selector);
            return choice != nullptr && find_value(selector->option(*choice).settings, axis) != nullptr;
        };
        if (std::ranges::count(path.ignored, axis) > 0 ||
            std::ranges::any_of(std::array{path.object, path.direction, path.device, path.task}, sets_it))
            continue;
        const auto* then = std::get_if<double>(find_value(calibrated, axis));
        const double slack = std::max(axis->tolerance.absolute, 1e-9 * std::abs(std::get<double>(position)));
        if (then != nullptr && std::abs(*then - std::get<double>(position)) <= slack) continue;
        throw Error(Cause::calibration,
                    fmt::format("the twin would not follow {} to {}{}", axis->name, axis->format(position),
                                then != nullptr ? ": it was calibrated at " + axis->format(*then) : ""),
                    "Measure the camera without 'compare', or calibrate there. If this axis does not change the image, "
                    "list it in the bench file's 'optics.ignore'");
    }
}

}  // namespace

std::int64_t Interleaving::points_for(std::int64_t steps) const {
    return steps + count_before(steps, dark_every) + count_before(steps, drift_every) +
           count_before(steps, reference_every);
}

std::pair<std::int64_t, PointKind> Interleaving::locate(std::int64_t point) const {
    if (dark_every == 0 && drift_every == 0 && reference_every == 0) return {point, PointKind::measure};
    std::int64_t step = 0;
    for (std::int64_t beyond = point + 1; beyond - step > 1;) {
        const std::int64_t middle = std::midpoint(step, beyond);
        (points_for(middle) <= point ? step : beyond) = middle;
    }
    std::int64_t next = points_for(step);
    for (const auto& [every, kind] : {std::pair(dark_every, PointKind::dark),
                                      {drift_every, PointKind::calibration},
                                      {reference_every, PointKind::reference}}) {
        if (every != 0 && step % every == 0 && next++ == point) return {step, kind};
    }
    return {step, PointKind::measure};
}

Settings Plan::settings_at(const Sweep::Coordinates& at) const {
    Settings settings;
    settings.reserve(fixed.size() + at.size());
    settings = fixed;
    sweep.append_settings(at, settings);
    return settings;
}

Step Plan::make_step(PointKind kind, Settings settings) const {
    if (kind == PointKind::calibration && interleaving.drift_every > 0) {
        const OpticalPath& path = *bench.path;
        assign(settings, {path.object, path.optics.calibration_object});
        if (path.device != nullptr) assign(settings, {path.device, "in"});
    }
    Step step{.kind = kind, .settings = bench.catalog.expanded(std::move(settings)), .average = average};

    if (kind == PointKind::dark) make_dark(step.settings);
    if (kind == PointKind::reference) {
        for (const Assignment& change : reference_settings) assign(step.settings, change);
    }
    require_calibrated_gain(step.settings);
    if (kind == PointKind::measure && calibrated_positions)
        require_twin_follows(*bench.path, step.settings, *calibrated_positions);
    if (kind == PointKind::measure && compare) {
        const Value* device = find_value(step.settings, bench.path->device);
        if (device != nullptr && *device == Value("out")) step.kind = PointKind::reference;
    }
    if (classify) classify->readout->align(step.settings, records);
    tell_meters(*this, step.settings);
    if (classify && kind == PointKind::measure) step.visits = classify->readout->visits(step.settings, records);
    if (!bench.path || (records.empty() && !equal_power)) return step;
    bench.path->add_trim(step.settings, records);
    step.lag = calibration::frame_lag(records);
    if (const Value* lines = find_value(step.settings, bench.path->wavelength); equal_power && lines != nullptr) {
        std::vector<double> amplitudes = numbers_in(*lines);
        for (double& value : amplitudes)
            value = calibration::amplitude_for_equal_power(records, Length::from_si(value)).si() *
                    bench.path->amplitude->range.high;
        assign(step.settings, {bench.path->amplitude, value_of(amplitudes)});
    }
    return step;
}

void Plan::add_amplitudes(Settings& settings) const {
    const Settings all = bench.catalog.expanded(settings);
    for (const auto& [parameter, value] : all) {
        if (parameter->role != Role::wavelength) continue;
        const Parameter* amplitude = bench.catalog.find(parameter->instrument, Role::amplitude);
        if (amplitude != nullptr && find_value(all, amplitude) == nullptr)
            settings.push_back({amplitude, amplitude->range.high});
    }
}

void Plan::require_calibrated_gain(const Settings& settings) const {
    if (calibrated_gain.empty()) return;
    const Parameter* gain = bench.catalog.find(bench.path->camera, Role::gain);
    const Value* value = find_value(settings, gain);
    if (value == nullptr || gain->format(*value) == calibrated_gain) return;
    throw Error(Cause::calibration,
                fmt::format("the run's calibrations hold for {} = {}, not {}", gain->name, calibrated_gain,
                            gain->format(*value)),
                "Set the gain back, or make a run for each gain");
}

Duration Plan::settle_time(const Parameter& parameter) const {
    const auto found = settle.find(&parameter);
    return found == settle.end() ? parameter.settle : std::max(found->second, parameter.settle);
}

Settings Plan::approach_moves(const Settings& changes, const std::vector<Value>& from) const {
    Settings moves;
    for (const auto& [axis, distance] : approach) {
        const Value* target = find_value(changes, axis);
        if (target == nullptr) continue;
        const auto* start = std::get_if<double>(&from[axis->index]);
        // An axis that is already travelling the right way has no slack to take up.
        if (start != nullptr && (std::get<double>(*target) - *start) * distance > 0) continue;
        moves.push_back({axis, std::get<double>(*target) - distance});
        try {
            axis->check(moves.back().value);
        } catch (const Error& error) {
            throw error.about("the approach");
        }
    }
    return moves;
}

void make_dark(Settings& settings) {
    const auto is_source = [](const Assignment& setting) { return setting.parameter->is_emission(); };
    const auto turn_off = [&](auto which) {
        bool found = false;
        for (Assignment& setting : settings) {
            if (!which(setting)) continue;
            setting.value = off;
            found = true;
        }
        return found;
    };
    // A lone source is best left warm, behind its shutter or its filter.
    if (std::ranges::count_if(settings, is_source) <= 1) {
        if (turn_off([&](const Assignment& each) { return each.parameter->role == Role::gate && !is_source(each); }))
            return;
        if (turn_off([](const Assignment& each) { return each.parameter->role == Role::passing; })) return;
    }
    turn_off([](const Assignment& each) {
        return each.parameter->role == Role::gate || each.parameter->role == Role::passing;
    });
}

}  // namespace lightbench::daemon

#include "daemon/plan/steps.hpp"

#include <algorithm>

#include "daemon/plan/backlash.hpp"

namespace lightbench::daemon {
namespace {

using Role = Parameter::Role;

/// The wavelength of the light under `settings`, if it has just one.
std::optional<double> lone_line(const Plan& plan, const Settings& settings) {
    const auto is_lines = [](const Assignment& setting) { return setting.parameter->role == Role::wavelength; };
    const auto filters = std::ranges::count_if(settings, is_lines);
    if (filters == 0 && plan.fixed_line) return plan.fixed_line->si();
    if (filters != 1) return std::nullopt;
    const auto* line = std::get_if<double>(&std::ranges::find_if(settings, is_lines)->value);
    return line != nullptr ? std::optional(*line) : std::nullopt;
}

/// A power meter converts current to watts for the wavelength that it is told, so it follows a lone line.
void tell_meters(const Plan& plan, Settings& settings) {
    const std::optional<double> line = lone_line(plan, settings);
    if (!line) return;
    for (const Detector* detector : plan.detectors) {
        const Parameter* own = plan.bench.catalog.find(detector->instrument, Role::meter_wavelength);
        if (own == nullptr || find_value(settings, own) != nullptr) continue;
        own->check(*line);
        settings.push_back({own, *line});
    }
}

Settings run_up_for(const Plan& plan, const Settings& changes, const std::vector<Value>& from) {
    Settings moves;
    for (const auto& [axis, distance] : plan.approach) {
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

}  // namespace

Settings settings_at(const Plan& plan, const Sweep::Coordinates& at) {
    Settings settings;
    settings.reserve(plan.fixed.size() + at.size());
    settings = plan.fixed;
    plan.sweep.append_settings(at, settings);
    return settings;
}

Step make_step(const Plan& plan, PointKind kind, Settings settings) {
    if (kind == PointKind::calibration) {
        for (const auto& part : plan.parts) part->aim_at_standard(settings);
    }
    Step step{.kind = kind, .settings = plan.bench.catalog.expanded(std::move(settings)), .average = plan.average};
    if (kind == PointKind::dark) make_dark(step.settings);
    if (kind == PointKind::reference) {
        for (const Assignment& change : plan.reference_settings) assign(step.settings, change);
    }
    plan.require_as_calibrated(step.settings);
    for (const auto& part : plan.parts) part->adjust(step);
    tell_meters(plan, step.settings);
    return step;
}

Step step_of_point(const Plan& plan, std::int64_t point, Sweep::Coordinates& at) {
    const auto [index, kind] = plan.interleaving.locate(point);
    plan.sweep.locate(index, at);
    Step step = make_step(plan, kind, settings_at(plan, at));
    step.grid_index = plan.sweep.flat_index(at);
    if (plan.snaked != nullptr && descends_within_row(plan, index) &&
        (kind == PointKind::measure || kind == PointKind::dark))
        step.descending = &plan.snaked->parameter();
    return step;
}

void describe(const Plan& plan, const Step& step, Observation& observation) {
    for (const auto& part : plan.parts) {
        try {
            part->describe(step, observation);
        } catch (const Error& error) {
            throw error.at(part->place);
        }
    }
}

Transition transition_to(const Plan& plan, const Settings& settings, const std::vector<Value>& applied) {
    Transition transition;
    for (const Assignment& setting : settings) {
        if (applied[setting.parameter->index] == setting.value) continue;
        transition.changes.push_back(setting);
        transition.settle = std::max(transition.settle, setting.parameter->settle);
        if (const auto own = plan.settle.find(setting.parameter); own != plan.settle.end())
            transition.settle = std::max(transition.settle, own->second);
    }
    transition.run_up = run_up_for(plan, transition.changes, applied);
    return transition;
}

std::string_view instruction_for(const Assignment& setting) {
    const Parameter& parameter = *setting.parameter;
    if (parameter.role == Role::prompt) return std::get<std::string>(setting.value);
    return parameter.role == Role::selector ? parameter.option(setting.value).instruction : std::string_view();
}

void add_amplitudes(const Catalog& catalog, Settings& settings) {
    const Settings all = catalog.expanded(settings);
    for (const auto& [parameter, value] : all) {
        if (parameter->role != Role::wavelength) continue;
        const Parameter* amplitude = catalog.find(parameter->instrument, Role::amplitude);
        if (amplitude != nullptr && find_value(all, amplitude) == nullptr)
            settings.push_back({amplitude, amplitude->range.high});
    }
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

#include "daemon/experiments/optics/shot_rig.hpp"

#include "calibration/adjustments.hpp"

namespace lightbench::daemon {

using Role = Parameter::Role;

Step ShotRig::step_for(const calibration::Shot& shot) const {
    const bool dark = shot.scene.lines.empty();
    Settings settings = dark ? Settings() : path_.settings_for(shot.scene);
    // Light reaches the camera only with some task's device in its place.
    if (!dark && path_.task != nullptr && !path_.optics.tasks.empty())
        settings.push_back({path_.task, shot.task.empty() ? path_.optics.tasks.front().name : shot.task});
    settings.push_back(
        {catalog_.find(path_.camera, Role::exposure), shot.exposure ? Value(shot.exposure->si()) : "auto"});

    Step step = rig_.step_with(settings);
    step.average = shot.frames;
    step.lagging = path_.camera;
    if (region_ != rig_.plan().detectors.front()->format) step.region = region_;
    step.lag = shot.lag.value_or(calibration::frame_lag(rig_.records()));
    path_.add_trim(step.settings, shot.trim.value_or(calibration::trim_for(path_.optics, rig_.records(), shot.scene)));
    if (dark) make_dark(step.settings);
    const auto insert = [&](const Settings& changes) {
        for (const Assignment& change : changes) assign(step.settings, change);
    };
    if (shot.pattern) insert({{path_.projector, Picture{"spot", shot.pattern}}});
    if (shot.diffuser) insert(path_.diffuser_settings);
    if (shot.line_filter) insert(path_.line_filter_settings.at(*shot.line_filter));
    for (const auto& [name, value] : shot.settings) {
        const Parameter& parameter = catalog_.at(name);
        parameter.check(value);
        insert({{&parameter, value}});
    }
    return step;
}

std::vector<Frame> ShotRig::measure(const calibration::Shot& shot) {
    return rig_.capture(step_for(shot), *path_.camera);
}

double ShotRig::read(const calibration::Shot& shot, const std::string& parameter) {
    const Parameter& reading = catalog_.at(parameter);
    calibration::Shot tuned = shot;
    const Parameter* wavelength = catalog_.find(reading.instrument, Role::meter_wavelength);
    if (!shot.scene.lines.empty() && reading.role == Role::reading && wavelength != nullptr)
        tuned.settings[wavelength->name] = shot.scene.lines.at(0).wavelength.si();
    Step step = step_for(tuned);
    step.detects = false;
    return rig_.read(std::move(step), reading);
}

std::optional<std::string> ShotRig::obstacle(const calibration::Shot& shot) {
    try {
        rig_.check_way(step_for(shot));
        return std::nullopt;
    } catch (const Error& error) {
        if (error.cause() != Cause::out_of_range) throw;
        return error.problem();
    }
}

void ShotRig::rest(const std::string& instruction) {
    Step step = step_for({.exposure = path_.optics.shortest_exposure, .lag = 0});
    for (Assignment& setting : step.settings) {
        if (setting.parameter->role == Role::gate) setting.value = off;
    }
    if (!instruction.empty()) step.settings.push_back({catalog_.find("operator"), instruction});
    rig_.take(std::move(step));
}

}  // namespace lightbench::daemon

#include "daemon/engine/rig.hpp"

#include "calibration/adjustments.hpp"

namespace lightbench::daemon {

using Role = Parameter::Role;

namespace {

/// Adds what a shot asks of the camera and of what it looks at.
void aim(Feed::Request& request, const calibration::Shot& shot, const Bench& bench,
         const calibration::Records& records) {
    const OpticalPath& path = bench.optical_path();
    const bool dark = shot.scene.lines.empty();
    Settings changes = dark ? Settings() : path.settings_for(shot.scene);
    // Light reaches the camera only with some task's device in its place.
    if (!dark && path.task != nullptr && !path.optics.tasks.empty())
        changes.push_back({path.task, shot.task.empty() ? path.optics.tasks.front().name : shot.task});
    changes.push_back(
        {bench.catalog.find(path.camera, Role::exposure), shot.exposure ? Value(shot.exposure->si()) : "auto"});
    for (Assignment& change : changes) assign(request.settings, std::move(change));
    const calibration::Trim trim = shot.trim.value_or(calibration::trim_for(path.optics, records, shot.scene));
    const int lag = shot.lag.value_or(calibration::frame_lag(records));
    request.finish = [&path, shot, dark, trim, lag, finish = std::move(request.finish)](Step& step) {
        step.average = shot.frames;
        step.lag = lag;
        path.add_trim(step.settings, trim);
        if (dark) make_dark(step.settings);
        if (shot.pattern) assign(step.settings, {path.projector, Picture{"spot", shot.pattern}});
        if (shot.diffuser) {
            for (const Assignment& setting : path.diffuser_settings) assign(step.settings, setting);
        }
        finish(step);
    };
}

}  // namespace

std::int64_t FeedRig::take(const calibration::Shot& shot, std::function<void(Step&)> finish) {
    Settings overrides;
    for (const auto& [name, value] : shot.settings) overrides.push_back({&with_.bench.catalog.at(name), value});
    for (const auto& [parameter, value] : overrides) parameter->check(value);
    Feed::Request request{order_->plan->fixed, [overrides, finish = std::move(finish)](Step& step) {
                              for (const Assignment& setting : overrides) assign(step.settings, setting);
                              if (finish) finish(step);
                          }};
    if (!order_->plan->detectors.empty()) aim(request, shot, with_.bench, order_->records);
    return take(request);
}

std::int64_t FeedRig::take(const Feed::Request& request) {
    for (const auto& [parameter, value] : request.settings) parameter->check(value);

    const std::int64_t point = with_.loop.call([&] { return order_->feed->add({request}); });
    for (;;) {
        const auto version = with_.progress.version();
        const RunView run = with_.progress.view(reader_.run(order_->run));
        if (run.points > point) return point;
        if (!run.under_way()) throw why_stopped(run);
        with_.progress.wait(version, 1_s);
    }
}

double FeedRig::value_at(std::int64_t point, const std::string& parameter) {
    return std::get<double>(reader_.points(order_->run, point, point + 1).find(parameter)->at(0));
}

std::vector<Frame> FeedRig::frames_at(std::int64_t point, const std::string& camera) {
    return reader_.frames(order_->run, point, camera);
}

std::vector<Frame> FeedRig::measure(const calibration::Shot& shot) {
    return frames_at(take(shot, {}), with_.bench.path->camera->name());
}

double FeedRig::read(const calibration::Shot& shot, const std::string& parameter) {
    const Parameter& reading = with_.bench.catalog.at(parameter);
    calibration::Shot tuned = shot;
    // A power meter converts current to watts for the wavelength that it is told.
    const Parameter* wavelength = with_.bench.catalog.find(reading.instrument->name() + ".wavelength");
    if (!shot.scene.lines.empty() && reading.role == Role::reading && wavelength != nullptr && wavelength->settable()) {
        tuned.settings[wavelength->name] = shot.scene.lines.at(0).wavelength.si();
    }
    return value_at(take(tuned, [&reading](Step& step) { step.reading = &reading; }), parameter);
}

void FeedRig::rest(const std::string& instruction) {
    const Parameter* prompt = with_.bench.catalog.find("operator");
    take({.exposure = with_.bench.path->optics.shortest_exposure, .lag = 0}, [instruction, prompt](Step& step) {
        for (Assignment& setting : step.settings) {
            if (setting.parameter->role == Role::gate) setting.value = off;
        }
        if (!instruction.empty()) step.settings.push_back({prompt, instruction});
    });
}

void FeedRig::check_running() {
    const RunView run = with_.progress.view(reader_.run(order_->run));
    if (!run.under_way()) throw why_stopped(run);
}

}  // namespace lightbench::daemon

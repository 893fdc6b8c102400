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
    request.changes.emplace_back([&path, shot, dark, trim, lag](Step& step) {
        step.average = shot.frames;
        step.lag = lag;
        path.add_trim(step.settings, trim);
        if (dark) make_dark(step.settings);
        if (shot.pattern) assign(step.settings, {path.projector, Picture{"spot", shot.pattern}});
        if (shot.diffuser) {
            for (const Assignment& setting : path.diffuser_settings) assign(step.settings, setting);
        }
        if (shot.line_filter) {
            for (const Assignment& setting : path.line_filter_settings.at(*shot.line_filter))
                assign(step.settings, setting);
        }
    });
}

}  // namespace

Feed::Request FeedRig::request_for(const calibration::Shot& shot) const {
    Feed::Request request{order_->plan->fixed};
    if (!order_->plan->detectors.empty()) aim(request, shot, with_.bench, order_->records);
    for (const auto& [name, value] : shot.settings) {
        const Assignment setting{&with_.bench.catalog.at(name), value};
        setting.parameter->check(setting.value);
        request.changes.emplace_back([setting](Step& step) { assign(step.settings, setting); });
    }
    return request;
}

void FeedRig::keep(std::vector<calibration::Record> records) {
    for (calibration::Record& record : records)
        record.depends_on.merge(facts_for_record(with_.bench.facts, record.subject.kind));
    with_.store.add_calibrations(records, order_->run);
    for (calibration::Record& record : records) {
        auto& kept = order_->records[record.subject];
        kept = std::make_shared<calibration::Record>(std::move(record));
    }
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
    return frames_at(take(request_for(shot)), with_.bench.path->camera->name());
}

double FeedRig::read(const calibration::Shot& shot, const std::string& parameter) {
    const Parameter& reading = with_.bench.catalog.at(parameter);
    calibration::Shot tuned = shot;
    const Parameter* wavelength = with_.bench.catalog.find(reading.instrument, Role::meter_wavelength);
    if (!shot.scene.lines.empty() && reading.role == Role::reading && wavelength != nullptr)
        tuned.settings[wavelength->name] = shot.scene.lines.at(0).wavelength.si();
    Feed::Request request = request_for(tuned);
    request.changes.emplace_back([&reading](Step& step) { step.reading = &reading; });
    return value_at(take(request), parameter);
}

void FeedRig::rest(const std::string& instruction) {
    const Parameter* prompt = with_.bench.catalog.find("operator");
    Feed::Request request = request_for({.exposure = with_.bench.path->optics.shortest_exposure, .lag = 0});
    request.changes.emplace_back([instruction, prompt](Step& step) {
        for (Assignment& setting : step.settings) {
            if (setting.parameter->role == Role::gate) setting.value = off;
        }
        if (!instruction.empty()) step.settings.push_back({prompt, instruction});
    });
    take(request);
}

void FeedRig::check_running() {
    const RunView run = with_.progress.view(reader_.run(order_->run));
    if (!run.under_way()) throw why_stopped(run);
}

}  // namespace lightbench::daemon

#include "daemon/engine/rig.hpp"

#include "daemon/engine/calibrations.hpp"
#include "daemon/plan/forecast.hpp"

namespace lightbench::daemon {

Step ProcedureRig::step_with(const Settings& settings) const {
    Settings whole = plan().fixed;
    for (const Assignment& setting : settings) {
        setting.parameter->check(setting.value);
        assign(whole, setting);
    }
    return make_step(plan(), PointKind::calibration, std::move(whole));
}

void ProcedureRig::check_way(const Step& step) const {
    rehearse(plan(), facilities_.loop.wait(facilities_.bench.snapshot(plan().bystanders())), step);
}

std::int64_t ProcedureRig::take(Step step) {
    if (step.region) writer_.add_camera(name_of_region(step.lagging->name()), *step.region);
    const std::int64_t point = facilities_.loop.call([&] { return run_->feed->add({std::move(step)}); });
    await_point(point);
    return point;
}

store::Table ProcedureRig::take_all(std::vector<Step> steps) {
    const std::int64_t first = facilities_.loop.call([&] { return run_->feed->add({steps.begin(), steps.end()}); });
    await_point(first + std::ssize(steps) - 1);
    return reader_.points(run_->run, first, first + std::ssize(steps));
}

void ProcedureRig::await_point(std::int64_t point) {
    for (;;) {
        const auto version = facilities_.progress.version();
        const RunView run = facilities_.progress.view(reader_, run_->run);
        if (run.points > point) return;
        if (!run.under_way()) throw why_stopped(run);
        facilities_.progress.wait(version, 1_s);
    }
}

double ProcedureRig::read(Step step, const Parameter& parameter) {
    step.reading = &parameter;
    const std::int64_t point = take(std::move(step));
    return std::get<double>(reader_.points(run_->run, point, point + 1).find(parameter.name)->at(0));
}

std::vector<Frame> ProcedureRig::capture(Step step, const Instrument& camera) {
    const std::string name = step.region ? name_of_region(camera.name()) : camera.name();
    return reader_.frames(run_->run, take(std::move(step)), name);
}

void ProcedureRig::check_running() {
    const RunView run = facilities_.progress.view(reader_, run_->run);
    if (!run.under_way()) throw why_stopped(run);
}

void ProcedureRig::keep(std::vector<calibration::Record> records) {
    for (calibration::Record& record : records)
        record.depends_on.merge(facts_for_record(facilities_.bench.facts, record.subject.kind));
    facilities_.store.add_calibrations(records, run_->run);
    for (calibration::Record& record : records) {
        auto& kept = run_->records[record.subject];
        kept = std::make_shared<calibration::Record>(std::move(record));
    }
    facilities_.loop.call([&] { shift_selectors(facilities_.bench, run_->records); });
}

void ProcedureRig::drop_stale(const calibration::Conditions& now) {
    std::erase_if(run_->records, [&](const auto& entry) { return !changed_condition(*entry.second, now).empty(); });
}

}  // namespace lightbench::daemon

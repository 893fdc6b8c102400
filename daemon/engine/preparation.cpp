#include "daemon/engine/preparation.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "daemon/bench/loaded_files.hpp"
#include "daemon/engine/baseline.hpp"
#include "daemon/engine/calibrations.hpp"
#include "daemon/engine/same_bench.hpp"
#include "daemon/plan/backlash.hpp"

namespace lightbench::daemon {
namespace {

/// It also refuses a bench that does not answer.
Settings present_settings(const Facilities& facilities, const Plan& plan) {
    facilities.loop.wait(connect_all(facilities.bench.instruments(), plan.bystanders()));
    return facilities.loop.wait(facilities.bench.snapshot(plan.bystanders()));
}

calibration::Conditions conditions_with(store::Reader& reader, const Bench& bench, Settings present,
                                        const Settings& changes) {
    for (const Assignment& setting : bench.catalog.expanded(changes)) assign(present, setting);
    return conditions_in_force(reader, bench, present);
}

calibration::Conditions conditions_of_calibrating(store::Reader& reader, const Bench& bench, const Settings& present) {
    Settings changes;
    for (const auto& experiment : bench.experiments)
        std::ranges::copy(experiment->calibration_settings(), std::back_inserter(changes));
    return conditions_with(reader, bench, present, changes);
}

using SettingsVisitor = std::function<void(const Settings&)>;

/// `for_each` gives the settings of each step to its argument.
void check_points(store::Reader& reader, const Plan& plan, const calibration::Conditions& now,
                  const std::function<void(const SettingsVisitor&)>& for_each) {
    std::set<calibration::Subject> missing;
    store::Columns columns;
    for_each([&](const Settings& settings) {
        for (const PointKind kind : {PointKind::measure, PointKind::reference}) {
            if (kind == PointKind::reference && plan.interleaving.reference_every == 0) continue;
            const Step step = make_step(plan, kind, settings);
            Observation observation(columns, step.kind);
            describe(plan, step, observation);
            for (const auto& analysis : plan.analyses) {
                for (calibration::Subject& subject : analysis->calibrations_for(observation)) {
                    if (!plan.records.contains(subject)) missing.insert(std::move(subject));
                }
                if (missing.empty()) analysis->check(observation);
            }
        }
    });
    require_all(reader, plan.records, missing, now);
}

void add_warnings(Forecast& forecast, const Plan& plan, const std::filesystem::path& folder) {
    const auto room = DataSize::from_si(static_cast<double>(std::filesystem::space(folder).available));
    if (forecast.disk > room) {
        forecast.warnings.push_back(
            fmt::format("the run needs about {:.0f} MB and the disk has {:.0f} MB: it will stop there, "
                        "until you make room and resume it",
                        forecast.disk / 1_MB, room / 1_MB));
    }
    std::ranges::move(warnings_about(plan.bench.file.hooks), std::back_inserter(forecast.warnings));
    if (auto warning = warning_of_play(plan)) forecast.warnings.push_back(std::move(*warning));
    for (const auto& part : plan.parts) std::ranges::move(part->warnings(), std::back_inserter(forecast.warnings));
}

}  // namespace

calibration::Conditions present_conditions(const Facilities& facilities) {
    require_unchanged_files(facilities.bench.file);
    store::Reader reader(facilities.store.folder());
    return conditions_of_calibrating(reader, facilities.bench, present_settings(facilities, Plan(facilities.bench)));
}

void check_steps(const Facilities& facilities, const Plan& plan, const std::vector<Settings>& steps) {
    if (std::ranges::none_of(plan.parts, [](const auto& part) { return part->variety.has_value(); })) {
        for (const Settings& settings : steps) make_step(plan, PointKind::measure, settings);
        return;
    }
    store::Reader reader(facilities.store.folder());
    check_points(reader, plan, conditions_with(reader, plan.bench, {}, plan.fixed),
                 [&](const SettingsVisitor& visit) { std::ranges::for_each(steps, visit); });
}

Prepared prepare_plan(const Facilities& facilities, const File& file, bool adaptive) {
    require_unchanged_files(facilities.bench.file);
    const auto plan = read_plan(file, facilities.bench, adaptive);
    const Settings present = present_settings(facilities, *plan);
    store::Reader reader(facilities.store.folder());
    const calibration::Conditions now = conditions_with(reader, plan->bench, present, plan->fixed);
    if (!plan->parts.empty()) plan->records = records_in_force(reader, now, std::bind_front(&Plan::uses, plan));
    plan->start({reader, now, nullptr, facilities.twin});

    Prepared prepared{std::make_shared<PreparedRun>(PreparedRun{.plan = plan, .records = plan->records})};
    if (adaptive) {
        prepared.run->feed = std::make_shared<Feed>(facilities.loop.executor(), *plan, 0);
        prepared.run->last_request = plan->fixed;
    } else {
        prepared.forecast = rehearse(*plan, present);
    }
    add_warnings(prepared.forecast, *plan, facilities.store.folder());
    for (const auto& part : plan->parts) {
        if (adaptive || !part->variety) continue;
        try {
            check_points(reader, *plan, now,
                         [&](const SettingsVisitor& visit) { for_each_variant(*plan, *part->variety, visit); });
        } catch (const Error& error) {
            throw error.at(part->place);
        }
    }
    return prepared;
}

std::shared_ptr<PreparedRun> prepare_resuming(const Facilities& facilities, const store::Run& run) {
    if (run.kind != "plan" && run.kind != "adaptive") {
        throw Error(Cause::bad_input, fmt::format("a run of the kind '{}' cannot be resumed", run.kind),
                    "Start it again");
    }
    const Bench& bench = facilities.bench;
    store::Reader reader(facilities.store.folder());
    require_same_bench(reader, run, bench);
    require_unchanged_files(bench.file);
    const bool adaptive = run.kind == "adaptive";
    const auto plan = read_plan(reader.files(run.id).open(run.plan_path), bench, adaptive);
    require_same_choices(run, *plan);

    const auto prepared =
        std::make_shared<PreparedRun>(PreparedRun{.run = run.id,
                                                  .plan = plan,
                                                  .points_done = run.points,
                                                  .baseline = stored_baseline(reader, run.id, bench.catalog)});
    const Settings present = present_settings(facilities, *plan);
    const calibration::Conditions now = bench.restated(
        conditions_with(reader, bench, prepared->baseline.empty() ? present : prepared->baseline, plan->fixed),
        run.bench);
    prepared->records = plan->records = records_of_run(reader, run.id, now);
    plan->start({reader, now, &run, facilities.twin});
    if (adaptive) {
        prepared->feed = std::make_shared<Feed>(facilities.loop.executor(), *plan, run.points);
        prepared->last_request = last_request(reader, run, *plan);
    } else {
        rehearse(*plan, present, run.points);
    }
    return prepared;
}

std::shared_ptr<PreparedRun> prepare_calibration(const Facilities& facilities, const std::string& name,
                                                 std::vector<Length> wavelengths) {
    const Bench& bench = facilities.bench;
    require_unchanged_files(bench.file);
    const auto offering = std::ranges::find_if(
        bench.experiments, [&](const auto& each) { return std::ranges::count(each->procedures(), name) > 0; });
    if (offering == bench.experiments.end()) {
        const std::vector<std::string> names = bench.procedures();
        if (!names.empty())
            throw Error(Cause::not_found, "this bench has no calibration '" + name + "'", suggest(name, names));
        throw Error(
            Cause::bad_input,
            fmt::format("the bench file has none of the sections '{}'", fmt::join(experiment_sections(), "', '")),
            "Add the one that describes what is to be calibrated");
    }
    store::Reader reader(facilities.store.folder());
    Settings present = present_settings(facilities, Plan(facilities.bench));
    const calibration::Conditions now = conditions_of_calibrating(reader, bench, present);
    const CalibrationRequest request{
        name, std::move(wavelengths), std::move(present), now, sound_records_in_force(reader, now), facilities.twin};
    const auto plan = std::make_shared<Plan>(bench);
    plan->name = "calibrate " + name;
    plan->fixed = (*offering)->calibration_settings();
    Procedure procedure = (*offering)->prepare(request, *plan);
    if (!procedure) return nullptr;
    plan->start({reader, now, nullptr, facilities.twin});
    return std::make_shared<PreparedRun>(
        PreparedRun{.plan = plan,
                    .records = plan->records,
                    .feed = std::make_shared<Feed>(facilities.loop.executor(), *plan, 0),
                    .procedure = std::move(procedure)});
}

}  // namespace lightbench::daemon

// Finds each detector's delay and a motor's play. Stepped passes each way differ by the play alone, and flown ones by
// the play and by the distance that the axis covers during the delay.
#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "common/quantile.hpp"
#include "daemon/engine/rig.hpp"
#include "daemon/experiments/delay/shift.hpp"
#include "daemon/plan/backlash.hpp"
#include "daemon/plan/flight/flight.hpp"
#include "daemon/plan/flight/probe.hpp"
#include "daemon/plan/steps.hpp"

namespace lightbench::daemon {
namespace {

constexpr std::int64_t fewest_points = 15;
constexpr std::int64_t most_points = 2000;

Series series_in(const yaml::Node& sweep, const Catalog& catalog) {
    const auto entries = sweep.entries();
    if (entries.size() != 1) sweep.fail("this needs one axis", "Write it as 'stage.x: {from, to, points}'");
    const auto& [name, range] = entries.front();
    Series series(catalog.axis(name, range), range);
    require_flyable(series, range);
    if (series.size() < fewest_points || series.size() > most_points)
        range.fail(fmt::format("a pass needs {} to {} points", fewest_points, most_points), "Change their number");
    return series;
}

/// A meter's reading, a camera's mean, or the sum of an array. Points that lack any of it are left out.
Profile profile_of(const store::Table& pass, const Parameter& axis, const Detector& detector) {
    Profile profile;
    const auto* signals = pass.find(detector.name() + (detector.format ? ".mean" : ""));
    for (std::size_t row = 0; signals != nullptr && row < signals->size(); ++row) {
        double signal = NAN;
        if (const auto* number = std::get_if<double>(&signals->at(row))) signal = *number;
        if (const auto* array = std::get_if<store::Array>(&signals->at(row)))
            signal = std::reduce((*array)->begin(), (*array)->end());
        if (std::isfinite(signal)) profile.points.push_back({std::get<double>(pass.find(axis.name)->at(row)), signal});
    }
    return profile;
}

double speed_in(const store::Table& pass, const Parameter& axis) {
    const auto change = [](const std::vector<store::Cell>& cells, std::size_t row) {
        return std::get<double>(cells[row]) - std::get<double>(cells[row - 1]);
    };
    std::vector<double> speeds;
    for (std::size_t row = 1; row < pass.points.size(); ++row)
        speeds.push_back(
            std::abs(change(*pass.find(axis.name), row) / change(*pass.find("time", store::Role::about), row)));
    return quantile_of(speeds, 0.5);
}

class UsesTiming final : public PlanPart {
public:
    std::optional<bool> uses(const calibration::Subject& subject) const override {
        return subject.kind == "delay" || subject.kind == "play" ? std::optional(true) : std::nullopt;
    }
};

class DelayExperiment final : public Experiment {
public:
    explicit DelayExperiment(const Bench& bench)
        : bench_(bench),
          section_(bench.file.root["delay"].allow_keys({"set", "sweep", "measure"})),
          series_(series_in(section_["sweep"], bench.catalog)) {
        if (const auto set = section_.find("set")) settings_ = bench.catalog.parse_settings(*set);
        if (find_value(settings_, &axis()) != nullptr)
            section_["set"].fail(axis().name + " is set in two places", "Keep it in the sweep");
        for (const yaml::Node& name : section_["measure"].one_or_more())
            detectors_.push_back(name.blame([&] { return &bench.detector(bench.instrument(name.text())); }));
        if (detectors_.empty()) section_["measure"].fail("this names no detector", "Name one");
    }

    std::shared_ptr<PlanPart> join(Plan& plan, const yaml::Node& /*file*/) const override {
        const auto needs_timing = [](const Sweep::Entry& entry) {
            return std::ranges::any_of(entry.series, [&](const Series& series) {
                return series.flown() || (entry.snake && series.parameter().motion.motor != nullptr);
            });
        };
        return std::ranges::any_of(plan.sweep.entries(), needs_timing) ? std::make_shared<UsesTiming>() : nullptr;
    }

    calibration::Conditions conditions(const Settings& /*settings*/) const override {
        calibration::Conditions all;
        for (const auto& instrument : bench_.instruments()) all.insert(condition_of(*instrument));
        return all;
    }

    std::vector<std::string> procedures() const override { return {"delay"}; }

    Procedure prepare(const CalibrationRequest& /*request*/, Plan& plan) const override {
        plan.fixed = settings_;
        add_amplitudes(bench_.catalog, plan.fixed);
        for (const Detector* detector : detectors_) plan.measure(*detector);
        plan.pacer = make_flight(plan, series_, section_["sweep"]);
        return [this](ProcedureRig& rig) { rig.keep(calibrate(rig)); };
    }

private:
    struct Passes {
        store::Table up;
        store::Table down;
    };

    const Parameter& axis() const { return series_.parameter(); }

    static std::pair<std::string, std::string> condition_of(const Instrument& instrument) {
        return {instrument.name() + ".instrument", instrument.driver().name + " " + instrument.identity().serial};
    }

    Passes pass_each_way(ProcedureRig& rig, bool flown) const {
        std::vector<Step> steps;
        for (std::int64_t index = 0; index < series_.size(); ++index) {
            steps.push_back(rig.step_with({{&axis(), series_[index]}}));
            if (flown) steps.back().kind = PointKind::measure;
        }
        if (series_.spacing() < 0) std::ranges::reverse(steps);
        Passes passes{.up = rig.take_all(steps)};
        std::ranges::reverse(steps);
        if (!flown) {
            // The axis stands at the top, where it arrived moving up.
            steps.erase(steps.begin());
            for (Step& step : steps) step.descending = &axis();
        }
        passes.down = rig.take_all(std::move(steps));
        return passes;
    }

    Shift shift_in(const Passes& passes, const Detector& detector) const {
        const Shift shift =
            shift_between(profile_of(passes.up, axis(), detector), profile_of(passes.down, axis(), detector));
        if (shift.error < std::abs(series_.spacing()) / 2) return shift;
        throw Error(
            Cause::calibration,
            fmt::format("{} does not show the same peak or edge both ways along {}", detector.name(), axis().name),
            "Turn light on in 'delay', and sweep across one that is several points wide");
    }

    std::vector<calibration::Record> calibrate(ProcedureRig& rig) const {
        const Passes stepped = pass_each_way(rig, false);
        Shift at_rest{0, INFINITY};
        for (const Detector* detector : detectors_) {
            if (const Shift shift = shift_in(stepped, *detector); shift.error < at_rest.error) at_rest = shift;
        }
        const double play = std::max(-at_rest.distance, 0.0);
        std::vector<calibration::Record> records{
            {.subject = play_subject(axis()),
             .depends_on = {condition_of(*axis().instrument)},
             .values = {{"play", play}, {"play_error", at_rest.error}},
             .summary = fmt::format("{} lags by {} on the way down", axis().name, axis().format(rounded(play)))}};

        const Passes flown = pass_each_way(rig, true);
        const double closing_speed = speed_in(flown.up, axis()) + speed_in(flown.down, axis());
        for (const Detector* detector : detectors_) {
            const Shift shift = shift_in(flown, *detector);
            const Duration delay = 1_s * ((shift.distance + play) / closing_speed);
            const Duration error = 1_s * (std::hypot(shift.error, at_rest.error) / closing_speed);
            records.push_back({.subject = delay_subject(*detector->instrument),
                               .depends_on = {condition_of(*detector->instrument)},
                               .values = {{"delay", delay.si()}, {"delay_error", error.si()}},
                               .summary = fmt::format("{} measures {:.2f} ± {:.2f} ms later than it would seem",
                                                      detector->instrument->name(), delay / 1_ms, error / 1_ms)});
        }
        return records;
    }

    double rounded(double distance) const {
        const double digit = axis().dimension == Dimension::angle ? (0.001_deg).si() : (1_nm).si();
        return std::round(distance / digit) * digit;
    }

    const Bench& bench_;
    yaml::Node section_;
    Series series_;
    Settings settings_;
    std::vector<const Detector*> detectors_;
};

}  // namespace

ExperimentKind delay_kind() {
    return {.section = "delay", .make = make_experiment<DelayExperiment>, .harmless = {"/delay"}};
}

}  // namespace lightbench::daemon

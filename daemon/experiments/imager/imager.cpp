#include "daemon/experiments/imager/imager.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "daemon/engine/baseline.hpp"
#include "daemon/engine/same_bench.hpp"
#include "daemon/experiments/imager/comparing.hpp"
#include "daemon/experiments/optics/optics.hpp"
#include "daemon/store/database.hpp"

namespace lightbench::daemon {
namespace {

using Role = Parameter::Role;

bool is_part_of(const Parameter* selector, const Parameter* parameter) {
    return selector != nullptr &&
           (selector == parameter || std::ranges::any_of(selector->options, [&](const auto& option) {
                return find_value(option.settings, parameter) != nullptr;
            }));
}

std::optional<Error> objection_to_drift(Length most, const Observation& check) {
    const std::optional<double> metres = check.number("drift");
    if (metres && *metres <= most.si()) return std::nullopt;
    return Error(Cause::calibration,
                 metres ? fmt::format("the image has drifted by {:.1f} um since calibration", *metres * 1e6)
                        : "the check for drift could not find the calibration object",
                 "Realign it and resume, or calibrate again for a new run");
}

/// The part of a plan that has `compare: true`.
class Comparing final : public PlanPart {
public:
    Comparing(const OpticsExperiment& optics, Plan& plan) : optics_(optics), path_(optics.path), plan_(plan) {
        plan.measure(plan.bench.detector(*path_.camera));
        plan.has_dark_calibration = true;
        // Efficiency needs a reference. A plan that names `device` takes its own, and nobody is called for each point.
        if (path_.device != nullptr && !plan.names(path_.device) && path_.device->option("out").instruction.empty())
            plan.interleaving.reference_every = 1;
        if (path_.device != nullptr) plan.reference_settings = plan.bench.catalog.expanded({{path_.device, "out"}});
        optics.place_tied_axes(plan);
        plan.set_by_default(path_.device, "in");
        plan.set_by_default(path_.direction, "forward");
        plan.set_by_default(plan.bench.catalog.find(path_.camera, Role::exposure), "auto");
        const auto matters = [&path = path_](const Parameter& parameter) {
            return std::ranges::count(std::array{path.wavelength, path.amplitude, path.direction, path.device},
                                      &parameter) > 0;
        };
        variety = {matters, 100'000, "the plan compares over 100,000 settings of the lines"};
    }

    std::optional<bool> uses(const calibration::Subject&) const override { return true; }

    Analyses start(const RunStart& run) override {
        for (const std::string& object : path_.object->choices) {
            if (run.resumed != nullptr && !run.resumed->bench.contains("object = " + object))
                throw other_bench(*run.resumed, "the new object '" + object + "' would change pcc_capture_others");
        }
        calibration::Optics optics = optics_.hold_calibrated(plan_, run);
        find_calibrated_positions(run.reader);
        return {make_comparison(path_.camera->name(), std::move(optics), plan_.records, run.twin),
                make_efficiency(takes_references())};
    }

    std::vector<std::string> warnings() const override {
        std::vector<std::string> warnings = warnings_of_unlit_gates(plan_);
        if (path_.device != nullptr && !plan_.is_adaptive && !takes_references())
            warnings.insert(warnings.begin(), "the plan never takes the device out, so no efficiency is measured");
        return warnings;
    }

    void aim_at_standard(Settings& settings) const override {
        assign(settings, {path_.object, path_.optics.calibration_object});
        if (path_.device != nullptr) assign(settings, {path_.device, "in"});
    }

    void adjust(Step& step) const override {
        if (step.kind != PointKind::measure) return;
        if (calibrated_positions_) require_twin_follows(step.settings);
        const Value* device = find_value(step.settings, path_.device);
        if (device != nullptr && *device == Value("out")) step.kind = PointKind::reference;
    }

    void describe(const Step& step, Observation& observation) const override {
        if (step.kind == PointKind::dark) return;
        std::vector<std::string> lighting;
        for (const auto& [parameter, value] : step.settings) {
            if (parameter->role == Role::exposure || parameter->role == Role::prompt) continue;
            if (is_part_of(path_.direction, parameter) || is_part_of(path_.device, parameter)) continue;
            // The trim of the object's stages differs by direction.
            if (parameter != path_.object && is_part_of(path_.object, parameter)) continue;
            lighting.push_back(parameter->name + "=" + parameter->format(value));
        }
        std::ranges::sort(lighting);
        observation.put(scene_column, to_text({path_.scene(step.settings),
                                               store::content_key(fmt::format("{}", fmt::join(lighting, ";")))}));
    }

private:
    /// Whether any of the plan's points has the device out of the beam.
    bool takes_references() const {
        if (plan_.interleaving.reference_every > 0 && find_value(plan_.reference_settings, path_.device) != nullptr)
            return true;
        for (const Sweep::Entry& entry : plan_.sweep.entries()) {
            for (const Series& series : entry.series) {
                for (std::int64_t index = 0; &series.parameter() == path_.device && index < series.size(); ++index) {
                    if (series[index] == Value("out")) return true;
                }
            }
        }
        return false;
    }

    void find_calibrated_positions(store::Reader& reader) {
        const auto entries = reader.calibrations();
        const auto newest = std::find_if(entries.rbegin(), entries.rend(), [&](const store::CalibrationEntry& entry) {
            const calibration::Record* used = find(plan_.records, entry.record.subject);
            return used != nullptr && used->id == entry.record.id && used->subject.kind == "registration";
        });
        if (newest == entries.rend()) return;
        const Catalog& catalog = plan_.bench.catalog;
        Settings positions = newest->run != 0 ? stored_baseline(reader, newest->run, catalog) : Settings();
        for (const Assignment& setting : catalog.expanded(path_.calibration_settings)) assign(positions, setting);
        calibrated_positions_ = std::move(positions);
    }

    /// The twin knows where a stage is only through the selectors and the ties of the optics, so any other stays
    /// where it was calibrated.
    void require_twin_follows(const Settings& settings) const {
        for (const auto& [axis, position] : settings) {
            if (axis->role != Role::axis || axis->dimension == Dimension::angle) continue;
            const auto sets_it = [&](const Parameter* selector) {
                const Value* choice = find_value(settings, selector);
                return choice != nullptr && find_value(selector->option(*choice).settings, axis) != nullptr;
            };
            if (std::ranges::count(path_.ignored, axis) > 0 || std::ranges::count(path_.ties, axis, &Tie::axis) > 0 ||
                std::ranges::any_of(std::array{path_.object, path_.direction, path_.device, path_.task}, sets_it))
                continue;
            const auto* then = std::get_if<double>(find_value(calibrated_positions_.value(), axis));
            const double slack = std::max(axis->tolerance.absolute, 1e-9 * std::abs(std::get<double>(position)));
            if (then != nullptr && std::abs(*then - std::get<double>(position)) <= slack) continue;
            throw Error(Cause::calibration,
                        fmt::format("the twin would not follow {} to {}{}", axis->name, axis->format(position),
                                    then != nullptr ? ": it was calibrated at " + axis->format(*then) : ""),
                        "Say what it moves in the bench file's 'optics.follows', or calibrate there. If this axis does "
                        "not change "
                        "the image, list it in 'optics.ignore'");
        }
    }

    const OpticsExperiment& optics_;
    const OpticalPath& path_;
    Plan& plan_;
    /// Where the axes stood while the sensor was registered. No value if it has not been.
    std::optional<Settings> calibrated_positions_;
};

class Imager final : public Experiment {
public:
    explicit Imager(const Bench& bench) : optics_(optics_of(bench)) {}

    std::shared_ptr<PlanPart> join(Plan& plan, const yaml::Node& file) const override {
        const bool compares = file.get("compare", false);
        if (const auto drift = file.find("drift")) {
            plan.interleaving.calibration_every =
                drift->allow_keys({"every", "limit"})["every"].integer(1, Sweep::most_points);
            if (const auto limit = drift->find("limit"))
                plan.review = std::bind_front(objection_to_drift, abs(limit->as<Length>()));
            if (!compares) drift->fail("drift is measured against the twin", "Add 'compare: true'");
        }
        if (!compares) return nullptr;
        auto part = std::make_shared<Comparing>(optics_, plan);
        part->place = file["compare"].place();
        return part;
    }

    bool reserves(const std::string& name) const override {
        return std::ranges::count(score_columns(), name, &store::Column::name) > 0;
    }

private:
    const OpticsExperiment& optics_;
};

}  // namespace

ExperimentKind imager_kind() {
    return {.section = "optics",
            .make = make_experiment<Imager>,
            .plan_keys = {"compare", "drift"},
            .reprocess = reprocess_compared,
            .report = report::report_compared,
            .report_records = report::fit_section};
}

}  // namespace lightbench::daemon

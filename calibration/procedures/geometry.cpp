// How the stages move the object, and where the slide's objects really are. Both look with the device out.
#include "calibration/procedures/geometry.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "calibration/adjustments.hpp"
#include "calibration/model.hpp"
#include "calibration/procedures/find/find.hpp"
#include "common/svg_plot.hpp"

namespace lightbench::calibration {
namespace {

constexpr std::size_t most_objects = 25;

bool has_slide_stage(const Optics& optics) {
    return optics.can_take_out && !optics.stages[slide_x].empty() && !optics.stages[slide_y].empty();
}

void require_slide_stage(const Optics& optics) {
    require_key(optics.can_take_out, "selectors.device", "a way to take the device out");
    require_key(has_slide_stage(optics), "optics.stages", "the slide's x and y stages");
}

/// What one stage does for each unit of its travel, and how much travel is lost on reversing.
struct StageResponse {
    std::array<double, 3> slope;  ///< Of the shadow's x and y, and of the distance.
    Length backlash;
    std::array<double, 2> further;  ///< The slopes of x and y over the next stretch of travel.
    Parts magnifications;
};

StageResponse probe_stage(const Context& context, Rig& rig, Shot shot, const Placement& near, Stage stage) {
    const Optics& optics = context.optics;
    const bool sideways = stage == slide_x || stage == slide_y;
    const Length step = optics.design.input.pitch * optics.design.input.pixels.columns / 30;
    const Length start = (*shot.trim)[stage];
    std::vector<std::array<Length, 3>> poses;
    StageResponse response{};
    // The first only sets the side from which the next is reached. A focus stage's backlash is not sought.
    for (const int steps : {-2, -1, 1, 2, 1}) {
        if (steps == 2 && !sideways) break;
        (*shot.trim)[stage] = start + steps * step;
        const Snapshot snapshot = take_snapshot(context, rig, shot);
        if (steps == -2) continue;
        const Pose pose = pose_in(context, snapshot, near);
        poses.push_back({-pose.sensor.x, -pose.sensor.y, pose.distance});
        if (sideways) response.magnifications.push_back(pose.magnification);
    }
    for (int part = sideways ? 0 : 2; part < (sideways ? 2 : 3); ++part) {
        response.slope[part] = (poses[1][part] - poses[0][part]) / (2 * step);
        if (!sideways) continue;
        response.backlash += response.slope[part] * (poses[3][part] - poses[1][part]);
        response.further[part] = (poses[2][part] - poses[1][part]) / step;
    }
    const double scale = std::hypot(response.slope[0], response.slope[1], response.slope[2]);
    if (std::abs(scale - 1) > 0.25) throw wrong_scale(optics, stage, scale);
    return response;
}

/// What the frames have in common. They all show one object, so their mean is no surer than each.
Estimate common_magnification(const Parts& frames) {
    Estimate mean;
    for (const auto& [value, error] : frames) {
        mean.value += value / static_cast<double>(frames.size());
        mean.error += error / static_cast<double>(frames.size());
    }
    if (!std::isfinite(mean.error)) return {1, mean.error};
    return {mean.value, covering_error(mean.error, {frames})};
}

/// Where the slide's x and y stages move the object's shadow, for a unit of travel.
struct Axes {
    std::array<std::array<double, 2>, 2> of_stage;

    double determinant() const { return of_stage[0][0] * of_stage[1][1] - of_stage[1][0] * of_stage[0][1]; }
    double scale() const { return std::sqrt(std::abs(determinant())); }
    double skew() const {
        return std::atan((of_stage[0][0] * of_stage[1][0] + of_stage[0][1] * of_stage[1][1]) / std::abs(determinant()));
    }
};

/// A lead screw's pitch and a guide's straightness vary along the travel, so each stage is taken in turn from its
/// `further` stretch.
double error_of(double (Axes::*figure)() const, const Axes& axes, const Axes& further, double noise) {
    for (const Stage stage : {slide_x, slide_y}) {
        Axes other = axes;
        other.of_stage[stage] = further.of_stage[stage];
        noise = covering_error(noise, {{{(axes.*figure)()}, {(other.*figure)()}}});
    }
    return noise;
}

std::vector<Record> run_stage(const Context& context, Rig& rig) {
    const Optics& optics = context.optics;
    require_slide_stage(optics);
    if (optics.design.magnification() != 1) {
        throw unsound("the stages cannot be calibrated behind an objective that magnifies",
                      "Make its magnification 1, and give the output's and the camera's pitch as they are before it");
    }
    Shot shot{scene_in(View::device_out, optics.calibration_object, middle_line(context))};
    shot.trim = trim_for(optics, context.records, shot.scene);
    const Snapshot first = take_snapshot(context, rig, shot);
    shot.exposure = first.corrected.exposure;
    const Located located = locate_in(context, first, std::nullopt);

    Record record = new_record(context, {"stage", ""}, {"camera.serial", "stages"});
    auto& values = record.values;
    Plot plot{
        "Where the object goes for each stage's travel", "x, per unit of travel", "y, per unit of travel", {}, {-1, 1}};
    Length backlash;
    Axes axes{};
    Axes further{};
    Parts magnifications;
    for (const Stage stage : {slide_x, slide_y, slide_z, sensor_z}) {
        if (optics.stages[stage].empty()) continue;
        const auto [slope, lost, next_slope, seen] = probe_stage(context, rig, shot, located.placement, stage);
        const std::string name = stage_names[stage];
        if (stage >= slide_z) {
            // A focus stage knows its own scale better than a defocused image does.
            values["gap_per_" + name] = std::copysign(1, slope[2]);
            continue;
        }
        magnifications.insert(magnifications.end(), seen.begin(), seen.end());
        values["backlash_" + name] = lost.si();
        axes.of_stage[stage] = {slope[0], slope[1]};
        further.of_stage[stage] = next_slope;
    }
    const Estimate magnification = common_magnification(magnifications);
    for (const Stage stage : {slide_x, slide_y}) {
        const std::string name = stage_names[stage];
        const double x = values["x_per_" + name] = axes.of_stage[stage][0] / magnification.value;
        const double y = values["y_per_" + name] = axes.of_stage[stage][1] / magnification.value;
        values["backlash_" + name] /= magnification.value * magnification.value;
        backlash = std::max(backlash, abs(Length::from_si(values["backlash_" + name])));
        plot.series.push_back({optics.stages[stage], {{0, 0}, {x, y}}});
    }
    const double determinant = axes.determinant();
    if (std::abs(determinant) < 0.5)
        throw unsound("the slide's two stages move it the same way", "Check 'optics.stages'");
    values["skew"] = axes.skew();
    // Each slope is the difference of two places, a fifteenth of the field apart.
    const double noise =
        20 * (located.offset_error.x / (optics.design.input.pitch * optics.design.input.pixels.columns));
    std::string scale = "scale withheld, since the frames do not show how far the beam magnifies";
    if (std::isfinite(magnification.error)) {
        values["magnification"] = magnification.value;
        values["magnification_error"] = magnification.error;
        values["scale"] = axes.scale() / magnification.value;
        values["scale_error"] = std::hypot(error_of(&Axes::scale, axes, further, noise), magnification.error);
        scale = fmt::format("scale {:.3f} ± {:.3f} under a beam that magnifies {:.3f} times", values["scale"],
                            values["scale_error"], magnification.value);
    }
    values["skew_error"] = error_of(&Axes::skew, axes, further, noise);
    values["stage_mirrored"] = determinant < 0;
    values["sensor_mirrored"] = located.placement.orientation.mirrored();
    record.summary = fmt::format(
        "{}, skew {:.2f}°, backlash {:.2f} um; the stages are {}-handed and the sensor is {}mirrored{}", scale,
        values["skew"] / (1_deg).si(), backlash / 1_um, determinant < 0 ? "left" : "right",
        located.placement.orientation.mirrored() ? "" : "not ",
        backlash > optics.sensor.pitch / 3 ? ". Set 'optics.stages.approach' to more than the backlash" : "");
    record.plot = to_svg(plot);
    return {std::move(record)};
}

std::vector<Record> run_slide(const Context& context, Rig& rig) {
    const Optics& optics = context.optics;
    require_slide_stage(optics);
    require(context.records, {"stage", ""});
    const Trim trim = trim_for(optics, context.records, {});
    const auto snapshot_of = [&](const std::string& object) {
        return take_snapshot(context, rig,
                             {.scene = scene_in(View::device_out, object, middle_line(context)), .trim = trim});
    };
    const Snapshot first = snapshot_of(optics.calibration_object);
    const Placement rough = locate_in(context, first, std::nullopt).placement;
    // Against a twin of another size or focus, each shadow would seem to lie where its own brightest fringes pull it.
    const Pose pose = pose_in(context, first, rough);
    const double magnification = std::isfinite(pose.magnification.error) ? pose.magnification.value : 1;
    Context fitted = context;
    fitted.optics.design = twin::with_errors(optics.design, pose.of_shadow, twin::Mounting::forward);
    const auto place = [&](const Snapshot& snapshot) {
        return locate_in(fitted, snapshot, rough.orientation).placement;
    };
    const Placement reference = place(first);

    Record record = new_record(context, {"slide", ""}, {"mounting", "stages"});
    std::vector<std::vector<double>> rows;
    std::array<std::vector<double>, 2> corrections;
    Plot plot{"Correction of each object's place",
              "Object",
              "Travel (um)",
              {{"x", {}, Series::Marks::points}, {"y", {}, Series::Marks::points}},
              {0}};
    const std::size_t stride = (optics.slide_positions.size() - 1) / most_objects + 1;
    // From here, so that where all objects lie in one row, the grid has no slope across it.
    const twin::Offset origin = optics.slide_positions.at(optics.calibration_object);
    std::size_t index = 0;
    for (const auto& [object, position] : optics.slide_positions) {
        const bool is_reference = object == optics.calibration_object;
        if ((index++ % stride != 0 && !is_reference) || std::ranges::max(optics.objects.at(object).values()) == 0)
            continue;
        const Placement found = is_reference ? reference : place(snapshot_of(object));
        // An object may be turned on the slide, so its centre is compared along the reference's axes.
        const twin::Offset seen = turned(found.offset, reference.rotation - found.rotation);
        const Trim travel = travel_for(context.records, {.object = {(seen.x - reference.offset.x) / magnification,
                                                                    (seen.y - reference.offset.y) / magnification}});
        rows.push_back({1, (position.x - origin.x) / 1_mm, (position.y - origin.y) / 1_mm});
        record.values.insert(
            {{"object." + object + ".at_x", position.x.si()}, {"object." + object + ".at_y", position.y.si()}});
        for (const Stage stage : {slide_x, slide_y}) {
            record.values["object." + object + "." + stage_names[stage]] = travel[stage].si();
            corrections[stage].push_back(travel[stage] / 1_mm);
            plot.series[stage].points.push_back({static_cast<double>(plot.x_names.size()), travel[stage] / 1_um});
        }
        plot.x_names.push_back(object);
    }
    const bool can_check_grid = rows.size() > 3;
    double scatter = 0;
    double largest = 0;
    for (const Stage stage : {slide_x, slide_y}) {
        const Regression grid(rows, corrections[stage]);
        const std::string name = stage_names[stage];
        const Length at_zero =
            grid.coefficients[0] * 1_mm - grid.coefficients[1] * origin.x - grid.coefficients[2] * origin.y;
        record.values.insert(
            {{name, at_zero.si()}, {name + "_per_x", grid.coefficients[1]}, {name + "_per_y", grid.coefficients[2]}});
        if (const auto error = grid.error_at({1, -(origin.x / 1_mm), -(origin.y / 1_mm)}); error && can_check_grid)
            record.values[name + "_error"] = std::hypot(*error, grid.noise()) * 1e-3;
        scatter = std::max(scatter, grid.scatter);
        for (const double correction : corrections[stage]) largest = std::max(largest, std::abs(correction));
    }
    record.summary = fmt::format(
        "{} objects lie up to {:.2f} um from their places{}; runs correct for it", rows.size(), 1e3 * largest,
        can_check_grid ? fmt::format(", and within {:.2f} um of an even grid", 1e3 * scatter) : "");
    record.plot = to_svg(plot);
    return {std::move(record)};
}

}  // namespace

Trim travel_for(const Records& records, const Move& move) {
    const auto& values = require(records, {"stage", ""}).values;
    const double determinant =
        values.at("x_per_x") * values.at("y_per_y") - values.at("x_per_y") * values.at("y_per_x");
    const auto sense = [&](const char* name) { return values.contains(name) ? values.at(name) : 0; };
    return {(values.at("y_per_y") * move.object.x - values.at("x_per_y") * move.object.y) / determinant,
            (values.at("x_per_x") * move.object.y - values.at("y_per_x") * move.object.x) / determinant,
            sense("gap_per_z") * move.object_gap, sense("gap_per_sensor") * move.sensor_gap};
}

Error wrong_scale(const Optics& optics, Stage stage, double scale) {
    return unsound(fmt::format("{} moves the {} {:.2f} times as far as it travels", optics.stages[stage],
                               stage < slide_z ? "image" : "focus", scale),
                   "Check 'optics.stages', the stage's model and the sensor's pitch");
}

Pose pose_in(const Context& context, const Snapshot& snapshot, const Placement& near) {
    const twin::Capture capture = as_capture(context, snapshot, near);
    const twin::Design bare = design_for(context.optics, context.records, View::device_out);
    const twin::Fit fit = twin::fit(bare, {&capture, 1}, context.twin);
    if (fit.unexplained)
        throw unsound("with the device out, " + *fit.unexplained,
                      find_or(context, "Check the calibration object, the wavelength and the design's gaps"));
    const twin::Errors errors = fit.errors();
    const auto length = [&](const char* name) { return Length::from_si(errors.at(name)); };
    const Length distance = bare.gap(0).length + length("forward.sensor.gap");
    const auto curvature =
        std::ranges::find(fit.terms, twin::ErrorTerm::Kind::curvature, [](const auto& each) { return each.term.kind; });
    twin::Errors of_shadow = errors;
    for (const twin::ErrorTerm& term : twin::error_terms(bare, twin::Mounting::forward)) {
        if (term.is_sensor_place()) of_shadow.erase(term.name);
    }
    return {{near.offset.x + length("forward.sensor.x"), near.offset.y + length("forward.sensor.y")},
            distance - twin::without_device(context.optics.design).gap(0).length,
            {1 + (bare.illumination.curvature.si() + errors.at("beam.curvature")) * distance.si(),
             curvature != fit.terms.end() ? curvature->margin / 1.96 * distance.si() : HUGE_VAL},
            std::move(of_shadow)};
}

const Procedure stage_procedure{
    "stage", [](const Context& context) { return sole_subject("stage", has_slide_stage(context.optics)); }, run_stage};
const Procedure slide_procedure{
    "slide", [](const Context& context) { return sole_subject("slide", has_slide_stage(context.optics)); }, run_slide};

}  // namespace lightbench::calibration

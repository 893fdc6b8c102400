// Fits the twin to the bench, and moves the stages to where the fitted twin says the image is best.
#include <fmt/format.h>

#include <algorithm>

#include "calibration/adjustments.hpp"
#include "calibration/fit_record.hpp"
#include "calibration/model.hpp"
#include "calibration/procedures/appraisal.hpp"
#include "calibration/procedures/find/find.hpp"
#include "calibration/procedures/find/misplacement.hpp"
#include "calibration/procedures/fitting.hpp"
#include "calibration/procedures/geometry.hpp"

namespace lightbench::calibration {
namespace {

/// The notes in `summary` that start with a term which `fit` left as it was.
std::string notes_on_the_rest(const std::string& summary, const twin::Fit& fit, const twin::Errors& all) {
    std::string kept;
    for (std::size_t at = summary.find(note_mark); at != std::string::npos;) {
        const std::size_t next = summary.find(note_mark, at + 1);
        const std::size_t start = at + note_mark.size();
        const std::string term = summary.substr(start, summary.find_first_of(" ,", start) - start);
        if (all.contains(term) && !fit.errors().contains(term)) kept += summary.substr(at, next - at);
        at = next;
    }
    return kept;
}

/// A fit that starts too far off takes minutes to fail, and cannot tell that from a wrong device.
void require_within_reach(const Context& context, const Snapshot& forward, Placement shadow, const Pose& pose) {
    const Optics& optics = context.optics;
    shadow.offset = pose.sensor;
    const Misplacement found = find_misplacement(context, optics.design, forward, shadow, pose.distance);
    if (!found.is_sure() || times_the_reach(optics, found.off) <= most_times_the_reach) return;
    throw unsound(described(optics, found.off) + ", which is beyond the fit's reach",
                  context.records.contains({"find", ""}) || optics.stages[slide_x].empty()
                      ? "Move that part by hand, and run 'lightbench calibrate find'"
                      : "Run 'lightbench calibrate find', which moves the stages to within it");
}

/// Fits from captures of the calibration object, starting from the record `twin` in `context`, which holds the stages'
/// trims. Returns the registrations, and last the new record `twin`.
std::vector<Record> fit_bench(Context context, Rig& rig, bool device_is_known) {
    const Optics& optics = context.optics;
    Record record = require(context.records, {"twin", ""});
    const auto snapshot_of = [&](View view, Length line) {
        const Scene scene = scene_in(view, optics.calibration_object, line);
        return take_snapshot(context, rig, {.scene = scene, .trim = trim_for(optics, context.records, scene)});
    };
    // The two ends of the range, so that the lines between are held out.
    const auto [bluest, reddest] = std::ranges::minmax(context.wavelengths);
    const Snapshot overview = snapshot_of(views_of(optics).front(), reddest);
    const Located rough = locate_in(context, overview, std::nullopt);
    BenchFit bench{.near = rough.placement};
    std::optional<Pose> pose;
    if (optics.can_take_out && !device_is_known) pose = pose_in(context, overview, rough.placement);
    for (const View view : mounted_views(optics)) {
        const Snapshot red = view == view_of(overview.scene) ? overview : snapshot_of(view, reddest);
        if (pose && view == View::forward && can_find(optics))
            require_within_reach(context, red, rough.placement, *pose);
        bench.add(context, red, view);
        if (bluest != reddest && !device_is_known) bench.add(context, snapshot_of(view, bluest), view);
    }
    for (const View view : mounted_views(optics)) {
        if (!optics.can_take_out || device_is_known) break;
        const Trim trim = trim_for(optics, context.records, scene_in(view, optics.calibration_object, reddest));
        const bool has_moved = trim != trim_for(optics, context.records, overview.scene);
        bench.add(context, has_moved ? take_snapshot(context, rig, {.scene = overview.scene, .trim = trim}) : overview,
                  view);
    }
    rig.rest("");

    twin::FitOptions options = options_from(context);
    options.device_is_known = device_is_known;
    options.between_steps = [&] { rig.check_running(); };
    if (pose) options.guesses = guesses_from(context, *pose);
    bench.run(context, options);
    if (bench.fit.unexplained)
        throw unsound(
            *bench.fit.unexplained,
            find_or(context, "Check that this device is the design's, which way it faces, and the wavelengths"));
    bench.store_terms(record);
    bench.store_pictures(record);
    put(context, record);

    std::vector<Record> records;
    for (const View view : views_of(optics)) {
        const Located located = view == View::device_out ? locate_in(context, overview, rough.placement.orientation)
                                                         : bench.sensor.at(view);
        put(context, records.emplace_back(registration_record(context, view, located)));
    }
    // What was said of the device still holds, since it was not fitted again.
    const std::string earlier = device_is_known ? notes_on_the_rest(record.summary, bench.fit, options.start) : "";
    appraise(context, rig, record);
    record.summary += earlier + bench.notes();
    records.push_back(std::move(record));
    return records;
}

std::vector<Record> run_twin(const Context& context, Rig& rig) {
    if (context.optics.design.layer_count() == 0)
        throw unsound("the design has no layer to fit", "Run 'lightbench calibrate registration'");
    Context afresh = context;
    put(afresh, unfitted_record(context, usual_tuning_error));
    std::vector<Record> records = fit_bench(std::move(afresh), rig, false);
    if (!context.records.contains({"tuning", ""}))
        records.back().summary.append(note_mark).append(
            "the filter's tuning is not calibrated, and an error in it looks like the same share of every gap");
    return records;
}

std::vector<Record> run_alignment(const Context& context, Rig& rig) {
    const Optics& optics = context.optics;
    const Record& before = require(context.records, {"twin", ""});
    require(context.records, {"stage", ""});
    std::vector<twin::ErrorTerm> movable;
    for (const ErrorGroup& group : error_groups(optics.design)) {
        if (has_stage_for(optics, group)) movable.insert(movable.end(), group.terms.begin(), group.terms.end());
    }
    twin::Errors errors = fitted_errors(optics, context.records);
    twin::Errors best = best_place(movable, errors, judge_for(context));

    Record moved = before;
    Record record = before;
    record.subject.kind = "alignment";
    std::vector<std::string> moves;
    for (const View view : mounted_views(optics)) {
        // Backward there is no image to make sharp, so the object and the sensor go to the design's places.
        const auto change = [&](const std::string& part) {
            const std::string name = name_of(view) + "." + part;
            if (std::ranges::count(movable, "forward." + part, &twin::ErrorTerm::name) == 0) return Length();
            moved.values[name] = view == View::forward ? best[name] : 0;
            return Length::from_si(moved.values[name] - errors[name]);
        };
        const Trim travel = travel_for(
            context.records, {{change("object.x"), change("object.y")}, change("object.gap"), change("sensor.gap")});
        for (std::size_t stage = 0; stage < travel.size(); ++stage) {
            moved.values[trim_name(view == View::backward, stage)] += travel[stage].si();
            if (view == View::forward && !optics.stages[stage].empty())
                moves.push_back(fmt::format("{} by {:+.1f} um", optics.stages[stage], travel[stage] / 1_um));
        }
    }
    Context after = context;
    put(after, moved);
    std::vector<Record> records = fit_bench(std::move(after), rig, true);
    const double was = before.values.at("pcc_capture");
    const double is = record.values["pcc_aligned"] = records.back().values.at("pcc_capture");
    if (is < was - 0.01)
        throw unsound(
            fmt::format("the moves lowered the forward PCC from {:.3f} to {:.3f}, so they are not kept", was, is),
            "Run 'lightbench calibrate stage' and 'twin' again");
    record.values["efficiency_aligned"] = records.back().values.at("efficiency_capture");
    record.summary =
        fmt::format("moved {}; the forward PCC went from {:.3f} to {:.3f}", fmt::join(moves, ", "), was, is);
    records.push_back(std::move(record));
    return records;
}

}  // namespace

const Procedure twin_procedure{
    "twin", [](const Context& context) { return sole_subject("twin", is_imager(context.optics)); }, run_twin};
const Procedure alignment_procedure{
    "alignment",
    [](const Context& context) {
        return sole_subject("alignment", is_imager(context.optics) && !stage_procedure.subjects(context).empty());
    },
    run_alignment};

}  // namespace lightbench::calibration

// Fits the twin to the bench, and moves the stages to where the fitted twin says the image is best.
#include <fmt/format.h>

#include <algorithm>

#include "calibration/adjustments.hpp"
#include "calibration/model.hpp"
#include "calibration/procedures/appraisal.hpp"
#include "calibration/procedures/geometry.hpp"

namespace lightbench::calibration {
namespace {

using Kind = twin::ErrorTerm::Kind;

/// Of a filter whose tuning has not been calibrated.
constexpr Length usual_tuning_error = 0.5_nm;

std::string prefix_of(View view) { return name_of(view) + "."; }

std::vector<View> mounted_views(const Optics& optics) {
    std::vector<View> views = views_of(optics);
    std::erase(views, View::device_out);
    return views;
}

/// With the device out, a frame shows where the object lies from the sensor, but not which of them is off the
/// device's axis, nor which gap is wrong. These are the likely ways to share that out.
std::vector<twin::Errors> guesses_from(const Optics& optics, const Pose& pose) {
    std::vector<twin::Errors> guesses;
    for (const double sensor_share : {0.0, 0.5, 1.0}) {
        for (const double gap_share : {0.0, 0.5, 1.0}) {
            twin::Errors& guess = guesses.emplace_back();
            for (const View view : mounted_views(optics)) {
                const std::string prefix = prefix_of(view);
                guess[prefix + "object.x"] = guess[prefix + "sensor.x"] = (sensor_share - 1) * pose.sensor.x.si();
                guess[prefix + "object.y"] = guess[prefix + "sensor.y"] = (sensor_share - 1) * pose.sensor.y.si();
                guess[prefix + "object.gap"] = (1 - gap_share) * pose.distance.si();
                guess[prefix + "sensor.gap"] = gap_share * pose.distance.si();
            }
        }
    }
    return guesses;
}

/// The fit's sensor terms count from the part of the frame that it was given.
Located located_by(const twin::Fit& fit, const Brief& brief, const twin::Capture& capture, const Placement& near) {
    std::map<Kind, twin::FittedTerm> terms;
    for (const twin::FittedTerm& fitted : fit.terms) {
        if (fitted.term.acts_on(capture.mounting)) terms[fitted.term.kind] = fitted;
    }
    const auto length = [](double metres) { return Length::from_si(metres); };
    const twin::OutputPlane& field = brief.optics.design.output;
    const twin::Offset part =
        turned({capture.sensor->offset.x - field.offset.x, capture.sensor->offset.y - field.offset.y}, -field.rotation);
    const twin::Offset shift =
        turned({length(terms[Kind::sensor_x].value), length(terms[Kind::sensor_y].value)}, -field.rotation);
    const Angle turn = Angle::from_si(terms[Kind::rotation].value);
    const twin::Offset lever = turned({near.offset.x - part.x, near.offset.y - part.y}, turn);

    return {{{part.x + shift.x + lever.x, part.y + shift.y + lever.y}, near.rotation + turn, near.orientation},
            {length(terms[Kind::sensor_x].margin / 2), length(terms[Kind::sensor_y].margin / 2)},
            Angle::from_si(terms[Kind::rotation].margin / 2),
            capture.mounting == twin::Mounting::forward ? fit.scores.front().pcc : fit.scores.back().pcc};
}

void put(Brief& brief, const Record& record) { brief.records[record.subject] = std::make_shared<Record>(record); }

/// Fits from captures of the calibration object, starting from the record `twin` in `brief`, which holds the stages'
/// trims. Returns the registrations, and last the new record `twin`.
std::vector<Record> fit_bench(Brief brief, Rig& rig, bool device_is_known) {
    const Optics& optics = brief.optics;
    Record record = require(brief.records, {"twin", ""});
    const auto sight_of = [&](View view, Length line) {
        const Scene scene = scene_in(view, optics.calibration_object, line);
        return take_sight(brief, rig, {.scene = scene, .trim = trim_for(optics, brief.records, scene)});
    };
    // The two ends of the range, so that the lines between are held out.
    const auto [bluest, reddest] = std::ranges::minmax(brief.wavelengths);
    const Sight overview = sight_of(views_of(optics).front(), reddest);
    const Located rough = locate_in(brief, overview, std::nullopt);
    std::vector<twin::Capture> captures;
    for (const View view : mounted_views(optics)) {
        captures.push_back(
            as_capture(brief, view == view_of(overview.scene) ? overview : sight_of(view, reddest), rough.placement));
        if (bluest != reddest && !device_is_known)
            captures.push_back(as_capture(brief, sight_of(view, bluest), rough.placement));
    }
    for (const View view : mounted_views(optics)) {
        if (!optics.can_take_out || device_is_known) break;
        const Trim trim = trim_for(optics, brief.records, scene_in(view, optics.calibration_object, reddest));
        const bool has_moved = trim != trim_for(optics, brief.records, overview.scene);
        twin::Capture bare =
            as_capture(brief, has_moved ? take_sight(brief, rig, {.scene = overview.scene, .trim = trim}) : overview,
                       rough.placement);
        bare.mounting = mounting_of(view);
        bare.device_out = true;
        // The first and the last stay those that the registrations come from.
        captures.insert(captures.begin() + 1, std::move(bare));
    }
    rig.rest("");

    twin::FitOptions options{.start = fitted_errors(optics, brief.records),
                             .device_is_known = device_is_known,
                             .wavelength_error = Length::from_si(record.values.at("tuning_error")),
                             .between_steps = [&] { rig.check_running(); }};
    if (optics.can_take_out && !device_is_known)
        options.guesses = guesses_from(optics, pose_in(brief, overview, rough.placement));
    const twin::Fit fit = twin::fit(optics.design, captures, brief.twin, options);
    if (fit.unexplained)
        throw unsound(*fit.unexplained,
                      "Check that this device is the design's, which way it faces, and the wavelengths. "
                      "'lightbench calibrate registration' needs no fit");
    for (const auto& [term, value, margin] : fit.terms) {
        if (term.kind >= Kind::sensor_x) continue;
        record.values[term.name] = value;
        record.values[term.name + "_error"] = margin / 1.96;
    }
    put(brief, record);

    std::vector<Record> records;
    for (const View view : views_of(optics)) {
        const twin::Capture& capture = view == View::backward ? captures.back() : captures.front();
        const Located located = view == View::device_out ? locate_in(brief, overview, rough.placement.orientation)
                                                         : located_by(fit, brief, capture, rough.placement);
        put(brief, records.emplace_back(registration_record(brief, view, located)));
    }
    appraise(brief, rig, record);
    for (const std::string& ambiguity : fit.ambiguities) record.summary += "; " + ambiguity;
    records.push_back(std::move(record));
    return records;
}

std::vector<Record> run_twin(const Brief& brief, Rig& rig) {
    if (brief.optics.design.layer_count() == 0)
        throw unsound("the design has no layer to fit", "Run 'lightbench calibrate registration'");
    Record blank = new_record(brief, {"twin", ""}, {"camera.serial", "filter.serial", "design", "mounting"});
    const Record* tuning = find(brief.records, {"tuning", ""});
    blank.values =
        tuning != nullptr
            ? tuning->values
            : std::map<std::string, double>{
                  {"tuning", 0}, {"tuning_error", usual_tuning_error.si()}, {"tuning_slope", 0}, {"tuning_centre", 0}};
    for (const bool backward : {false, true}) {
        const Trim trim = trim_for(brief.optics, brief.records, {.backward = backward});
        for (std::size_t stage = 0; stage < trim.size(); ++stage)
            blank.values[trim_name(backward, stage)] = trim[stage].si();
    }
    Brief afresh = brief;
    put(afresh, blank);
    std::vector<Record> records = fit_bench(std::move(afresh), rig, false);
    if (tuning == nullptr)
        records.back().summary +=
            "; the filter's tuning is not calibrated, and an error in it looks like the same share of every gap";
    return records;
}

std::vector<Record> run_alignment(const Brief& brief, Rig& rig) {
    const Optics& optics = brief.optics;
    const Record& before = require(brief.records, {"twin", ""});
    require(brief.records, {"stage", ""});
    std::vector<twin::ErrorTerm> movable;
    for (const ErrorGroup& group : error_groups(optics.design)) {
        if (has_stage_for(optics, group)) movable.insert(movable.end(), group.terms.begin(), group.terms.end());
    }
    twin::Errors errors = fitted_errors(optics, brief.records);
    twin::Errors best = best_place(movable, errors, judge_for(brief));

    Record moved = before;
    Record record = before;
    record.subject.kind = "alignment";
    std::vector<std::string> moves;
    for (const View view : mounted_views(optics)) {
        // Backward there is no image to make sharp, so the object and the sensor go to the design's places.
        const auto change = [&](const std::string& part) {
            const std::string name = prefix_of(view) + part;
            if (std::ranges::count(movable, "forward." + part, &twin::ErrorTerm::name) == 0) return Length();
            moved.values[name] = view == View::forward ? best[name] : 0;
            return Length::from_si(moved.values[name] - errors[name]);
        };
        const Trim travel = travel_for(
            brief.records, {{change("object.x"), change("object.y")}, change("object.gap"), change("sensor.gap")});
        for (std::size_t stage = 0; stage < travel.size(); ++stage) {
            moved.values[trim_name(view == View::backward, stage)] += travel[stage].si();
            if (view == View::forward && !optics.stages[stage].empty())
                moves.push_back(fmt::format("{} by {:+.1f} um", optics.stages[stage], travel[stage] / 1_um));
        }
    }
    Brief after = brief;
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

bool is_imager(const Optics& optics) {
    return optics.tasks.empty() && optics.design.layer_count() > 0 &&
           optics.design.input.pixels == optics.design.output.pixels;
}

}  // namespace

const Procedure twin_procedure{"twin", [](const Brief& brief) { return sole_subject("twin", is_imager(brief.optics)); },
                               run_twin};
const Procedure alignment_procedure{
    "alignment",
    [](const Brief& brief) {
        return sole_subject("alignment", is_imager(brief.optics) && !stage_procedure.subjects(brief).empty());
    },
    run_alignment};

}  // namespace lightbench::calibration

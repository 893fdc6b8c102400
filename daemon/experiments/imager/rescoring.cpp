// Scores a stored run's captures again, with newer calibrations or another design.
#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "calibration/model.hpp"
#include "daemon/exchange/setup.hpp"
#include "daemon/exchange/stored_run.hpp"
#include "daemon/experiments/imager/comparing.hpp"
#include "daemon/experiments/imager/imager.hpp"
#include "daemon/experiments/optics/optics_file.hpp"

namespace lightbench::daemon {
namespace {

using namespace exchange;

void replace_design(DerivedRun& derived, calibration::Optics& optics, const File& file) {
    twin::Design other = twin::load_design(file);
    if (const Shape grid = optics.design.input.pixels; other.input.pixels != grid) {
        throw Error(Cause::bad_input, fmt::format("the run's objects have {} x {} pixels", grid.rows, grid.columns),
                    "Give the design that input grid", {file.path()});
    }
    // A design that was fitted to files has the sensor's pixels as its output, and those are not the field.
    const auto has_sensor_pitch = [&](const twin::Design& design) {
        return std::abs(design.output.pitch / optics.sensor.pitch - 1) < 1e-6;
    };
    if (has_sensor_pitch(other) && !has_sensor_pitch(optics.design)) {
        other = with_field_of(optics.design, std::move(other));
        derived.run.bench[own_field] = "the bench's own";
    } else {
        derived.run.bench.erase(own_field);
    }
    optics.design = std::move(other);
    keep_design(derived, file, optics.design);
}

/// Whether the two put an image in different places on the field.
bool moves_the_image(const twin::Design& first, const twin::Design& second) {
    const auto sideways = [](const twin::Design& design) {
        std::vector places{std::pair(design.input.offset, design.illumination.tilt_x),
                           std::pair(twin::Offset(), design.illumination.tilt_y),
                           std::pair(design.output.offset, design.output.rotation)};
        for (int index = 0; index < design.layer_count(); ++index)
            places.emplace_back(design.layer(index).offset, design.layer(index).rotation);
        return places;
    };
    return sideways(first) != sideways(second);
}

/// A registration says where the image of one twin lies on the sensor. Under a twin whose image lies elsewhere, it
/// would count that offset a second time.
void register_again(DerivedRun& derived, const StoredCaptures& stored, const calibration::Context& before,
                    const calibration::Context& after) {
    for (calibration::Record& record : register_captures(after, stored.captures)) {
        const calibration::View view =
            *std::ranges::find(calibration::all_views, record.subject, calibration::registration_subject);
        std::shared_ptr<const calibration::Record>& kept = derived.records[record.subject];
        if (kept && calibration::Placement::is_in(*kept)) {
            const auto made_for = kept->depends_on.find("design");
            if (made_for != kept->depends_on.end() && made_for->second == derived.run.bench.at("design")) continue;
            const twin::Design was = design_for(before.optics, before.records, view);
            const twin::Design is = design_for(after.optics, after.records, view);
            const bool is_better = calibration::Placement::is_in(record) && was.stack != is.stack &&
                                   record.values.at("pcc_sensor") > kept->values.at("pcc_sensor");
            if (!is_better && !moves_the_image(was, is)) continue;
        }
        kept = std::make_shared<calibration::Record>(std::move(record));
    }
}

}  // namespace

bool reprocess_compared(Reprocessing& reprocessing) {
    if (!reprocessing.has(scene_column.name)) return false;
    store::Reader& reader = reprocessing.reader;
    DerivedRun& derived = reprocessing.derived;
    const auto bring_up_to_date = [&] {
        if (reprocessing.same_calibration) return;
        take_newest(reader, derived.run, derived.records);
        take_fit(reader, derived.run, derived.records);
    };
    auto [camera, optics] = stored_optics(reader, derived.run);
    bring_up_to_date();
    const calibration::Context before{.optics = optics, .records = derived.records, .twin = reprocessing.twin};
    if (reprocessing.design) replace_design(derived, optics, *reprocessing.design);
    if (reprocessing.design && digest_of(optics.design) != digest_of(before.optics.design)) {
        // A fit belongs to the design that it was made for.
        derived.records.erase({"twin", ""});
        bring_up_to_date();
        register_again(derived, captures_of(reader, derived.run.id, camera), before,
                       {.optics = optics, .records = derived.records, .twin = reprocessing.twin});
    }
    derived.analyses.push_back(make_comparison(camera, std::move(optics), derived.records, reprocessing.twin));
    derived.analyses.push_back(make_efficiency(reprocessing.has("reference")));
    return true;
}

}  // namespace lightbench::daemon

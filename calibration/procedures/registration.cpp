// Each view is registered against its own prediction, so a capture and its twin cover the same part of the light.
#include "calibration/procedures/registration.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "calibration/model.hpp"
#include "calibration/procedures/find/find.hpp"
#include "calibration/reduction/pixels.hpp"
#include "common/metrics.hpp"
#include "common/svg_plot.hpp"
#include "sim/twin/optics/solver.hpp"

namespace lightbench::calibration {
namespace {

constexpr double least_agreement = 0.7;

void require_resemblance(const Context& context, const Snapshot& snapshot, const Located& located) {
    if (located.pcc_on_field >= least_agreement) return;
    const bool may_need_fit = snapshot.scene.device_in && !context.records.contains({"twin", ""});
    throw unsound(
        fmt::format(
            "the {} capture of '{}' does not resemble the twin's prediction anywhere on the sensor (PCC {:.2f})",
            name_of(view_of(snapshot.scene)), snapshot.scene.object, located.pcc_on_field),
        find_or(context, may_need_fit
                             ? "Run 'lightbench calibrate twin', which fits the device's errors and registers too"
                             : "Check the object, the design and how the device is mounted"));
}

/// " ± 0.012", or nothing for an error that is not known.
std::string plus_minus(double error) { return std::isfinite(error) ? fmt::format(" ± {:.3f}", error) : ""; }

std::vector<Subject> subjects(const Context& context) {
    std::vector<Subject> subjects;
    if (!context.optics.tasks.empty()) return subjects;  // Each task has its own, in its record `regions`.
    for (const View view : views_of(context.optics)) subjects.push_back(registration_subject(view));
    return subjects;
}

std::vector<Record> run(const Context& context, Rig& rig) {
    std::vector<Record> records;
    std::optional<Located> first;
    for (const View view : views_of(context.optics)) {
        const Snapshot snapshot = take_snapshot(
            context, rig, {.scene = scene_in(view, context.optics.calibration_object, middle_line(context))});
        const Located located =
            first ? register_beside(context, snapshot, *first) : register_snapshot(context, snapshot, std::nullopt);
        if (!first) first = located;
        records.push_back(registration_record(context, view, located));
    }
    return records;
}

}  // namespace

void require_asymmetry(const Optics& optics, const std::string& name) {
    const Image& object = object_named(optics, name);
    for (const Orientation& orientation : all_orientations().subspan<1>()) {
        const Image turned = orientation.upright(object);
        if (turned.shape() != object.shape() || pcc(turned.values(), object.values()).value_or(1) < 0.9) continue;
        throw unsound("the calibration object '" + name + "' looks the same mirrored or turned",
                      "Use an asymmetric one, such as the letter F");
    }
}

std::vector<View> views_of(const Optics& optics) {
    std::vector<View> views;
    if (optics.can_take_out) views.push_back(View::device_out);
    views.push_back(View::forward);
    if (optics.can_turn) views.push_back(View::backward);
    return views;
}

Scene scene_in(View view, const std::string& object, Length line) {
    return {object, {{line}}, view == View::backward, view != View::device_out};
}

Snapshot take_snapshot(const Context& context, Rig& rig, const Shot& shot) {
    const Planes response =
        responses_to(wavelengths_of(shot.scene), context.optics.sensor.mosaic, context.records).front();
    return {shot.scene, measure_light(context, rig, shot), response};
}

Located best_match(const Context& context, const Snapshot& snapshot, std::optional<Orientation> orientation,
                   std::optional<KnownRotation> rotation) {
    const Optics& optics = context.optics;
    return locate({snapshot.corrected.rates, optics.sensor, snapshot.response,
                   design_for(optics, context.records, snapshot.scene),
                   amplitude_for(optics, context.records, snapshot.scene.object),
                   light_at(optics, context.records, snapshot.scene.lines.front().wavelength), rotation},
                  context.twin, orientation);
}

Located locate_in(const Context& context, const Snapshot& snapshot, std::optional<Orientation> orientation) {
    if (!orientation) require_asymmetry(context.optics, snapshot.scene.object);
    Located located = best_match(context, snapshot, orientation);
    require_resemblance(context, snapshot, located);
    return located;
}

void require_sound(const Context& context, const Snapshot& snapshot, const Located& located) {
    require_resemblance(context, snapshot, located);
    const twin::OutputPlane& field = context.optics.design.output;
    const Length error = error_at_edge(located, field);
    const Length most = std::max(field.pitch / 8, context.optics.sensor.pitch / 2);
    if (error <= most) return;
    throw unsound(
        fmt::format("the {} capture of '{}' shares too little detail with the twin: it places the field's edge "
                    "to ± {:.2f} um, where scores need {:.2f}",
                    name_of(view_of(snapshot.scene)), snapshot.scene.object, error / 1_um, most / 1_um),
        "Run 'lightbench calibrate twin', which fits the bench's errors and registers too");
}

Located register_snapshot(const Context& context, const Snapshot& snapshot, std::optional<Orientation> orientation) {
    Located located = locate_in(context, snapshot, orientation);
    require_sound(context, snapshot, located);
    return located;
}

Located register_beside(const Context& context, const Snapshot& snapshot, const Located& other) {
    Located located = best_match(context, snapshot, other.placement.orientation,
                                 KnownRotation{other.placement.rotation, other.rotation_error});
    require_sound(context, snapshot, located);
    return located;
}

twin::Capture as_capture(const Context& context, const Snapshot& snapshot, const Placement& near) {
    const Optics& optics = context.optics;
    // The light of a focal stack has no bounds, so there the field alone says which pixels count.
    const bool is_plane = snapshot.scene.distance && optics.design.layer_count() == 0;
    const FieldMap map = is_plane ? FieldMap(optics.sensor, optics.design.output, near, FieldMap::Margin::none)
                                  : surroundings(optics, near);
    Image response(optics.sensor.shape);
    add_as_sensed(Image(response.shape(), 1), snapshot.response, 1, optics.sensor.mosaic, response);
    mat_of(response).setTo(0, mat_of(snapshot.corrected.unusable));
    const auto upright_part = [&](const Image& image) {
        return near.orientation.upright(image_of(mat_of(image)(rectangle(map.window()))));
    };
    const twin::Light light = light_at(optics, context.records, snapshot.scene.lines.front().wavelength);
    return {.amplitude = amplitude_for(optics, context.records, snapshot.scene.object),
            .wavelength = light.wavelength,
            .bandwidth = light.bandwidth,
            .mounting = mounting_of(view_of(snapshot.scene)),
            .image = upright_part(snapshot.corrected.rates),
            .response = upright_part(response),
            .sensor = map.sensor_plane(),
            .distance = snapshot.scene.distance};
}

Record registration_record(const Context& context, View view, const Located& located) {
    Record record = new_record(context, registration_subject(view),
                               {"camera.serial", "camera.region", "design", "mounting", "filter.serial"});
    const FieldMap map(context.optics.sensor, context.optics.design.output, located.placement);
    map.require_most();
    const Placement& placement = located.placement;
    placement.store_in(record);
    record.values.insert({{"offset_x_error", located.offset_error.x.si()},
                          {"offset_y_error", located.offset_error.y.si()},
                          {"rotation_error", located.rotation_error.si()},
                          {"pcc_sensor", located.pcc_on_sensor}});
    std::erase_if(record.values, [](const auto& entry) { return !std::isfinite(entry.second); });
    record.summary = fmt::format(
        "sensor at ({:.2f}, {:.2f}){} um, turned {:.3f}{}°{}; PCC with the twin {:.3f} at sensor resolution",
        placement.offset.x / 1_um, placement.offset.y / 1_um,
        plus_minus(std::max(located.offset_error.x, located.offset_error.y) / 1_um), placement.rotation / 1_deg,
        plus_minus(located.rotation_error / 1_deg), placement.orientation.mirrored() ? ", mirrored" : "",
        located.pcc_on_sensor);
    if (map.overhang() > 0)
        record.summary += fmt::format("; the field reaches {} pixels beyond the frame", map.overhang());
    Plot plot{"Registration, " + name_of(view) + ": the brightest row",
              "Sensor pixel",
              "Intensity, incident = 1",
              {{"capture", {}, Series::Marks::line}, {"twin", {}, Series::Marks::line, 1, true}}};
    for (std::size_t x = 0; x < located.twin_profile.size(); ++x) {
        plot.series[0].points.push_back({static_cast<double>(x), located.capture_profile[x]});
        plot.series[1].points.push_back({static_cast<double>(x), located.twin_profile[x]});
    }
    if (!located.twin_profile.empty()) record.plot = to_svg(plot);
    return record;
}

const Procedure registration_procedure{"registration", subjects, run};

}  // namespace lightbench::calibration

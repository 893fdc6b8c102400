// Each view is registered against its own prediction, so a capture and its twin cover the same part of the light.
#include "calibration/procedures/registration.hpp"

#include <fmt/format.h>

#include "calibration/model.hpp"
#include "calibration/reduction/pixels.hpp"
#include "common/metrics.hpp"
#include "common/svg_plot.hpp"
#include "sim/twin/optics/solver.hpp"

namespace lightbench::calibration {
namespace {

constexpr double least_agreement = 0.7;

/// An object that looks the same in a mirror cannot show whether the sensor is mirrored.
void require_asymmetry(const Optics& optics) {
    const Image& object = object_named(optics, optics.calibration_object);
    for (const Orientation& orientation : all_orientations().subspan<1>()) {
        const Image turned = orientation.upright(object);
        if (turned.shape() != object.shape() || pcc(turned.values(), object.values()).value_or(1) < 0.9) continue;
        throw unsound("the calibration object '" + optics.calibration_object + "' looks the same mirrored or turned",
                      "Use an asymmetric one, such as the letter F");
    }
}

std::vector<Subject> subjects(const Brief& brief) {
    std::vector<Subject> subjects;
    if (!brief.optics.tasks.empty()) return subjects;  // Each task has its own, in its record `regions`.
    for (const View view : views_of(brief.optics)) subjects.push_back(registration_subject(view));
    return subjects;
}

std::vector<Record> run(const Brief& brief, Rig& rig) {
    std::vector<Record> records;
    std::optional<Orientation> orientation;
    for (const View view : views_of(brief.optics)) {
        const Sight sight =
            take_sight(brief, rig, {.scene = scene_in(view, brief.optics.calibration_object, middle_line(brief))});
        const Located located = locate_in(brief, sight, orientation);
        orientation = located.placement.orientation;
        records.push_back(registration_record(brief, view, located));
    }
    return records;
}

}  // namespace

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

Sight take_sight(const Brief& brief, Rig& rig, const Shot& shot) {
    const Planes response = responses_to(wavelengths_of(shot.scene), brief.optics.sensor.mosaic, brief.records).front();
    return {shot.scene, measure_light(brief, rig, shot), response};
}

Located locate_in(const Brief& brief, const Sight& sight, std::optional<Orientation> orientation) {
    const Optics& optics = brief.optics;
    if (!orientation) require_asymmetry(optics);
    const View view = view_of(sight.scene);
    const twin::Design design = design_for(optics, brief.records, view);
    Located located =
        locate({sight.corrected.rates, optics.sensor, sight.response, design, object_named(optics, sight.scene.object),
                light_at(optics, brief.records, sight.scene.lines.front().wavelength)},
               brief.twin, orientation);
    if (located.pcc_on_field >= least_agreement) return located;
    throw unsound(
        fmt::format(
            "the {} capture of '{}' does not resemble the twin's prediction anywhere on the sensor (PCC {:.2f})",
            name_of(view), sight.scene.object, located.pcc_on_field),
        "Check the object, the design and how the device is mounted; 'lightbench calibrate twin' copes with larger "
        "errors");
}

twin::Capture as_capture(const Brief& brief, const Sight& sight, const Placement& near) {
    const Optics& optics = brief.optics;
    // A fifth wider than the field, so that it still holds the light if the field is some way off.
    twin::OutputPlane roomy = optics.design.output;
    roomy.pitch = roomy.pitch * 1.2;
    const FieldMap map(optics.sensor, roomy, near);
    Image response(optics.sensor.shape);
    add_as_sensed(Image(response.shape(), 1), sight.response, 1, optics.sensor.mosaic, response);
    mat_of(response).setTo(0, mat_of(sight.corrected.unusable));
    const auto upright_part = [&](const Image& image) {
        return near.orientation.upright(image_of(mat_of(image)(rectangle(map.window()))));
    };
    const twin::Light light = light_at(optics, brief.records, sight.scene.lines.front().wavelength);
    return {twin::amplitude_of(optics.design.input, object_named(optics, sight.scene.object)),
            light.wavelength,
            light.bandwidth,
            mounting_of(view_of(sight.scene)),
            upright_part(sight.corrected.rates),
            upright_part(response),
            map.sensor_plane()};
}

Record registration_record(const Brief& brief, View view, const Located& located) {
    Record record = new_record(brief, registration_subject(view),
                               {"camera.serial", "camera.region", "design", "mounting", "filter.serial"});
    FieldMap(brief.optics.sensor, brief.optics.design.output, located.placement).require_whole();
    const Placement& placement = located.placement;
    placement.store_in(record);
    record.values.insert({{"offset_x_error", located.offset_error.x.si()},
                          {"offset_y_error", located.offset_error.y.si()},
                          {"rotation_error", located.rotation_error.si()},
                          {"pcc_sensor", located.pcc_on_sensor}});
    record.summary = fmt::format(
        "sensor at ({:.2f}, {:.2f}) ± {:.3f} um, turned {:.2f}°{}; PCC with the twin {:.3f} at sensor resolution",
        placement.offset.x / 1_um, placement.offset.y / 1_um,
        std::max(located.offset_error.x, located.offset_error.y) / 1_um, placement.rotation / 1_deg,
        placement.orientation.mirrored() ? ", mirrored" : "", located.pcc_on_sensor);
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

// Each view is registered against its own prediction, so a capture and its twin cover the same part of the light.
#include <fmt/format.h>

#include "calibration/model.hpp"
#include "calibration/procedures/procedures.hpp"
#include "calibration/reduction/locate.hpp"
#include "common/metrics.hpp"
#include "common/svg_plot.hpp"

namespace lightbench::calibration {
namespace {

constexpr double least_agreement = 0.7;

/// The device-out view comes first: it shows the sensor's orientation whatever the device does.
std::vector<View> views_of(const Optics& optics) {
    std::vector<View> views;
    if (optics.can_take_out) views.push_back(View::device_out);
    views.push_back(View::forward);
    if (optics.can_turn) views.push_back(View::backward);
    return views;
}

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

Record record_of(const Brief& brief, View view, const Located& located) {
    Record record =
        new_record(brief, registration_subject(view), {"camera.serial", "camera.region", "design", "mounting"});
    const Placement& placement = located.placement;
    placement.store_in(record);
    record.values.insert({{"offset_x_error", located.offset_error.x.si()},
                          {"offset_y_error", located.offset_error.y.si()},
                          {"rotation_error", located.rotation_error.si()},
                          {"pcc_sensor", located.pcc_on_sensor},
                          {"pcc_field", located.pcc_on_field}});
    record.summary = fmt::format(
        "sensor at ({:.2f}, {:.2f}) ± {:.2f} um, turned {:.2f}°{}; PCC with the twin {:.3f} at sensor resolution",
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
    record.plot = to_svg(plot);
    return record;
}

std::vector<Subject> subjects(const Brief& brief) {
    std::vector<Subject> subjects;
    for (const View view : views_of(brief.optics)) subjects.push_back(registration_subject(view));
    return subjects;
}

std::vector<Record> run(const Brief& brief, Rig& rig) {
    const Optics& optics = brief.optics;
    require_asymmetry(optics);
    const Length line = middle_line(brief);
    const Planes response = responses_to({&line, 1}, optics.sensor.mosaic, brief.records).front();
    std::vector<Record> records;
    std::optional<Orientation> orientation;
    for (const View view : views_of(optics)) {
        Scene scene = calibration_scene(brief, {&line, 1}, view == View::device_out);
        scene.backward = view == View::backward;
        const Image rates = measure_light(brief, rig, {.scene = scene}).rates;
        const twin::Design design = design_for(optics, brief.records, view);
        const Located located = locate(
            {rates, optics.sensor, response, design, object_named(optics, scene.object), {line, optics.bandwidth}},
            brief.twin, orientation);
        if (located.pcc_on_field < least_agreement) {
            throw unsound(
                fmt::format(
                    "the {} capture does not resemble the twin's prediction anywhere on the sensor (PCC {:.2f})",
                    name_of(view), located.pcc_on_field),
                "Check the object, the design and how the device is mounted");
        }
        orientation = located.placement.orientation;
        records.push_back(record_of(brief, view, located));
    }
    return records;
}

}  // namespace

const Procedure registration_procedure{"registration", subjects, run};

}  // namespace lightbench::calibration

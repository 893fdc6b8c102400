#include "calibration/model.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "calibration/fit_record.hpp"
#include "calibration/reduction/colour.hpp"
#include "calibration/tuning_curve.hpp"
#include "common/overwrite.hpp"
#include "sim/twin/fit/stack/wider_beam.hpp"
#include "sim/twin/geometry.hpp"

namespace lightbench::calibration {
namespace {

std::optional<Length> found_for_plane(const Records& records, const Scene& scene, std::string_view part) {
    const Record* fitted = find(records, {"twin", ""});
    if (fitted == nullptr || !scene.distance) return std::nullopt;
    const auto found = fitted->values.find(plane_value_name(scene, part));
    return found == fitted->values.end() ? std::nullopt : std::optional(Length::from_si(found->second));
}

int margin_in(const Records& records) {
    const Record* fitted = find(records, {"twin", ""});
    return fitted != nullptr && fitted->values.contains(input_margin)
               ? static_cast<int>(fitted->values.at(input_margin))
               : 0;
}

Field amplitude_in_frame(const Optics& optics, const Records& records, const std::string& object) {
    const Record* fitted = find(records, {"twin", ""});
    if (fitted != nullptr && fitted->arrays.contains(field_array_name(object, "real"))) {
        const Image& real = fitted->arrays.at(field_array_name(object, "real"));
        Field field(real.shape());
        std::ranges::transform(real.values(), fitted->arrays.at(field_array_name(object, "imaginary")).values(),
                               field.data(), [](float x, float y) { return std::complex(x, y); });
        return field;
    }
    const auto given = optics.fields.find(object);
    return given != optics.fields.end() ? twin::amplitude_of(optics.design.input, given->second)
                                        : twin::amplitude_of(optics.design.input, object_named(optics, object));
}

}  // namespace

twin::Mounting mounting_of(View view) {
    return view == View::backward ? twin::Mounting::turned : twin::Mounting::forward;
}

twin::Errors fitted_errors(const Optics& optics, const Records& records) {
    twin::Errors errors;
    const Record* fitted = find(records, {"twin", ""});
    if (fitted == nullptr) return errors;
    for (const View view : {View::forward, View::backward}) {
        for (const twin::ErrorTerm& term : twin::error_terms(optics.design, mounting_of(view))) {
            if (term.kind < twin::ErrorTerm::Kind::sensor_x && fitted->values.contains(term.name))
                errors[term.name] = fitted->values.at(term.name);
        }
    }
    return errors;
}

twin::Design design_for(const Optics& optics, const Records& records, View view) {
    return design_for(optics, records,
                      Scene{.backward = view == View::backward, .device_in = view != View::device_out});
}

twin::Design design_for(const Optics& optics, const Records& records, const Scene& scene) {
    const auto at = [](twin::Design design, std::optional<Length> distance) {
        return distance ? twin::at_distance(std::move(design), *distance, twin::Direction::forward) : design;
    };
    const twin::Design fitted = twin::with_errors(at(optics.design, scene.distance), fitted_errors(optics, records),
                                                  mounting_of(view_of(scene)));
    twin::Design design = twin::moved(at(fitted, found_for_plane(records, scene, "distance")), scene.moves);
    design.input.pixels.rows += 2 * margin_in(records);
    design.input.pixels.columns += 2 * margin_in(records);
    return scene.device_in ? design : twin::without_device(design);
}

Placement placement_for(const Records& records, const Scene& scene) {
    Placement placement = Placement::from(require(records, registration_subject(view_of(scene))));
    placement.offset.x += found_for_plane(records, scene, "x").value_or(Length());
    placement.offset.y += found_for_plane(records, scene, "y").value_or(Length());
    return placement;
}

Length field_width(const Optics& optics) {
    const twin::OutputPlane& field = optics.design.output;
    return std::max(field.pixels.rows, field.pixels.columns) * field.pitch;
}

FieldMap surroundings(const Optics& optics, const Placement& placement) {
    twin::OutputPlane roomy = optics.design.output;
    roomy.pitch = roomy.pitch * 1.2;
    return {optics.sensor, roomy, placement};
}

std::string plane_value_name(const Scene& scene, std::string_view part) {
    return fmt::format("plane.{}@{}, {}, {}, {}", part, scene.object, listed(wavelengths_of(scene)),
                       name_of(view_of(scene)), to_string(scene.distance.value()));
}

std::string field_array_name(const std::string& object, std::string_view part) {
    return fmt::format("field.{}@{}", part, object);
}

void save_fitted_design(const File& design, const twin::Errors& values, const std::filesystem::path& path) {
    refuse_overwriting(path, {design.path()});
    twin::save_design(twin::with_errors(twin::load_design(design), values, twin::Mounting::forward), path);
}

twin::Light light_at(const Optics& optics, const Records& records, Length line) {
    // A fit's gaps hold only with the wavelengths that it assumed, so its own copy of the tuning comes first.
    for (const char* kind : {"twin", "tuning"}) {
        const Record* record = find(records, {kind, ""});
        if (record == nullptr) continue;
        return {line + TuningCurve::from(record->values).error_at(line), optics.bandwidth, twin::Direction::forward,
                optics.sampling};
    }
    return {line, optics.bandwidth, twin::Direction::forward, optics.sampling};
}

const Image& object_named(const Optics& optics, const std::string& name) {
    if (const auto found = optics.objects.find(name); found != optics.objects.end()) return found->second;
    std::vector<std::string> names;
    names.reserve(optics.objects.size());
    for (const auto& [known, image] : optics.objects) names.push_back(known);
    throw Error(Cause::not_found, "the bench has no object '" + name + "'", suggest(name, names));
}

Field amplitude_for(const Optics& optics, const Records& records, const std::string& object) {
    return twin::continued(amplitude_in_frame(optics, records, object), margin_in(records));
}

std::vector<Length> wavelengths_of(const Scene& scene) {
    std::vector<Length> wavelengths;
    wavelengths.reserve(scene.lines.size());
    for (const SpectralLine& line : scene.lines) wavelengths.push_back(line.wavelength);
    return wavelengths;
}

void add_as_sensed(const Image& light, const Planes& response, double brightness, Mosaic tile, Image& mosaic) {
    for (int y = 0; y < light.rows(); ++y) {
        const std::array gains{static_cast<float>(brightness * response[plane_at(tile, y, 0)]),
                               static_cast<float>(brightness * response[plane_at(tile, y, 1)])};
        for (int x = 0; x < light.columns(); ++x) mosaic(y, x) += gains[x & 1] * light(y, x);
    }
}

}  // namespace lightbench::calibration

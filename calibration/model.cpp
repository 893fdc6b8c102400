#include "calibration/model.hpp"

#include "calibration/reduction/colour.hpp"
#include "common/overwrite.hpp"

namespace lightbench::calibration {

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
    const twin::Design design = twin::with_errors(optics.design, fitted_errors(optics, records), mounting_of(view));
    return view == View::device_out ? twin::without_device(design) : design;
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
        const auto& values = record->values;
        return {line + Length::from_si(values.at("tuning")) +
                    values.at("tuning_slope") * (line - Length::from_si(values.at("tuning_centre"))),
                optics.bandwidth, twin::Direction::forward, optics.sampling};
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

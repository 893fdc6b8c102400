#include "calibration/model.hpp"

#include "calibration/reduction/colour.hpp"

namespace lightbench::calibration {

twin::Design design_for(const Optics& optics, const Records& /*records*/, View view) {
    if (view == View::device_out) return twin::without_device(optics.design);
    return view == View::backward ? twin::turned_round(optics.design) : optics.design;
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

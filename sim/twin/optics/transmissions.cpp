#include "sim/twin/optics/transmissions.hpp"

#include "sim/twin/optics/slices.hpp"

namespace lightbench::twin {
namespace {

bool is_sampled(const Path& path, int layer) { return path.reliefs[layer].samples > 0; }

/// A thin relief acts alike at every angle.
Incidence incidence_on(const Path& path, int layer) {
    return path.reliefs[layer].slices > 0 ? path.basis.incidence[layer] : Incidence();
}

Key sampling_key(const Path& path, int layer) {
    const Layer& basis = path.basis.design.layer(layer);
    const int slices = path.reliefs[layer].slices;
    return Key("sampled", basis.relief.fingerprint(), basis.pitch, basis.step, basis.rounding, path.basis.wavelength,
               basis.material.index(path.basis.wavelength), slices, slices > 0 && path.arrives_from_air(layer),
               incidence_on(path, layer));
}

/// Turning a layer of fins turns each fin, which adds twice that to its phase.
double phase_of_turning(const Layer& layer) { return layer.conversion ? 2 * layer.rotation.si() : 0; }

}  // namespace

std::uint64_t Transmissions::fingerprint(const Path& path, int layer) {
    const Layer& own = path.design.layer(layer);
    Key key = is_sampled(path, layer) ? sampling_key(path, layer) : Key();
    key.add(own.relief.fingerprint(), own.radians_per_unit(path.wavelength), phase_of_turning(own));
    return key.fingerprint();
}

void Transmissions::prepare(const Path& path, int layer) const {
    if (is_sampled(path, layer)) sampled(path, layer);
}

Buffer<Complex> Transmissions::sampled(const Path& path, int layer) const {
    return shared(cache_, backend_, sampling_key(path, layer), path.cells_of_layer(layer).size(),
                  [&] { return uploaded(backend_, slices_of(path, layer).transmission(incidence_on(path, layer))); });
}

Buffer<Complex> Transmissions::phasors(const Path& path, int layer, double scale) const {
    const Layer& own = path.design.layer(layer);
    const int split = path.reliefs[layer].cells_per_feature();
    const auto turning = static_cast<float>(phase_of_turning(own));
    const Shape cells = path.cells_of_layer(layer);
    const auto relief =
        shared(cache_, backend_, Key("relief", own.relief.fingerprint(), split, turning), cells.size() / 2, [&] {
            if (split == 1 && turning == 0) return uploaded(backend_, own.relief.values());
            Image values(cells);
            for (int y = 0; y < cells.rows; ++y) {
                for (int x = 0; x < cells.columns; ++x)
                    values(y, x) = own.relief.values()(y / split, x / split) + turning;
            }
            return uploaded(backend_, values);
        });
    auto result = backend_.phasors(relief, static_cast<float>(scale));
    backend_.finish();
    return result;
}

Buffer<Complex> Transmissions::of(const Path& path, int layer) const {
    const double scale = path.design.layer(layer).radians_per_unit(path.wavelength);
    if (!is_sampled(path, layer)) return phasors(path, layer, scale);
    const double rest = scale - path.basis.design.layer(layer).radians_per_unit(path.basis.wavelength);
    auto passed = sampled(path, layer);
    if (rest == 0) return passed;
    const auto difference = phasors(path, layer, rest);
    auto result = backend_.product(passed, difference);
    backend_.finish();
    return result;
}

Image Transmissions::relief_gradient(const Path& path, int layer, const Buffer<Complex>& by_phase) const {
    const Layer& own = path.design.layer(layer);
    if (!by_phase.memory) return Image(own.relief.shape());
    if (!is_sampled(path, layer)) {
        // A phase turns its cell's value: du = j u dphase.
        Image gradient = downloaded(backend_, backend_.imaginary_part(by_phase));
        const auto scale = static_cast<float>(-own.radians_per_unit(path.wavelength));
        for (float& value : gradient.values()) value *= scale;
        return gradient;
    }
    Field by_transmission = downloaded(backend_, by_phase);
    const Field transmission = downloaded(backend_, sampled(path, layer));
    for (std::size_t i = 0; i < transmission.size(); ++i) {
        const Complex value = transmission.data()[i];
        by_transmission.data()[i] *= std::conj(value) / std::max(std::norm(value), 1e-20F);
    }
    return slices_of(path, layer).relief_gradient(incidence_on(path, layer), by_transmission);
}

}  // namespace lightbench::twin

// How a propagator's light passes ordinary optics, and how it comes out as a field.
#include "sim/twin/optics/elements.hpp"
#include "sim/twin/optics/interpolation.hpp"
#include "sim/twin/optics/propagator.hpp"

namespace lightbench::twin {

Buffer<Complex> Propagator::through_stops(std::size_t screen, const Buffer<Complex>& cells) const {
    if (!path_.screens[screen].has_stops) return cells;
    Field values = downloaded(backend_, cells);
    apply_stops(path_.design, path_.screens[screen], values);
    return uploaded(backend_, values);
}

Buffer<Complex> Propagator::through_lenses(std::size_t screen, const Buffer<Complex>& samples) const {
    const PerAxis<Grid>& grids = layout_->grids[screen];
    if (!has_lens_samples(path_.screens[screen], grids)) return samples;
    auto lenses = uploaded(backend_, lens_samples(path_.screens[screen], grids, path_.wavelength));
    if (!samples.memory) return lenses;
    auto product = backend_.product(samples, lenses);
    backend_.finish();
    return product;
}

Field Propagator::field_of(const Trace& trace) const {
    if (path_.is_dark) return Field(path_.design.output.pixels);
    if (path_.touches_sensor)
        throw Error(Cause::out_of_range, "a field needs a gap before the output", "Add one, or ask for the intensity");
    if (trace.arriving.back().size() > 1) {
        throw Error(Cause::out_of_range, "the light has two polarizations, and so no one field",
                    "End the stack with a polarizer that has no leak, and give the field of each by itself");
    }
    if (layout_->sensor_passes > 1) {
        throw Error(Cause::too_large, "the field on a grid fine enough for this design is past the memory limit",
                    "Raise the limit, or ask for the intensity");
    }
    Field field = values_at_pixels(downloaded(backend_, trace.arriving.back()[0]), layout_->sensor_field,
                                   path_.design.output.pixels, path_.pixel_pitch, path_.sensor_turn);
    for (Complex& value : field.values()) value *= static_cast<float>(std::sqrt(path_.transmission));
    return field;
}

}  // namespace lightbench::twin

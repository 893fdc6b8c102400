#include "sim/twin/twin.hpp"

#include "sim/twin/optics/solver.hpp"

namespace lightbench::twin {
namespace {

/// Interpolation leaves ripples round zero in the dark.
Image without_negatives(Image image) {
    for (float& value : image.values()) value = std::max(value, 0.0F);
    return image;
}

}  // namespace

std::string_view name_of(Direction direction) { return direction == Direction::forward ? "forward" : "backward"; }

Twin::Twin(TwinOptions options) : solver_(std::make_unique<Solver>(options)) {}
Twin::~Twin() = default;

Image Twin::simulate(const Design& design, const Image& input, const Light& light) const {
    return without_negatives(solver_->solve(design, amplitude_of(design.input, input), light).image);
}

Image Twin::simulate(const Design& design, const Field& input, const Light& light) const {
    return without_negatives(solver_->solve(design, amplitude_of(design.input, input), light).image);
}

std::string Twin::processor_name() const { return solver_->backend().name(); }

}  // namespace lightbench::twin

#include "sim/twin/twin.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "sim/twin/optics/solver.hpp"

namespace lightbench::twin {
namespace {

void check_shape(const InputPlane& input, Shape shape) {
    if (shape == input.pixels) return;
    throw Error(Cause::bad_input,
                fmt::format("the input has {} rows and {} columns, but the design's has {} and {}", shape.rows,
                            shape.columns, input.pixels.rows, input.pixels.columns),
                "Resize the image, or change the input's pixels in the design");
}

}  // namespace

std::string_view name_of(Direction direction) { return direction == Direction::forward ? "forward" : "backward"; }

Design at_distance(Design design, Length distance, Direction direction) {
    auto& stack = design.stack;
    const bool forward = direction == Direction::forward;
    const int last_place = forward ? static_cast<int>(stack.size()) : 0;
    if (stack.empty() || std::ranges::count(design.elements, last_place, &Element::after) > 0 ||
        !std::holds_alternative<Gap>(forward ? stack.back() : stack.front())) {
        stack.emplace(forward ? stack.end() : stack.begin(), Gap());
        for (Plate& plate : design.plates) plate.after += forward ? 0 : 1;
        for (Element& element : design.elements) element.after += forward ? 0 : 1;
    }
    std::get<Gap>(forward ? stack.back() : stack.front()).length = distance;
    return design;
}

Field amplitude_of(const InputPlane& input, Field values) {
    check_shape(input, values.shape());
    // The loop only counts faults, so that it vectorises.
    unsigned unusable = 0;
    unsigned complex = 0;
    unsigned negative = 0;
    for (const Complex& value : values.values()) {
        unusable += std::abs(value.real()) + std::abs(value.imag()) < 1e15F ? 0 : 1;
        complex += value.imag() != 0 ? 1 : 0;
        negative += value.real() < 0 ? 1 : 0;
    }
    if (unusable > 0) {
        throw Error(Cause::bad_input, "the input has a value that is not finite, or above 1e15",
                    "Scale the image so that full brightness is 1");
    }
    if (input.encodes != Encoding::field && complex > 0) {
        throw Error(Cause::bad_input, "the input is complex, but the design's input does not encode a field",
                    "Write 'encodes: field' in the design, or give a real image");
    }
    if (input.encodes != Encoding::intensity) return values;
    if (negative > 0) {
        const Complex first = *std::ranges::find_if(values.values(), [](Complex value) { return value.real() < 0; });
        throw Error(Cause::bad_input, fmt::format("the input has a negative intensity, {:.3g}", first.real()),
                    "Clip the image at zero, or write 'encodes: amplitude' in the design");
    }
    for (Complex& value : values.values()) value = std::sqrt(value.real());
    return values;
}

Field amplitude_of(const InputPlane& input, const Image& values) {
    Field field(values.shape());
    std::ranges::copy(values.values(), field.data());
    return amplitude_of(input, std::move(field));
}

Twin::Twin(TwinOptions options) : solver_(std::make_unique<Solver>(options)) {}
Twin::~Twin() = default;

Image Twin::simulate(const Design& design, const Image& input, const Light& light) const {
    return std::move(simulate_amplitudes(design, std::array{amplitude_of(design.input, input)}, light).front());
}

Image Twin::simulate(const Design& design, const Field& input, const Light& light) const {
    return std::move(simulate_amplitudes(design, std::array{amplitude_of(design.input, input)}, light).front());
}

std::vector<Image> Twin::simulate_amplitudes(const Design& design, std::span<const Field> amplitudes,
                                             const Light& light) const {
    for (const Field& amplitude : amplitudes) check_shape(design.input, amplitude.shape());
    std::vector<Image> images;
    for (auto& solution : solver_->solve(design, amplitudes, light)) {
        clip_ripples(solution.image);
        images.push_back(std::move(solution.image));
    }
    return images;
}

std::vector<Field> Twin::simulate_fields(const Design& design, std::span<const Field> amplitudes,
                                         const Light& light) const {
    for (const Field& amplitude : amplitudes) check_shape(design.input, amplitude.shape());
    return solver_->fields(design, amplitudes, light);
}

std::string Twin::processor_name() const { return solver_->backend().name(); }

}  // namespace lightbench::twin

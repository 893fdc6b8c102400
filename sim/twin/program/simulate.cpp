#include <fmt/format.h>

#include "common/array_file.hpp"
#include "common/overwrite.hpp"
#include "sim/twin/program/commands.hpp"

namespace lightbench::twin {

void run(const SimulateCommand& command, const Twin& twin) {
    const Design design = with_relief(load_design(File::read(command.design)), command.relief);
    refuse_overwriting(command.out, {command.input});
    auto inputs = read_inputs(File::read(command.input));
    for (std::size_t index = 0; index < inputs.images.size(); ++index) {
        Field& input = inputs.images[index];
        try {
            input = amplitude_of(design.input, std::move(input));
        } catch (const Error& error) {
            throw(inputs.is_stack ? error.about(fmt::format("image {}", index)) : error).at({command.input});
        }
    }

    const Shape pixels = design.output.pixels;
    std::vector<float> outputs;
    try {
        const auto images = twin.simulate_amplitudes(design, inputs.images, command.light);
        outputs.reserve(images.size() * pixels.size());
        for (const Image& image : images) outputs.insert(outputs.end(), image.values().begin(), image.values().end());
    } catch (const Error& error) {
        throw error.cause() == Cause::bad_input ? error : error.at({command.design});
    }
    std::vector<std::size_t> shape{static_cast<std::size_t>(pixels.rows), static_cast<std::size_t>(pixels.columns)};
    if (inputs.is_stack) shape.insert(shape.begin(), inputs.images.size());
    write_npy(command.out, outputs, shape);
}

}  // namespace lightbench::twin

#include <fmt/format.h>

#include "common/array_file.hpp"
#include "common/overwrite.hpp"
#include "sim/twin/program/commands.hpp"

namespace lightbench::twin {
namespace {

template <class T>
void append(std::string& bytes, const std::vector<Array2<T>>& images) {
    for (const Array2<T>& image : images)
        bytes.append(reinterpret_cast<const char*>(image.data()), image.values().size_bytes());
}

}  // namespace

void run(const SimulateCommand& command, const Twin& twin) {
    const Design design = with_relief(load_design(File::read(command.design)), command.relief);
    refuse_overwriting(command.out, {command.input});
    auto inputs = command.input.empty() ? Stack<std::complex<float>>{{Field(design.input.pixels, 1)}}
                                        : read_inputs(File::read(command.input));
    for (std::size_t index = 0; index < inputs.images.size(); ++index) {
        Field& input = inputs.images[index];
        try {
            input = amplitude_of(design.input, std::move(input));
        } catch (const Error& error) {
            throw(inputs.is_stack ? error.about(fmt::format("image {}", index)) : error).at({command.input});
        }
    }

    const Shape pixels = design.output.pixels;
    std::vector<std::size_t> shape{static_cast<std::size_t>(pixels.rows), static_cast<std::size_t>(pixels.columns)};
    if (inputs.is_stack) shape.insert(shape.begin(), inputs.images.size());
    std::string bytes = npy_header(shape, command.field ? "c8" : "f4");
    try {
        if (command.field) {
            append(bytes, twin.simulate_fields(design, inputs.images, command.light));
        } else {
            append(bytes, twin.simulate_amplitudes(design, inputs.images, command.light));
        }
    } catch (const Error& error) {
        throw error.cause() == Cause::bad_input ? error : error.at({command.design});
    }
    write_file(command.out, bytes);
}

}  // namespace lightbench::twin

// Times the twin on the reference imager, for against_pytorch.py. Prints JSON, in milliseconds per image.
#include <fmt/core.h>

#include "common/array_file.hpp"
#include "sim/twin/optics/solver.hpp"
#include "tests/benchmarks/twin/timing.hpp"

int main(int count, char** arguments) {
    using namespace lightbench;
    using namespace lightbench::twin;
    if (count != 6) {
        fmt::print(stderr, "usage: twin_timings DESIGN.yaml IMAGES.npy WAVELENGTH cpu|cuda BATCH\n");
        return 2;
    }
    const Design thick = load_design(File::read(arguments[1]));
    Design design = thick;
    design.relief_model = ReliefOptics::thin;  // As the peer's are.
    std::vector<Field> inputs;
    const auto images = read_images(File::read(arguments[2])).images;
    inputs.reserve(images.size());
    for (const Image& image : images) inputs.push_back(amplitude_of(design.input, image));
    const auto stack_size = static_cast<int>(inputs.size());
    const Light light{parse<Length>(arguments[3])};
    const bool on_gpu = std::string_view(arguments[4]) == "cuda";
    const Twin twin({.processor = on_gpu ? Processor::cuda : Processor::cpu});
    const int repeats = on_gpu ? 101 : 15;

    const double single =
        best_milliseconds(repeats, [&](int index) { twin.simulate(design, images[index % stack_size], light); });
    const double stack = best_milliseconds(3, [&](int) { twin.simulate_amplitudes(design, inputs, light); });

    // As a training step does it. The layers are new, each job samples them and takes a batch there and back, and the
    // gradient ends up on the features.
    Design trained = design;
    const auto step = [&](int jobs, int batch) {
        renew_layers(trained);
        twin.solver().run_jobs(jobs, 0, [&](int job) {
            auto propagator =
                twin.solver().propagator({trained, light.wavelength + job * 0.1_nm, light.direction}, HUGE_VAL);
            Propagator::Trace trace;
            for (int index = 0; index < batch; ++index)
                propagator.backward(trace, propagator.forward(inputs[index % stack_size], &trace));
            propagator.relief_gradients();
        });
    };
    const int jobs = on_gpu ? 6 : 2;
    const int batch = std::stoi(arguments[5]);
    const double gradient = best_milliseconds(repeats / 3, [&](int) { step(1, 1); });
    const double training = best_milliseconds(repeats / 5, [&](int) { step(jobs, batch); });

    const double new_wavelength = best_milliseconds(
        repeats / 2, [&](int index) { twin.simulate(design, images[0], {light.wavelength + (index + 1) * 0.1_nm}); });
    const double new_offset = best_milliseconds(repeats / 2, [&](int index) {
        Design moved = design;
        moved.output.offset.x = index * 0.1_um;
        twin.simulate(moved, images[0], light);
    });
    const double thick_single =
        best_milliseconds(repeats, [&](int index) { twin.simulate(thick, images[index % stack_size], light); });
    const double thick_line = best_milliseconds(
        3, [&](int index) { twin.simulate(thick, images[0], {light.wavelength + (index + 1) * 1_nm}); });
    fmt::print(R"({{"processor": "{}", "single": {}, "stack": {}, "gradient": {}, "training": {}, )"
               R"("new_wavelength": {}, "new_offset": {}, "thick_single": {}, "thick_line": {}}})"
               "\n",
               twin.processor_name(), single, stack / stack_size, gradient, training / jobs / batch, new_wavelength,
               new_offset, thick_single, thick_line);
}

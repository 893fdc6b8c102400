// Times the twin on any design with a white input, for other_designs.py. Writes the image, and prints the
// milliseconds of an image and of an image with its gradient.
#include <fmt/core.h>

#include "common/array_file.hpp"
#include "sim/twin/optics/solver.hpp"
#include "tests/benchmarks/twin/timing.hpp"

int main(int count, char** arguments) try {
    using namespace lightbench;
    using namespace lightbench::twin;
    if (count != 5) {
        fmt::print(stderr, "usage: design_timings DESIGN.yaml WAVELENGTH SAMPLING|0um OUT.npy\n");
        return 2;
    }
    Design design = load_design(File::read(arguments[1]));
    const Light light{.wavelength = parse<Length>(arguments[2]), .sampling = parse<Length>(arguments[3])};
    const Twin twin({.processor = Processor::cpu});
    const Image white(design.input.pixels, 1);
    const Field amplitude = amplitude_of(design.input, white);

    const double start = milliseconds_now();
    const auto [image, density, unused] = std::move(twin.solver().solve(design, {&amplitude, 1}, light).front());
    const int repeats = std::clamp(static_cast<int>(1500 / (milliseconds_now() - start)), 1, 100);
    write_file(arguments[4],
               npy_header({static_cast<std::size_t>(image.rows()), static_cast<std::size_t>(image.columns())}, "f4") +
                   std::string(reinterpret_cast<const char*>(image.data()), image.values().size_bytes()));

    const double forward = best_milliseconds(repeats, [&](int) { twin.simulate(design, white, light); });
    // As in training, the grid is the one that the first image chose.
    const double gradient = best_milliseconds(repeats, [&](int) {
        renew_layers(design);
        auto propagator = twin.solver().propagator({design, light.wavelength, light.direction}, density);
        Propagator::Trace trace;
        propagator.backward(trace, propagator.forward(amplitude, &trace));
        propagator.relief_gradients();
    });
    fmt::print("{} {}\n", forward, gradient);
} catch (const std::exception& error) {
    fmt::print(stderr, "{}\n", error.what());
    return 1;
}

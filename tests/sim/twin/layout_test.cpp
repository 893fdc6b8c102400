#include "sim/twin/optics/solver.hpp"
#include "tests/sim/twin/twin_support.hpp"

namespace lightbench::twin {
namespace {

std::shared_ptr<const Layout> own_layout(const Path& path, DataSize memory_limit = 4000_MB) {
    SharedCache cache(1 << 20);
    return plan_layout(path, {HUGE_VAL, memory_limit.si(), false}, cache);
}

/// Random phases on the input's own pixels, close to the sensor.
Design modulator() {
    const Shape shape{37, 50};
    return {{shape, 8_um, {}, Encoding::amplitude},
            {phase_layer(noise(shape, 6, 1), 8_um), Gap{600_um}},
            {{41, 45}, 8_um, {5_um, -3_um}}};
}

/// The image of a random input, and the gradient of half its square on the first layer.
std::pair<Image, Image> image_and_gradient(const Design& design, Propagator propagator) {
    Propagator::Trace trace;
    const Image image = propagator.forward(amplitude_of(design.input, noise(design.input.pixels, 1, 2)), &trace);
    propagator.backward(trace, image);
    return {image, propagator.relief_gradients().front()};
}

void expect_own_layout_agrees_with_general_one(const Path& path) {
    const Twin twin;
    Solver& solver = twin.solver();
    const auto own = image_and_gradient(path.design, solver.propagator(path, HUGE_VAL));
    const auto general = image_and_gradient(path.design, solver.propagator(path, solver.layout(path, HUGE_VAL)));
    EXPECT_LT(relative_error(own.first, general.first), 2e-3);
    EXPECT_LT(relative_error(own.second, general.second), 5e-3);
}

TEST(Layout, LayerOnTheInputsPixelsNeedsNoInterpolation) {
    const Path path(modulator(), 532_nm, Direction::forward);
    ASSERT_TRUE(own_layout(path)->on_input_pixels);
    expect_own_layout_agrees_with_general_one(path);
}

TEST(Layout, SmallPlanesAreJoinedByWindowedKernels) {
    for (const Length gap : {15_mm, -15_mm}) {
        const Design design{
            {{50, 60}, 400_um, {}, Encoding::amplitude},
            {Gap{gap}, phase_layer(noise({64, 48}, 6, 1), 400_um, {1_mm, -2_mm}), Gap{gap, Material::named("1.5")}},
            {{40, 40}, 500_um}};
        const Path path(design, 750_um, Direction::forward);
        const auto layout = own_layout(path);
        for (const auto& crossing : layout->crossings) ASSERT_GT(crossing[x_axis].kernel_samples, 0);
        expect_own_layout_agrees_with_general_one(path);
    }
}

TEST(Layout, SensorPastTheMemoryLimitIsTakenInPasses) {
    const Path path(modulator(), 532_nm, Direction::forward);
    const auto whole = image_and_gradient(path.design, Twin().solver().propagator(path, HUGE_VAL));
    for (const double share : {0.7, 0.2}) {
        const DataSize limit = DataSize::from_si(share * own_layout(path)->memory);
        ASSERT_GT(own_layout(path, limit)->sensor_passes, 1);
        const Twin twin({.memory_limit = limit});
        const auto in_passes = image_and_gradient(path.design, twin.solver().propagator(path, HUGE_VAL));
        EXPECT_LT(relative_error(in_passes.first, whole.first), 1e-5);
        EXPECT_LT(relative_error(in_passes.second, whole.second), 1e-4);
    }
}

}  // namespace
}  // namespace lightbench::twin

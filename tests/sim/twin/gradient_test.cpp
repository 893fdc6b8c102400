#include "sim/twin/optics/solver.hpp"
#include "sim/twin/training/objective.hpp"
#include "tests/sim/twin/twin_support.hpp"

namespace lightbench::twin {
namespace {

double dot(const Image& a, const Image& b) {
    double sum = 0;
    for (std::size_t i = 0; i < a.size(); ++i) sum += static_cast<double>(a.data()[i]) * b.data()[i];
    return sum;
}

Image plus(Image image, const Image& change, double scale) {
    add_scaled(image, change, scale);
    return image;
}

/// Of fourth order, so that the step can be long enough for single precision.
template <class Function>
double slope_of(Function at, double step) {
    return (8 * (at(step) - at(-step)) - (at(2 * step) - at(-2 * step))) / (12 * step);
}

/// A random direction, turned uphill in each element so that the slope along it is not lost in rounding.
Image uphill(const Image& gradient, int seed) {
    Image direction = noise(gradient.shape(), 1, seed);
    for (std::size_t i = 0; i < direction.size(); ++i)
        direction.data()[i] = std::copysign(direction.data()[i], gradient.data()[i]);
    return direction;
}

void expect_gradients(const Design& design, Direction direction) {
    const Twin twin;
    const auto propagator_for = [&](const Design& changed) {
        return twin.solver().propagator({changed, 550_nm, direction}, HUGE_VAL);
    };
    Field input = amplitude_of(design.input, noise(design.input.pixels, 1, 5));
    for (std::size_t i = 0; i < input.size(); ++i)
        input.data()[i] *= std::polar(1.0F, 0.3F * static_cast<float>(i % 7));
    const Image weights = plus(noise(design.output.pixels, 2, 6), Image(design.output.pixels, 1), -1);

    auto propagator = propagator_for(design);
    Propagator::Trace trace;
    propagator.forward(input, &trace);
    Field by_input;
    propagator.backward(trace, weights, &by_input);
    const auto by_relief = propagator.relief_gradients();

    for (int layer = 0; layer < design.layer_count(); ++layer) {
        Image change = uphill(by_relief[layer], 7);
        change(0, 0) = change(0, 1) = 0;
        const double slope = slope_of(
            [&](double step) {
                Design changed = design;
                changed.layer(layer).relief = Relief(plus(design.layer(layer).relief.values(), change, step));
                return dot(propagator_for(changed).forward(input), weights);
            },
            0.05);
        EXPECT_NEAR(dot(by_relief[layer], change) / slope, 1, 1e-3) << "layer " << layer;
    }

    for (const Complex unit : {Complex(1, 0), Complex(0, 1)}) {
        Image gradient(input.shape());
        for (std::size_t i = 0; i < input.size(); ++i) gradient.data()[i] = (by_input.data()[i] * unit).real();
        const Image change = uphill(gradient, 8);
        const double slope = slope_of(
            [&](double step) {
                Field changed = input;
                for (std::size_t i = 0; i < input.size(); ++i)
                    changed.data()[i] += unit * static_cast<float>(step) * change.data()[i];
                return dot(propagator.forward(changed), weights);
            },
            0.05);
        EXPECT_NEAR(dot(gradient, change) / slope, 1, 1e-3) << "input";
    }
}

TEST(Gradient, OfHeightsPhasesAndInputForward) { expect_gradients(small_design(), Direction::forward); }
TEST(Gradient, OfHeightsPhasesAndInputBackward) { expect_gradients(small_design(), Direction::backward); }

TEST(Gradient, ThroughPlanesThatTouchAndARotatedSensor) {
    Design design = small_design();
    design.stack.insert(design.stack.begin() + 1, phase_layer(noise({15, 15}, 3, 3), 3.1_um));
    design.stack.insert(design.stack.begin(), phase_layer(noise({12, 12}, 3, 4), 3_um));
    design.output.rotation = 7_deg;
    expect_gradients(design, Direction::forward);
}

/// Its heights stay within their slices as the test moves them, since the derivative has a kink between slices.
Design with_thick_relief(Design design, int index) {
    Image levels = noise({40, 44}, 6, 9);
    for (float& level : levels.values()) level = std::floor(level) + 0.5F;
    // These set where the slices lie, and the test leaves them alone.
    levels(0, 0) = 0;
    levels(0, 1) = 6;
    design.layer(index) = etched_layer(levels, 1_um);
    design.relief_model = ReliefOptics::thick;
    return design;
}

TEST(Gradient, ThroughThickReliefs) {
    const Design design = with_thick_relief(small_design(), 0);
    expect_gradients(design, Direction::forward);
    expect_gradients(design, Direction::backward);
    Design touching = design;
    touching.stack.erase(touching.stack.begin());
    expect_gradients(touching, Direction::forward);
}

TEST(Gradient, ThroughARealBenchsTerms) {
    for (Design design : {small_design(), with_thick_relief(small_design(), 0)}) {
        for (const Parameter& parameter : parameters_of(design))
            parameter.apply(design, about(parameter.kind).usual_size(design, parameter.index) / 2);
        expect_gradients(design, Direction::forward);
    }
}

TEST(Gradient, ThroughPlanesOfVeryDifferentSampling) {
    Design design = small_design();
    design.gap(2).length = 5_mm;
    design.gap(0).length = 30_um;
    design.output.pitch = 20_um;
    expect_gradients(design, Direction::forward);
}

TEST(Gradient, ThroughGeometricLayersAndPlates) {
    Design design = polarizing_design();
    expect_gradients(design, Direction::forward);
    expect_gradients(design, Direction::backward);
    // Behind a perfect analyser, only one beam goes on.
    design.plates.back().across = 0_percent;
    expect_gradients(design, Direction::forward);
}

TEST(Gradient, OfEachLoss) {
    Design design = small_design();
    design.regions = {{"a", {-9_um, 0_um}, 7_um}, {"b", {8_um, 3_um}, 7_um}};
    const Example example{amplitude_of(design.input, noise(design.input.pixels, 1, 1)), 1};
    const Image output = plus(noise(design.output.pixels, 0.2, 2), ideal_image(design, example.amplitude), 0.3);
    for (const char* text :
         {"kind: imager", "kind: imager-paper", "{kind: classifier, sharpness: 2, efficiency_weight: 3}"}) {
        const auto objective =
            read_objective(yaml::Node::parse(File::from_bytes("loss.yaml", text)), design, {{500_nm, 600_nm}});
        for (const Direction direction : objective->directions()) {
            Image gradient;
            Image unused;
            objective->score(example, output, {0, 0.5}, direction, gradient);
            const Image change = uphill(gradient, 3);
            const double slope = slope_of(
                [&](double step) {
                    return objective->score(example, plus(output, change, step), {0, 0.5}, direction, unused).loss;
                },
                0.002);
            EXPECT_NEAR(dot(gradient, change) / slope, 1, 1e-3) << text;
        }
    }
}

}  // namespace
}  // namespace lightbench::twin

#include "sim/twin/optics/solver.hpp"
#include "tests/sim/twin/twin_support.hpp"

namespace lightbench::twin {
namespace {

const Slab silicon_slab{
    Material::named("silicon"), 250_nm, Material::named("fused-silica"), 1550_nm, 28_deg, 0.6_um, 0.8_um};

Design small_slab() {
    return {{{2, 3}, 4_um, {1_um, 0_um}, Encoding::amplitude},
            {Gap{40_um}, phase_layer(noise({1, 50}, 6, 1), 1_um), Gap{30_um},
             phase_layer(noise({1, 45}, 6, 2), 1.1_um, {-2_um, 0_um}), Gap{50_um}},
            {{1, 4}, 7_um, {0.5_um, 0_um}},
            silicon_slab};
}

TEST(Slab, ItsIndexSolvesTheEquationOfTheTeMode) {
    for (const Length wavelength : {1480_nm, 1550_nm, 1620_nm}) {
        const double index = silicon_slab.index(wavelength);
        const double inside = std::sqrt(std::pow(silicon_slab.core.index(wavelength), 2) - index * index);
        const double outside = std::sqrt(index * index - std::pow(silicon_slab.cladding.index(wavelength), 2));
        EXPECT_NEAR(std::tan(std::numbers::pi * inside * (250_nm / wavelength)), outside / inside, 1e-9);
    }
    EXPECT_NEAR(silicon_slab.index(1550_nm), 2.94, 0.005);
}

TEST(Slab, TwoGaussianModesCoupleAsTheParaxialFormulaSays) {
    const Design design{{{1, 1}, 1_um},
                        {Gap{900_um}},
                        {{1, 1}, 1_um},
                        Slab{.core = Material::named("2"), .input_waist = 8_um, .output_waist = 8_um}};
    const double rayleigh_range = std::numbers::pi * 64 * 2 / 1.5;
    EXPECT_NEAR(Twin().simulate(design, Image({1, 1}, 1), {1500_nm})(0, 0), 1 / std::hypot(1, 450 / rayleigh_range),
                2e-4);
}

TEST(Slab, ARowPassesHalfTheAmplitudeAtTheStatedAngle) {
    // Couplers with a ramp of phase make a beam at 28 degrees, and the row turns it back onto the axis.
    const double ramp = 2 * std::numbers::pi * 2 / 1.5 * std::sin((28_deg).si());
    const Length aside = 100_um * std::tan((28_deg).si());
    const Image phases = drawn<float>({1, 1200}, 0.1_um, [&](double, double x) { return -ramp * x; });
    const Field beam = drawn<std::complex<float>>(
        {1, 120}, 0.6_um, [&](double, double x) { return std::polar(std::exp(-x * x / 225), ramp * x); });
    Design design{{{1, 120}, 0.6_um, {-aside, 0_um}, Encoding::field},
                  {Gap{100_um}, phase_layer(phases, 0.1_um), Gap{100_um}},
                  {{1, 1}, 1_um},
                  Slab{.core = Material::named("2"), .input_waist = 0.2_um, .output_waist = 15_um}};
    const double all = Twin().simulate(design, beam, {1500_nm})(0, 0);
    design.slab->half_amplitude_at = 28_deg;
    EXPECT_NEAR(Twin().simulate(design, beam, {1500_nm})(0, 0) / all, 0.25, 0.002);
}

TEST(Slab, ABandIsTheMeanOfItsLines) {
    const Twin twin;
    const Image input = noise({2, 3}, 1, 3);
    Image mean({1, 4});
    for (int line = 0; line < 150; ++line)
        add_scaled(mean, twin.simulate(small_slab(), input, {1520_nm + 0.4_nm * (line + 0.5)}), 1.0 / 150);
    EXPECT_LT(relative_error(twin.simulate(small_slab(), input, {1550_nm, 60_nm}), mean), 1e-3);
    EXPECT_GT(relative_error(twin.simulate(small_slab(), input, {1550_nm}), mean), 0.02);
}

TEST(Slab, GradientsAgreeWithFiniteDifferences) {
    const Twin twin;
    const Design design = small_slab();
    const std::array inputs{amplitude_of(design.input, noise({2, 3}, 1, 4)),
                            amplitude_of(design.input, noise({2, 3}, 1, 5))};
    const std::array weights{noise({1, 4}, 1, 6), noise({1, 4}, -1, 7)};
    SlabPropagator propagator = twin.solver().slab_propagator(design, 1490_nm);
    for (int index = 0; index < 2; ++index) {
        SlabPropagator::Trace trace;
        propagator.forward(inputs[index], &trace);
        propagator.backward(trace, weights[index]);
    }
    const std::vector<Image> gradients = propagator.relief_gradients();
    for (int layer = 0; layer < 2; ++layer) {
        Image differences(gradients[layer].shape());
        for (int cell = 0; cell < differences.columns(); ++cell) {
            for (const float step : {-0.05F, 0.05F}) {
                Design changed = design;
                Image phases = design.layer(layer).relief.values();
                phases(0, cell) += step;
                changed.layer(layer).relief = Relief(phases);
                const auto outputs = twin.simulate_amplitudes(changed, inputs, {1490_nm});
                for (int at = 0; at < 8; ++at)
                    differences(0, cell) += outputs[at / 4](0, at % 4) * weights[at / 4](0, at % 4) / (2 * step);
            }
        }
        EXPECT_LT(relative_error(gradients[layer], differences), 2e-3);
    }
}

TEST(Slab, SurvivesBeingSavedAndLoaded) {
    const Design loaded = load_design(FileSet(design_files(small_slab(), "chip")).open("chip.yaml"));
    const Image input = noise({2, 3}, 1, 1);
    EXPECT_LT(
        relative_error(Twin().simulate(loaded, input, {1500_nm}), Twin().simulate(small_slab(), input, {1500_nm})),
        1e-4);
}

TEST(Slab, TheMarginsOfItsTransformsCountTowardsItsSize) {
    Design design = small_slab();
    design.slab =
        Slab{.core = Material::named("1"), .half_amplitude_at = 1_deg, .input_waist = 0.1_um, .output_waist = 0.1_um};
    for (int gap = 0; gap < 3; ++gap) design.gap(gap).length = 1000_mm;
    EXPECT_THAT(refusal([&] { Twin().simulate(design, Image({2, 3}, 1), {900_mm}); }), HasSubstr("the limits are"));
}

TEST(Slab, WhatItCannotHaveIsRefused) {
    const auto refused = [](const std::string& from, const std::string& to, Light light = {1550_nm}) {
        FileSet::Contents files = design_files(small_slab(), "chip");
        std::string& text = files.at("chip.yaml");
        text.replace(text.find(from), from.size(), to);
        return refusal(
            [&] { Twin().simulate(load_design(FileSet(files).open("chip.yaml")), Image({2, 3}, 1), light); });
    };
    EXPECT_THAT(refused("waist: 0.6 um", "waist: 2 um"), HasSubstr("overlap"));
    EXPECT_THAT(refused(", waist: 0.8 um", ""), HasSubstr("waist"));
    EXPECT_THAT(refused("[1, 4]", "[2, 2]"), HasSubstr("one row"));
    EXPECT_THAT(refused("[1 um, 0 um]", "[1 um, 1 um]"), HasSubstr("no y"));
    EXPECT_THAT(refused("  - {gap: 30 um}\n", ""), HasSubstr("take turns"));
    EXPECT_THAT(refused("gap: 30 um", "gap: 30 um, medium: air"), HasSubstr("medium"));
    EXPECT_THAT(refused("gap: 30 um", "gap: 1.2 um"), HasSubstr("shorter than the wavelength"));
    EXPECT_THAT(refused("core: silicon", "core: 1.2"), HasSubstr("guides no light"));
    EXPECT_THAT(refused("pitch: 7 um", "pitch: 7 m"), HasSubstr("the limits are"));
    EXPECT_THAT(refused("kind: slab", "kind: free-space"), HasSubstr("slab"));
    EXPECT_THAT(refused("", "", {800_nm}), HasSubstr("index of silicon"));
    EXPECT_THAT(refused("", "", {1550_nm, 0_nm, Direction::backward}), HasSubstr("no backward direction"));
}

}  // namespace
}  // namespace lightbench::twin

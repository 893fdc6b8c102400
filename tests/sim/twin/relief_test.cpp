// Thick reliefs, and the terms of a real bench.
#include "sim/twin/optics/slices.hpp"
#include "tests/sim/twin/twin_support.hpp"

namespace lightbench::twin {
namespace {

using std::numbers::pi;
using Orders = std::array<std::array<double, 3>, 3>;

/// Three by three features, repeated for ever, and the shares of the light in orders -1 to 1. Those are from rigorous
/// coupled-wave analysis with 301 harmonics: 525 nm, unpolarized, from silica into air at normal incidence.
struct Patch {
    std::array<std::array<float, 3>, 3> levels;
    Orders power;
};
const std::array<Patch, 3> maxwell_patches{{
    {{{{13, 10, 0}, {2, 8, 0}, {0, 6, 0}}},
     {{{0.1095, 0.0108, 0.0335}, {0.0208, 0.0965, 0.1624}, {0.0178, 0.0072, 0.0008}}}},
    {{{{13, 11, 10}, {12, 0, 9}, {12, 10, 0}}},
     {{{0.016, 0.0176, 0.03}, {0.1336, 0.2487, 0.0882}, {0.0447, 0.0195, 0.0017}}}},
    {{{{10, 15, 7}, {15, 7, 6}, {6, 6, 6}}},
     {{{0.0385, 0.0129, 0.0256}, {0.0129, 0.1355, 0.0786}, {0.0278, 0.0651, 0.0892}}}},
}};

/// Lights a grating of the patch with a Gaussian beam, and sums each order's spot on a sensor far behind it.
double error_against(const Patch& patch, ReliefOptics optics) {
    constexpr int features = 72;
    constexpr int pixels = 60;
    const Length pitch = 714_nm;
    const Length distance = 300_um;
    Image levels({features, features});
    for (int y = 0; y < features; ++y) {
        for (int x = 0; x < features; ++x) levels(y, x) = patch.levels[y % 3][x % 3];
    }
    const Length waist = 14_um;
    const Design design{.input = {{1, 1}, features * pitch},
                        .stack = {etched_layer(levels, pitch), Gap{distance}},
                        .output = {{pixels, pixels}, 4_um},
                        .illumination = {.falloff = Falloff::from_si(std::pow(waist.si(), -2))},
                        .relief_model = optics};
    const Image image = Twin().simulate(design, Image({1, 1}, 1), {525_nm});
    const double per_pixel = std::pow(design.output.pitch / waist, 2) * 2 / pi;
    Orders power{};
    for (int y = 0; y < pixels; ++y) {
        for (int x = 0; x < pixels; ++x) power[y * 3 / pixels][x * 3 / pixels] += image(y, x) * per_pixel;
    }
    double error = 0;
    double size = 0;
    for (int y = 0; y < 3; ++y) {
        for (int x = 0; x < 3; ++x) {
            error += std::pow(power[y][x] - patch.power[y][x], 2);
            size += std::pow(patch.power[y][x], 2);
        }
    }
    return std::sqrt(error / size);
}

TEST(Relief, OrdersAgreeWithAMaxwellSolverWhereAThinLayersDoNot) {
    for (const Patch& patch : maxwell_patches) {
        const double thick = error_against(patch, ReliefOptics::thick);
        const double thin = error_against(patch, ReliefOptics::thin);
        std::cout << "thick " << thick << ", thin " << thin << '\n';
        EXPECT_LT(thick, 0.2);
        EXPECT_GT(thin, 0.7);
    }
}

Design thick_design() {
    Design design = small_design();
    design.relief_model = ReliefOptics::thick;
    return design;
}

TEST(Relief, AFlatOrVeryWideOneCostsOneReflectionAndNothingElse) {
    const Image input = noise({8, 10}, 1, 1);
    const double index = Material::named("fused-silica").index(550_nm);
    for (const Layer& layer : {etched_layer(Image({24, 20}, 3), 2_um), etched_layer(noise({3, 3}, 6, 1), 20_um)}) {
        Design design = thick_design();
        design.layer(0) = layer;
        const Image thick = Twin().simulate(design, input, {550_nm});
        design.relief_model = ReliefOptics::thin;
        Image expected(thick.shape());
        add_scaled(expected, Twin().simulate(design, input, {550_nm}), 1 - std::pow((index - 1) / (index + 1), 2));
        EXPECT_LT(relative_error(thick, expected), 1e-5);
    }
}

TEST(Relief, FacesItsAirGapUnlessToldOtherwise) {
    Design design = thick_design();
    design.layer(0) = etched_layer(noise({60, 60}, 15, 1), 0.7_um);
    EXPECT_EQ(design.facing(0), Layer::Facing::input);
    const Image input = noise({8, 10}, 1, 1);
    const Image by_default = Twin().simulate(design, input, {550_nm});
    design.layer(0).facing = Layer::Facing::input;
    EXPECT_EQ(Twin().simulate(design, input, {550_nm}), by_default);
    design.layer(0).facing = Layer::Facing::output;
    EXPECT_GT(relative_error(Twin().simulate(design, input, {550_nm}), by_default), 0.02);
    design.layer(0).facing.reset();
    design.gap(1).medium = Material();
    EXPECT_EQ(design.facing(0), Layer::Facing::output);
    EXPECT_EQ(turned_round(design).facing(1), Layer::Facing::input);
}

TEST(Relief, APitIsTheSameAsTheLevelsLeftRoundIt) {
    Design design = thick_design();
    const Image input = noise({8, 10}, 1, 1);
    const Image raised = Twin().simulate(design, input, {550_nm});
    Image depths({24, 20}, 6);
    add_scaled(depths, design.layer(0).relief.values(), -1);
    design.layer(0).relief = Relief(depths);
    design.layer(0).step = -design.layer(0).step;
    EXPECT_LT(relative_error(Twin().simulate(design, input, {550_nm}), raised), 1e-3);
}

TEST(Relief, OnePassServesABand) {
    const Twin twin;
    const Design design = thick_design();
    const Image input = noise({8, 10}, 1, 3);
    Image mean(design.output.pixels);
    for (const auto [position, weight] : gauss_legendre(7))
        add_scaled(mean, twin.simulate(design, input, {550_nm + position * 5_nm}), weight);
    EXPECT_LT(relative_error(twin.simulate(design, input, {550_nm, 10_nm}), mean), 0.01);
}

TEST(Relief, OneThatIsTooLargeIsRefusedWithTheWayOut) {
    Design design = thick_design();
    design.layer(0) = etched_layer(noise({1500, 1500}, 15, 1), 4_um);
    EXPECT_THAT(refusal([&] { Twin().simulate(design, Image({8, 10}, 1), {550_nm}); }), HasSubstr("relief: thin"));
}

TEST(Beam, ATiltedCurvedGaussianFollowsItsFormula) {
    const Length waist = 20_um;
    const Length distance = 1500_um;
    const Length wavelength = 600_nm;
    const double curvature = -400;
    const Design design{
        .input = {{1, 1}, 160_um},
        .stack = {Gap{distance}},
        .output = {{90, 110}, 1_um, {20_um, -10_um}},
        .illumination = {1_deg, -0.5_deg, Curvature::from_si(curvature), Falloff::from_si(std::pow(waist.si(), -2))}};
    const double spreading = distance.si() * wavelength.si() / (pi * waist.si() * waist.si());
    const double growth = std::pow(1 + curvature * distance.si(), 2) + spreading * spreading;
    const auto expected = drawn<float>(design.output.pixels, 1_um, [&](double y, double x) {
        const double across = std::hypot(x + 20 - distance / 1_um * std::tan((1_deg).si()),
                                         y - 10 + distance / 1_um * std::tan((0.5_deg).si()));
        return std::exp(-2 * across * across / (growth * std::pow(waist / 1_um, 2))) / growth;
    });
    EXPECT_LT(relative_error(Twin().simulate(design, Image({1, 1}, 1), {wavelength}), expected), 0.005);
}

TEST(Layer, TurningItAndTheSensorIsTurningTheObjectTheOtherWay) {
    const Angle angle = 20_deg;
    const auto spot = [](double x, double y) {
        return drawn<float>({100, 100}, 0.4_um, [&](double row, double column) {
            return std::exp(-std::pow(std::hypot(column - x, row - y) / 4, 2));
        });
    };
    Design design{{{100, 100}, 0.4_um, {}, Encoding::amplitude},
                  {Gap{100_um}, phase_layer(noise({24, 20}, 3, 1), 2_um, {3_um, 1_um}), Gap{90_um}},
                  {{20, 24}, 2_um, {-1_um, 2_um}}};
    const Image upright = Twin().simulate(design, spot(6, 0), {550_nm});
    const auto turn = [&](Offset& offset) {
        offset = {offset.x * std::cos(angle.si()) - offset.y * std::sin(angle.si()),
                  offset.x * std::sin(angle.si()) + offset.y * std::cos(angle.si())};
    };
    design.layer(0).rotation = design.output.rotation = angle;
    turn(design.layer(0).offset);
    turn(design.output.offset);
    const Image turned = Twin().simulate(design, spot(6 * std::cos(angle.si()), 6 * std::sin(angle.si())), {550_nm});
    EXPECT_LT(relative_error(turned, upright), 0.005);
}

TEST(Design, KeepsARealBenchsTermsWhenSaved) {
    Design design = thick_design();
    design.relief_model = ReliefOptics::slices;
    design.layer(0).facing = Layer::Facing::output;
    const Image input = noise({8, 10}, 1, 1);
    for (const Parameter& parameter : parameters_of(design)) {
        const Image before = Twin().simulate(design, input, {550_nm});
        parameter.apply(design, about(parameter.kind).usual_size(design, parameter.index) / 2);
        EXPECT_GT(relative_error(Twin().simulate(design, input, {550_nm}), before), 1e-3) << parameter.name();
    }
    const Design loaded = load_design(FileSet(design_files(design, "rough")).open("rough.yaml"));
    EXPECT_LT(relative_error(Twin().simulate(loaded, input, {550_nm}), Twin().simulate(design, input, {550_nm})), 1e-4);
}

}  // namespace
}  // namespace lightbench::twin

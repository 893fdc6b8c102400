#include <future>

#include "tests/sim/twin/twin_support.hpp"

namespace lightbench::twin {
namespace {

using std::numbers::pi;
using Wave = std::complex<double>;

Image mirrored(Image image) {
    for (int y = 0; y < image.rows(); ++y) std::reverse(image.row(y), image.row(y) + image.columns());
    return image;
}

TEST(Physics, TiltedBeamLeavesTheWindowAndDoesNotComeBack) {
    const Twin twin;
    const Shape shape{128, 128};
    // The beam ends one, two and more windows away, which is where a periodic grid would bring it back.
    for (const double gap : {700, 1000, 1300, 1500, 2000, 2700}) {
        const Design design{{shape, 1_um, {}, Encoding::field}, {Gap{gap * 1_um}}, {shape, 1_um}};
        const Field beam = drawn<std::complex<float>>(shape, 1_um, [](double y, double x) {
            return std::polar(std::exp(-(x * x + y * y) / 400), 2 * pi * 0.4 * x);
        });
        const double power = pi * 400 / 2;
        EXPECT_LT(sum_of(twin.simulate(design, beam, {500_nm}).values()), 1e-4 * power) << gap;
    }
}

TEST(Physics, LensFocusesOnTheAxisOnEvenOddAndOblongGrids) {
    for (const Shape shape : {Shape{50, 50}, {51, 51}, {64, 51}}) {
        const Image phases = drawn<float>(
            shape, 2_um, [](double y, double x) { return -2 * pi / 0.5 * (std::hypot(x, y, 800.0) - 800); });
        const Design design{{shape, 2_um}, {Gap{10_um}, phase_layer(phases, 2_um), Gap{800_um}}, {shape, 2_um}};
        const Image image = Twin().simulate(design, Image(shape, 1), {500_nm});
        const auto centroid = [&](bool of_x) {
            const Image positions = drawn<float>(shape, 1_um, [&](double y, double x) { return of_x ? x : y; });
            double moment = 0;
            for (std::size_t i = 0; i < image.size(); ++i) moment += image.data()[i] * positions.data()[i];
            return moment / sum_of(image.values());
        };
        EXPECT_NEAR(centroid(true), 0, 0.01);
        EXPECT_NEAR(centroid(false), 0, 0.01);
        EXPECT_GT(image(shape.rows / 2, shape.columns / 2), 200);
    }
}

TEST(Physics, GaussianBeamSpreadsThroughTwoMediaAsItsFormulaSays) {
    const Shape shape{160, 160};
    const Design design{
        {shape, 1_um, {}, Encoding::amplitude}, {Gap{2_mm}, Gap{3_mm, Material::named("1.5")}}, {{60, 80}, 2_um}};
    const Image waist = drawn<float>(shape, 1_um, [](double y, double x) { return std::exp(-(x * x + y * y) / 400); });
    const double growth = 1 + std::pow((2000 + 3000 / 1.5) / (pi * 400 / 0.6), 2);
    const Image expected = drawn<float>(
        {60, 80}, 2_um, [&](double y, double x) { return std::exp(-2 * (x * x + y * y) / 400 / growth) / growth; });
    EXPECT_LT(relative_error(Twin().simulate(design, waist, {600_nm}), expected), 0.003);
}

TEST(Physics, NegativeGapBringsAMeasuredFieldBackToItsWaist) {
    const Shape shape{200, 200};
    const Wave q(1, 3000 / (pi * 400 / 0.6));
    const Field measured = drawn<std::complex<float>>(
        shape, 1.5_um, [&](double y, double x) { return std::exp(-(x * x + y * y) / 400 / q) / q; });
    const Design design{{shape, 1.5_um, {}, Encoding::field}, {Gap{-3_mm}}, {{80, 80}, 1_um}};
    const Image expected =
        drawn<float>({80, 80}, 1_um, [](double y, double x) { return std::exp(-2 * (x * x + y * y) / 400); });
    EXPECT_LT(relative_error(Twin().simulate(design, measured, {600_nm}), expected), 0.005);
}

TEST(Physics, GapsThatCancelGiveTheInputExactly) {
    const Image input = noise({6, 9}, 1, 1);
    Design design{{input.shape(), 3_um}, {}, {input.shape(), 3_um}};
    EXPECT_LT(relative_error(Twin().simulate(design, input, {500_nm}), input), 1e-6);
    design.stack = {Gap{0.7_mm}, Gap{}, Gap{-700_um}, phase_layer(noise({40, 40}, 6, 2), 1_um)};
    EXPECT_LT(relative_error(Twin().simulate(design, input, {500_nm, 20_nm}), input), 1e-6);
}

TEST(Physics, LayerOnTheSensorIsAnAperture) {
    Design design{{{8, 8}, 4_um}, {Gap{100_um}}, {{1, 4}, 6_um}};
    const Image input = noise({8, 8}, 1, 1);
    const Image open = Twin().simulate(design, input, {500_nm});
    design.stack.emplace_back(phase_layer(noise({12, 12}, 6, 2), 1_um, {6_um, 0_um}));
    const Image covered = Twin().simulate(design, input, {500_nm});
    EXPECT_THAT(std::vector(covered.data(), covered.data() + 4),
                ::testing::Pointwise(::testing::FloatNear(1e-3), {0.0F, 0.0F, open(0, 2), open(0, 3)}));
    design.layer(0).offset.x = 1_mm;
    EXPECT_EQ(Twin().simulate(design, input, {500_nm}), Image({1, 4}));
}

TEST(Physics, WidePixelsCloseToTheSensorAreRefinedUntilRight) {
    // Each edge of a wide square spills sqrt(wavelength z / 8) / pi of its length's worth of light into the shadow.
    Image input({27, 27});
    input(13, 13) = 1;
    const Design design{{input.shape(), 200_um}, {Gap{1_mm}}, {input.shape(), 200_um}};
    const double spill = std::sqrt(0.5 * 1000 / 8) / pi / 200;
    const Image image = Twin({.tolerance = 0.5_percent}).simulate(design, input, {500_nm});
    EXPECT_NEAR(image(13, 13), std::pow(1 - 2 * spill, 2), 0.005);
    EXPECT_NEAR(image(13, 14), spill, 0.003);
}

TEST(Physics, WideBandAgreesWithManyLines) {
    const Twin twin;
    const Design design = small_design();
    const Image input = noise(design.input.pixels, 1, 3);
    Image mean(design.output.pixels);
    constexpr int lines = 60;
    for (int line = 0; line < lines; ++line) {
        const Image image = twin.simulate(design, input, {450_nm + (line + 0.5) / lines * 200_nm});
        for (std::size_t i = 0; i < mean.size(); ++i) mean.data()[i] += image.data()[i] / lines;
    }
    EXPECT_LT(relative_error(twin.simulate(design, input, {550_nm, 200_nm}), mean), 0.01);
}

TEST(Physics, RotatedSensorSeesEachPointWhereAnOffsetSensorWould) {
    const Twin twin;
    for (const Angle angle : {0.5_deg, -30_deg}) {
        Design design = small_design();
        const Image input = noise(design.input.pixels, 1, 3);
        design.output = {{151, 201}, 0.2_um, {2_um, 1_um}, angle};
        const Image turned = twin.simulate(design, input, {550_nm});
        const double mean = sum_of(turned.values()) / static_cast<double>(turned.size());
        for (const auto& [row, column] : {std::pair{0, 0}, {150, 200}, {20, 170}, {140, 3}}) {
            const Wave place = Wave(2, 1) + std::polar(0.2, angle.si()) * Wave(column - 100, row - 75);
            design.output = {{1, 1}, 0.2_um, {place.real() * 1_um, place.imag() * 1_um}};
            EXPECT_NEAR(turned(row, column), twin.simulate(design, input, {550_nm})(0, 0), 0.01 * mean);
        }
    }
}

TEST(Physics, TurningTheDeviceIsGoingBackwardWithBothImagesMirrored) {
    const Twin twin;
    Design design = small_design();
    design.gap(2) = design.gap(0);
    design.input.offset.x = design.output.offset.x = {};
    const Image input = noise(design.input.pixels, 1, 3);
    const Image backward = twin.simulate(design, mirrored(input), {550_nm, {}, Direction::backward});
    const Image turned = twin.simulate(turned_round(design), input, {550_nm});
    EXPECT_LT(relative_error(turned, mirrored(backward)), 1e-3);
    EXPECT_GT(relative_error(turned, backward), 0.3);
}

TEST(Twin, ResultDependsOnNeitherCacheNorThreadsNorStack) {
    const Design design = small_design();
    const auto image = [&](const Twin& twin, int index) {
        return twin.simulate(design, noise(design.input.pixels, 1, index), {500_nm + index % 2 * 50_nm, 5_nm});
    };
    const Twin shared({.cache_size = 1_MB});
    std::vector<std::future<Image>> images(6);
    for (int index = 0; index < 6; ++index)
        images[index] = std::async(std::launch::async, image, std::cref(shared), index);
    for (int index = 0; index < 6; ++index) EXPECT_EQ(images[index].get(), image(Twin(), index));

    const std::array stack{amplitude_of(design.input, noise(design.input.pixels, 1, 0)),
                           amplitude_of(design.input, noise(design.input.pixels, 1, 2))};
    EXPECT_EQ(shared.simulate_amplitudes(design, stack, {500_nm, 5_nm})[1], image(shared, 2));
}

TEST(Twin, RefusesWhatItCannotCompute) {
    const Twin twin({.memory_limit = 40_MB});
    const Image rough = noise({200, 200}, 6, 1);
    Design design{{{2, 2}, 1_mm}, {Gap{50_um}, phase_layer(rough, 10_um), Gap{50_um}}, {{200, 200}, 10_um}};
    const auto refused = [&](const Image& input, Light light = {500_nm}) {
        return refusal([&] { twin.simulate(design, input, light); });
    };
    const Image white({2, 2}, 1);
    EXPECT_THAT(refused(white), HasSubstr("the limit is 40 MB"));
    design.input.pitch = 1e6_mm;
    EXPECT_THAT(refused(white), HasSubstr("the limit is 40 MB"));
    EXPECT_THAT(refused(Image({2, 3})), HasSubstr("2 rows and 3 columns"));
    EXPECT_THAT(refused(Image({2, 2}, -1)), HasSubstr("negative intensity"));
    EXPECT_THAT(refused(Image({2, 2}, NAN)), HasSubstr("not finite"));
    EXPECT_THAT(refused(white, {-5_nm}), HasSubstr("wavelength"));
    EXPECT_THAT(refused(white, {500_nm, -1_nm}), HasSubstr("bandwidth"));
    EXPECT_THAT(refusal([&] { twin.simulate(design, Field({2, 2}, {0, 1}), {500_nm}); }), HasSubstr("encodes: field"));
    design.gap(0).medium = Material::named("silicon");
    EXPECT_THAT(refused(white), HasSubstr("index of silicon is known from"));
}

}  // namespace
}  // namespace lightbench::twin

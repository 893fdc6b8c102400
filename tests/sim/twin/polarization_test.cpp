#include "sim/twin/optics/interpolation.hpp"
#include "tests/sim/twin/twin_support.hpp"

namespace lightbench::twin {
namespace {

using enum Polarization::Kind;

Image through(const Design& design, Direction direction = Direction::forward) {
    static const Twin twin;
    return twin.simulate(design, noise(design.input.pixels, 1, 9), {550_nm, {}, direction});
}

double power_through(const Design& design) { return sum_of(through(design).values()); }

TEST(Polarization, FollowsMalussLaw) {
    Design design = small_design();
    const double whole = power_through(design);
    design.polarization = Polarization{.angle = 10_deg};
    for (int degrees = 0; degrees <= 180; degrees += 15) {
        const Angle between = degrees * 1_deg;
        design.plates = {{2, 10_deg + between}};
        EXPECT_NEAR(power_through(design) / whole, std::pow(std::cos(between.si()), 2), 1e-6) << degrees;
    }
    design.plates = {{0, 100_deg, 2_percent}};
    EXPECT_NEAR(power_through(design) / whole, 0.02, 1e-6);
    // A third polarizer lets light through two that are crossed.
    design.plates = {{0, 10_deg}, {2, 55_deg}, {5, 100_deg}};
    EXPECT_NEAR(power_through(design) / whole, 0.25, 1e-6);
}

TEST(Polarization, AHalfWavePlateTurnsItByTwiceItsAngleAtItsOwnWavelength) {
    Design design = small_design();
    const double whole = power_through(design);
    design.polarization = Polarization();
    design.plates = {{0, 20_deg, 100_percent, 180_deg, 550_nm}, {5, 40_deg}};
    EXPECT_NEAR(power_through(design) / whole, 1, 1e-6);
    // At twice that wavelength it is a quarter-wave plate, whose circular light passes any polarizer by half.
    design.plates[0] = {0, 45_deg, 100_percent, 180_deg, 275_nm};
    EXPECT_NEAR(power_through(design) / whole, 0.5, 1e-6);
}

/// A beam meets fins that turn by half a turn in 20 um, which deflects converted light by 55 um on the sensor.
Design grating(Fraction conversion) {
    const Image ramp = drawn<float>({40, 80}, 1_um, [](double, double x) { return 2 * std::numbers::pi * x / 20; });
    return {{{1, 1}, 40_um}, {Gap{100_um}, geometric_layer(ramp, 1_um, conversion), Gap{2_mm}}, {{1, 3}, 55_um}};
}

std::array<double, 3> orders_of(const Design& design) {
    const Image image = through(design);
    const double total = sum_of(image.values());
    return {image(0, 0) / total, image(0, 1) / total, image(0, 2) / total};
}

TEST(Polarization, AGeometricPhaseChangesSignWithHandedness) {
    Design design = grating(100_percent);
    design.polarization = Polarization{left};
    const auto of_left = orders_of(design);
    design.polarization = Polarization{right};
    const auto of_right = orders_of(design);
    EXPECT_GT(of_left[2], 0.9);
    for (int order = 0; order < 3; ++order) EXPECT_NEAR(of_left[order], of_right[2 - order], 1e-4);

    design.polarization = Polarization{.angle = 33_deg};
    EXPECT_NEAR(orders_of(design)[0], (of_left[0] + of_right[0]) / 2, 1e-4);
    // A fast axis at -45 degrees delays y by a quarter of a cycle, so the field turns from x towards y.
    design.polarization = Polarization();
    design.plates = {{0, -45_deg, 100_percent, 90_deg}};
    EXPECT_NEAR(orders_of(design)[2], of_left[2], 1e-4);
}

TEST(Polarization, TheAnalyserTellsConvertedLightFromTheRest) {
    Design scalar = grating(100_percent);
    scalar.layer(0).conversion.reset();
    Design design = grating(70_percent);
    design.polarization = Polarization{left};
    design.plates = {{3, -45_deg, 100_percent, 90_deg}, {3, 0_deg}};
    Image expected(scalar.output.pixels);
    add_scaled(expected, through(scalar), 0.7);
    EXPECT_LT(relative_error(through(design), expected), 1e-4);

    design.plates[1].angle = 90_deg;
    scalar.layer(0).relief = Relief(Image({40, 80}));
    expected = Image(scalar.output.pixels);
    add_scaled(expected, through(scalar), 0.3);
    EXPECT_LT(relative_error(through(design), expected), 1e-4);
}

TEST(Polarization, ASecondLayerMeetsTheOtherHandedness) {
    Design design = small_design();
    design.layer(0) = geometric_layer(noise({24, 20}, 6, 1), 2_um, 100_percent);
    design.layer(1).conversion = 100_percent;
    design.polarization = Polarization{left};
    Design scalar = design;
    Image negated(design.layer(1).relief.shape());
    add_scaled(negated, design.layer(1).relief.values(), -1);
    scalar.layer(1).relief = Relief(negated);
    for (const int layer : {0, 1}) scalar.layer(layer).conversion.reset();
    EXPECT_LT(relative_error(through(design), through(scalar)), 1e-4);
}

TEST(Polarization, FinsThatAllLieAlikeAreAWavePlate) {
    Design design = polarizing_design();
    Design with_plate = design;
    design.layer(0).relief = Relief(Image({14, 12}, static_cast<float>((2 * 35_deg).si())));
    with_plate.layer(0) = phase_layer(Image({14, 12}), 3_um);
    const Angle retardance = Angle::from_si(2 * std::asin(std::sqrt(0.7)));
    with_plate.plates.insert(with_plate.plates.begin() + 1, {1, 35_deg, 100_percent, retardance});
    for (const Direction direction : {Direction::forward, Direction::backward})
        EXPECT_LT(relative_error(through(design, direction), through(with_plate, direction)), 1e-4);
}

TEST(Polarization, TurningTheDeviceRoundIsGoingBackwardInAMirror) {
    Design design = polarizing_design();
    design.input = {{9, 9}, 4_um};
    design.output = {{9, 9}, 4_um};
    design.gap(3) = design.gap(0);
    design.plates = {design.plates[1]};
    design.polarization = Polarization{left};
    const Twin twin;
    const Image even(design.input.pixels, 1);
    Image backward = twin.simulate(design, even, {550_nm, {}, Direction::backward});
    for (int y = 0; y < backward.rows(); ++y) std::reverse(backward.row(y), backward.row(y + 1));
    EXPECT_LT(relative_error(twin.simulate(turned_round(design), even, {550_nm}), backward), 1e-3);
}

TEST(Polarization, SurvivesItsFile) {
    Design design = polarizing_design();
    design.regions = {{"no", {-9_um, 0_um}, 7_um}, {"1", {8_um, 3_um}, 7_um}};
    const Design read = load_design(FileSet(design_files(design, "saved")).open("saved.yaml"));
    EXPECT_LT(relative_error(through(read), through(design)), 1e-5);
    EXPECT_EQ(design_files(read, "saved"), design_files(design, "saved"));
    ASSERT_EQ(read.regions.size(), 2);
    EXPECT_EQ(read.regions[0].name, "no");
}

TEST(Polarization, RefusesWhatItCannotModel) {
    const auto refusal_of = [](const std::string& input, const std::string& stack, const std::string& more = "") {
        const std::string text = "input: {pixels: [4, 4], pitch: 5 um, encodes: intensity" + input + "}\nstack: [" +
                                 stack + "]\noutput: {pixels: [4, 4], pitch: 5 um}\n" + more;
        return refusal([&] { through(load_design(File::from_bytes("design.yaml", text))); });
    };
    const std::string fins = "{layer: {flat: [4, 4], pitch: 5 um, geometric: {conversion: 90 %}}}";
    EXPECT_THAT(refusal_of("", "{polarizer: {angle: 0 deg}}"), HasSubstr("polarization"));
    EXPECT_THAT(refusal_of(", polarization: circular", "{gap: 1 mm}"), HasSubstr("left"));
    EXPECT_THAT(refusal_of(", polarization: left", fins + ", {gap: 1 mm}"), HasSubstr("touches"));
    EXPECT_THAT(refusal_of(", polarization: left", "{gap: 1 mm}, " + fins), HasSubstr("touches"));
    EXPECT_THAT(refusal_of("", "", "regions: {size: 6 um, at: {a: [0 um, 0 um], b: [5 um, 0 um]}}"),
                HasSubstr("overlaps"));
    EXPECT_THAT(refusal_of("", "", "regions: {size: 6 um, at: {a: [0 um, 0 um], b: [8 um, 0 um]}}"),
                HasSubstr("past the sensor"));
}

}  // namespace
}  // namespace lightbench::twin

#include "calibration/adjustments.hpp"
#include "calibration/budget.hpp"
#include "calibration/model.hpp"
#include "common/array_file.hpp"
#include "common/table.hpp"
#include "sim/twin/study/errors.hpp"
#include "tests/calibration/test_data.hpp"
#include "tests/calibration/test_rig.hpp"

namespace lightbench::calibration {
namespace {

using ::testing::HasSubstr;
using testing::refusal;

const std::map<std::string, double>& values_of(const TestRig& rig, const std::string& kind) {
    return require(rig.records, {kind, ""}).values;
}

TEST(Lag, IsCountedFromNoneToFour) {
    for (int lag = 0; lag <= 4; ++lag) {
        TestRig rig;
        rig.lag = lag;
        rig.calibrate({"lag"});
        EXPECT_EQ(frame_lag(rig.records), lag);
    }
}

TEST(Gain, IsFoundInUnevenLight) {
    TestRig rig;
    rig.ceiling = 3500;
    double mean = 0;
    for (int repeat = 0; repeat < 10; ++repeat) {
        rig.calibrate({"gain"});
        EXPECT_NEAR(values_of(rig, "gain").at("gain"), 0.4, 3.5 * values_of(rig, "gain").at("gain_error"));
        mean += values_of(rig, "gain").at("gain") / 10;
    }
    EXPECT_NEAR(mean, 0.4, 0.004);
    EXPECT_LT(values_of(rig, "gain").at("nonlinearity"), 0.005);
    EXPECT_EQ(values_of(rig, "gain").at("saturation"), 3500);
}

/// Gives the recorded frames whose exposure is nearest.
class RecordedCamera : public TestRig {
public:
    explicit RecordedCamera(const File& index)
        : TestRig(Mosaic::mono), index_(index), table_(Table::read(index, {"exposure_ns"})) {}

    std::vector<Frame> measure(const Shot& shot) override {
        const auto exposure_in = [&](std::size_t row) { return table_.si(row, 0, Dimension::number) * 0.001_us; };
        std::size_t nearest = 0;
        for (std::size_t row = 1; row < table_.rows(); ++row) {
            const Duration wanted = shot.exposure.value_or(6.9_ms);
            if (abs(exposure_in(row) - wanted) < abs(exposure_in(nearest) - wanted)) nearest = row;
        }
        std::vector<Frame> frames;
        for (const char* number : {"1", "2"}) {
            const std::string column = std::string(shot.scene.lines.empty() ? "dark" : "bright") + number;
            const Image image = read_image(index_.sibling(table_.text(nearest, table_.column(column))));
            frames.push_back({std::make_shared<RawImage>(raw_from(image)), exposure_in(nearest)});
        }
        return frames;
    }

private:
    File index_;
    Table table_;
};

TEST(Gain, MatchesThePublishedFiguresOfARealSensor) {
    const auto path = test_data("sensor_emva1288/index.csv");
    if (!path) GTEST_SKIP() << "LIGHTBENCH_TEST_DATA is not set";
    RecordedCamera rig(File::read(*path));
    rig.calibrate({"gain"});
    RecordProperty("summary", require(rig.records, {"gain", ""}).summary);
    EXPECT_NEAR(values_of(rig, "gain").at("gain") / 0.278, 1, 0.03);
    EXPECT_NEAR(values_of(rig, "gain").at("dark_noise") / 3.1, 1, 0.03);
}

TEST(Flat, EvensOutPixelGainsAndFindsDeadPixels) {
    TestRig rig(Mosaic::mono);
    rig.pixel_gains = Image(rig.optics.sensor.shape);
    for (std::size_t i = 0; i < rig.pixel_gains.size(); ++i)
        rig.pixel_gains.data()[i] = i == 9000 ? 0 : i % 3 == 0 ? 1.3 : 0.85;
    rig.calibrate();
    EXPECT_LT(rig.scores({"4", {{525_nm}}}).at("pcc_capture_twin_sensor"), 0.97);
    rig.calibrate({"flat"});
    EXPECT_FALSE(rig.diffuser_by_hand);
    EXPECT_EQ(values_of(rig, "flat").at("defective_pixels"), 1);
    EXPECT_GT(rig.scores({"4", {{525_nm}}}).at("pcc_capture_twin_sensor"), 0.995);
    rig.optics.has_diffuser = true;  // But nothing moves.
    EXPECT_THAT(refusal([&] { rig.calibrate({"flat"}); }), HasSubstr("not even"));
}

TEST(Polarizer, ZeroIsFoundToATenthOfADegree) {
    for (const Angle zero : {43.3_deg, -71.26_deg}) {
        TestRig rig;
        rig.optics.polarizer = "polarizer.angle";
        rig.polarizer_zero = zero;
        rig.polarizer_leak = 0.002;
        rig.calibrate({"dark", "polarizer"});
        EXPECT_NEAR(values_of(rig, "polarizer").at("zero"), zero.si(), (0.1_deg).si());
        EXPECT_NEAR(values_of(rig, "polarizer").at("extinction"), 501, 25);
        rig.polarizer_leak = 20;
        EXPECT_THAT(refusal([&] { rig.calibrate({"polarizer"}); }), HasSubstr("Malus"));
    }
}

TEST(Polarizer, ClaimsNoMoreExtinctionThanItsFitShowsWhereItCannotBeCrossed) {
    TestRig rig;
    twin::Draws flicker(1, 0);
    rig.place = [&](const Scene&, const Trim&, twin::Design&) { rig.brightness = 2e5 * flicker.between(0.99, 1.01); };
    rig.optics.polarizer = "polarizer.angle";
    rig.optics.polarizer_range = {10_deg, 75_deg};
    rig.polarizer_zero = 30_deg;
    rig.polarizer_leak = 0.01;
    rig.calibrate({"dark"});
    for (int repeat = 0; repeat < 20; ++repeat) {
        rig.calibrate({"polarizer"});
        EXPECT_LT(values_of(rig, "polarizer").at("extinction"), 2 / rig.polarizer_leak);
    }
}

TEST(Power, GivesTheAmplitudeForEqualPower) {
    TestRig rig;
    EXPECT_THAT(refusal([&] { rig.calibrate({"power"}); }), HasSubstr("optics.meter"));
    rig.optics.meter = "meter.power";
    rig.wavelengths = {650_nm, 467.5_nm, 525_nm};
    rig.meter_background = 20e-9;
    rig.calibrate({"power"});
    rig.meter_background = 0;
    const auto power = [&](Length line) {
        return rig.read({{"F", {{line, amplitude_for_equal_power(rig.records, line)}}}}, "meter.power");
    };
    for (const Length line : {500_nm, 525_nm, 650_nm}) EXPECT_NEAR(power(line) / power(467.5_nm), 1, 0.02);
    EXPECT_THAT(refusal([&] { power(700_nm); }), HasSubstr("not calibrated"));
    rig.meter_background = 1e-6;
    EXPECT_THAT(refusal([&] { rig.calibrate({"power"}); }), HasSubstr("above its background"));
}

/// A noisy meter behind the filter that the operator was last asked for. The tunable filter has a sinc's side lobes.
class FiltersByHand : public TestRig {
public:
    explicit FiltersByHand(std::initializer_list<Length> known) {
        optics.meter = "meter.power";
        optics.bandwidth = 4_nm;
        for (const Length line : known) optics.line_filters.push_back({line});
        wavelengths = {450_nm, 650_nm};
    }

    static Length error_at(Length asked) { return -2.3_nm + 0.01 * (asked - 500_nm); }

    void rest(const std::string& instruction) override {
        in_beam.reset();
        if (instruction.starts_with("Put the ") && !forgets) in_beam = std::stod(instruction.substr(8)) * 1_nm;
    }

    double read(const Shot& shot, const std::string&) override {
        const Length asked = shot.scene.lines.at(0).wavelength;
        const double phase = in_beam ? 2.783 * ((asked + error_at(asked) - *in_beam) / optics.bandwidth) : 0;
        return (phase == 0 ? 1 : std::pow(std::sin(phase) / phase, 2)) + 0.1 + draws_.between(-0.01, 0.01);
    }

    std::optional<Length> in_beam;
    bool forgets = false;

private:
    twin::Draws draws_{1, 0};
};

TEST(Tuning, IsFoundBehindLineFiltersThatAnOperatorPutsIn) {
    FiltersByHand wide({457.9_nm, 532_nm, 632.8_nm});
    wide.calibrate({"tuning"});
    EXPECT_FALSE(wide.in_beam);
    for (const Length line : wide.wavelengths) {
        const Length believed = light_at(wide.optics, wide.records, line).wavelength;
        EXPECT_NEAR((believed - line) / 1_nm, FiltersByHand::error_at(line) / 1_nm, 0.05);
    }
    FiltersByHand narrow({514.5_nm, 532_nm});
    narrow.calibrate({"tuning"});
    EXPECT_NEAR(values_of(wide, "tuning").at("tuning_error"), 0.21e-9, 0.02e-9);
    EXPECT_GT(values_of(narrow, "tuning").at("tuning_error"), 1.5e-9) << "the bench's lines lie far beyond the two";
}

TEST(Tuning, RefusesWhatLineFiltersDoNotShow) {
    FiltersByHand rig({532_nm});
    const auto message = [&] { return refusal([&] { rig.calibrate({"tuning"}); }); };
    EXPECT_THAT(message(), HasSubstr("says nothing about the bench's other lines"));
    rig.wavelengths = {525_nm};
    rig.calibrate({"tuning"});
    EXPECT_THAT(require(rig.records, {"tuning", ""}).summary, HasSubstr("not measured elsewhere"));
    rig.optics.tuning_range[1] = 535_nm;
    EXPECT_THAT(message(), HasSubstr("no one whole peak"));
    EXPECT_FALSE(rig.in_beam);
    rig.optics.tuning_range[1] = 700_nm;
    rig.forgets = true;
    EXPECT_THAT(message(), HasSubstr("no one whole peak"));
}

TEST(Projector, ScaleRotationAndParityAreFound) {
    TestRig rig(Mosaic::mono);
    rig.optics.projector = {12, 12};
    rig.true_placement = {{}, 3_deg, {.flip_x = true}};
    rig.calibrate({"dark", "projector"});
    EXPECT_NEAR(values_of(rig, "projector").at("scale"), 8 / 1.12, 0.05);
    EXPECT_NEAR(values_of(rig, "projector").at("rotation"), (3_deg).si(), 0.01);
    EXPECT_EQ(values_of(rig, "projector").at("mirrored"), 1);
}

/// Its stages are swapped and reversed, one object is misplaced, and the device is not as drawn.
void misalign(TestRig& rig) {
    rig.optics.stages = {"a", "b", "c", "d"};
    rig.optics.slide_positions = {{"F", {}}, {"4", {1_mm, 0_mm}}, {"J", {0_mm, 1_mm}}};
    rig.optics.spectrometer = "spectrometer.wavelength";
    rig.tuning = 1.2_nm;
    rig.wavelengths = {480_nm, 525_nm, 620_nm};
    rig.true_design.layer(1).offset = {1.4_um, -0.8_um};
    rig.true_design.layer(0).step = 1.04 * 110_nm;
    rig.true_design.gap(1).length += 6_um;
    rig.true_placement = {{2_um, -1_um}, 1_deg, {.flip_y = true}};
    rig.place = [](const Scene& scene, const Trim& trim, twin::Design& design) {
        design.input.offset = {5_um + trim[slide_y] + (scene.object == "J" ? 3_um : 0_um),
                               -3_um + trim[slide_x] + 0.02 * trim[slide_y]};
        design.gap(0).length += 14_um - trim[slide_z];
        design.gap(2).length += -9_um + trim[sensor_z];
    };
}

TEST(Twin, FindsTheErrorsAndAlignmentRemovesThoseThatItCan) {
    TestRig rig;
    misalign(rig);
    rig.calibrate({"dark", "colour", "tuning", "stage", "slide"});
    EXPECT_NEAR(values_of(rig, "stage").at("skew"), 0.02, 0.008);
    EXPECT_EQ(values_of(rig, "stage").at("stage_mirrored"), 1);
    EXPECT_NEAR(trim_for(rig.optics, rig.records, {"J"})[slide_y] / 1_um, -3, 0.05);

    rig.shots = 0;
    rig.calibrate({"twin"});
    EXPECT_LE(rig.shots, 12);
    const auto fitted = values_of(rig, "twin");
    for (const auto& [name, truth, tolerance] : {std::tuple("layer2.x", 1.4e-6, 0.05e-6),
                                                 {"layer2.y", -0.8e-6, 0.05e-6},
                                                 {"layer1.etch", 0.04, 0.003},
                                                 {"layer2.etch", 0, 0.003},
                                                 {"gap2", 6e-6, 0.5e-6},
                                                 {"backward.object.x", 5e-6, 0.05e-6},
                                                 {"forward.object.gap", 14e-6, 0.5e-6},
                                                 {"forward.sensor.gap", -9e-6, 0.5e-6}}) {
        EXPECT_NEAR(fitted.at(name), truth, tolerance) << name;
    }
    EXPECT_GT(fitted.at("held_out_pcc_sensor"), 0.99);
    double explained = 0;
    for (const ErrorGroup& group : error_groups(rig.optics.design))
        explained += fitted.at("cost." + group.key + ".pcc");
    EXPECT_NEAR(fitted.at("pcc_design") - explained, fitted.at("pcc_capture"), 0.015);
    const Placement found = Placement::from(require(rig.records, registration_subject(View::backward)));
    EXPECT_NEAR(found.offset.x / 1_um, 2, 0.05);
    EXPECT_NEAR(found.rotation / 1_deg, 1, 0.05);

    rig.calibrate({"alignment"});
    EXPECT_GT(values_of(rig, "alignment").at("pcc_aligned"), fitted.at("pcc_capture") + 0.02);
    EXPECT_NEAR(values_of(rig, "twin").at("backward.object.x"), 0, 0.1e-6);
    EXPECT_NEAR(values_of(rig, "twin").at("backward.sensor.gap"), 0, 0.5e-6);
    EXPECT_GT(rig.scores({"J", {{525_nm}}, true}).at("pcc_capture_twin_sensor"), 0.99);
}

TEST(Slide, ObjectsInOneRowGiveNoSlopeAcrossIt) {
    TestRig rig;
    misalign(rig);
    rig.optics.slide_positions = {{"F", {1_mm, 1_mm}}, {"J", {2_mm, 1_mm}}};
    rig.calibrate({"dark", "colour", "stage", "slide"});
    EXPECT_THAT(require(rig.records, {"slide", ""}).summary, ::testing::Not(HasSubstr("even grid")));
    rig.optics.slide_positions["4"] = {3_mm, 4_mm};
    EXPECT_NEAR(trim_for(rig.optics, rig.records, {"4"})[slide_y] / 1_um, -6, 0.1);
}

TEST(Stage, ABeamThatSpreadsIsNotTakenForItsScale) {
    TestRig rig;
    misalign(rig);
    rig.true_design.illumination.curvature = Curvature::from_si(60);  // Over 0.7 mm, shadows grow by 4.2 %.
    rig.calibrate({"dark", "colour", "tuning", "stage", "slide"});
    const auto stage = values_of(rig, "stage");
    EXPECT_NEAR(stage.at("magnification"), 1.042, 0.003);
    EXPECT_NEAR(stage.at("scale"), 1, 0.004);
    EXPECT_NEAR(stage.at("scale"), 1, 2 * stage.at("scale_error"));
    EXPECT_NEAR(trim_for(rig.optics, rig.records, {"J"})[slide_y] / 1_um, -3, 0.05);
    EXPECT_NEAR(trim_for(rig.optics, rig.records, {"4"})[slide_x] / 1_um, 0, 0.05);
}

TEST(Twin, StrayLightFromBeyondTheFieldCountsInTheEfficiency) {
    TestRig rig(Mosaic::mono);
    rig.optics.sensor.shape = {104, 104};
    rig.true_placement = {};
    rig.optics.design.output.background = rig.true_design.output.background = 40_percent;
    rig.calibrate({"dark", "registration"});
    const auto scores = rig.scores({"4", {{525_nm}}});
    EXPECT_NEAR(scores.at("efficiency_capture") / scores.at("efficiency_twin"), 1, 0.005);
}

/// Its two stages carry copies 1 mm apart, on a grid that is turned by 3 mrad.
class TurnedWafer : public TestRig {
public:
    std::vector<Frame> measure(const Shot& shot) override {
        const auto travel = [&](const char* stage) {
            return Length::from_si(shot.settings.contains(stage) ? shot.settings.at(stage) : 0);
        };
        const Length copy = std::round(travel("x") / 1_mm) * 1_mm;
        for (const int layer : {0, 1})
            true_design.layer(layer).offset = {travel("x") - copy, travel("y") - 3e-3 * copy};
        return TestRig::measure(shot);
    }
};

TEST(Wafer, IsSurveyedWithNoStageAlongTheBeam) {
    TurnedWafer rig;
    rig.optics.can_turn = false;
    rig.optics.wafer = {{"x", "y"}, {{"in", {0_mm, 0_mm}}, {"next", {1_mm, 0_mm}}}};
    rig.calibrate({"dark", "colour", "twin", "wafer"});
    EXPECT_NEAR(values_of(rig, "wafer").at("rotation"), 3e-3, 1e-4);
}

TEST(Twin, DoesNotFitAnotherDevice) {
    TestRig rig;
    std::swap(rig.true_design.layer(0).relief, rig.true_design.layer(1).relief);
    rig.calibrate({"dark", "colour"});
    EXPECT_THAT(refusal([&] { rig.calibrate({"twin"}); }), HasSubstr("does not explain"));
}

}  // namespace
}  // namespace lightbench::calibration

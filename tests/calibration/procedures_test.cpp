#include "calibration/adjustments.hpp"
#include "calibration/budget.hpp"
#include "common/array_file.hpp"
#include "common/table.hpp"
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

TEST(Power, GivesTheAmplitudeForEqualPower) {
    TestRig rig;
    EXPECT_THAT(refusal([&] { rig.calibrate({"power"}); }), HasSubstr("optics.meter"));
    rig.optics.meter = "meter.power";
    rig.wavelengths = {650_nm, 467.5_nm, 525_nm};
    rig.calibrate({"power"});
    const auto power = [&](Length line) {
        return rig.read({{"F", {{line, amplitude_for_equal_power(rig.records, line)}}}}, "meter.power");
    };
    for (const Length line : {500_nm, 525_nm, 650_nm}) EXPECT_NEAR(power(line) / power(467.5_nm), 1, 0.02);
    EXPECT_THAT(refusal([&] { power(700_nm); }), HasSubstr("not calibrated"));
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

TEST(Twin, DoesNotFitAnotherDevice) {
    TestRig rig;
    std::swap(rig.true_design.layer(0).relief, rig.true_design.layer(1).relief);
    rig.calibrate({"dark", "colour"});
    EXPECT_THAT(refusal([&] { rig.calibrate({"twin"}); }), HasSubstr("does not explain"));
}

}  // namespace
}  // namespace lightbench::calibration

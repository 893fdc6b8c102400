#include "common/metrics.hpp"
#include "tests/calibration/test_rig.hpp"
#include "tests/support.hpp"

namespace lightbench::calibration {
namespace {

using ::testing::HasSubstr;
using testing::refusal;

const Scene green{"4", {{525_nm}}};

TEST(Dark, HoldsAtAnyExposure) {
    TestRig rig;
    rig.hot_pixels = {{5, 7}, {60, 61}};
    rig.calibrate({"dark"});
    const Record& dark = require(rig.records, {"dark", ""});
    EXPECT_EQ(dark.values.at("hot_pixels"), 2);
    EXPECT_NEAR(dark.values.at("read_noise"), 3, 0.1);
    for (const Duration exposure : {20_us, 30_ms, 2_s}) {
        const Image rates =
            Corrector(rig.optics.sensor, rig.records).correct(rig.measure({.exposure = exposure})).rates;
        const double error = 0.025 + dark.values.at("current_error") * exposure.si();
        EXPECT_LT(error, 0.15);
        EXPECT_NEAR(sum_of(rates.values()) / rates.size() * exposure.si(), 0, 4 * error) << to_string(exposure);
        EXPECT_LT(std::ranges::max(rates.values()) * exposure.si(), 35) << to_string(exposure);
    }
}

TEST(Dark, RefusesStrayLightAndACutOffBlackLevel) {
    TestRig rig;
    rig.dark_current = 3000;
    EXPECT_THAT(refusal([&] { rig.calibrate({"dark"}); }), HasSubstr("not dark"));
    rig.dark_current = rig.black = 0;
    EXPECT_THAT(refusal([&] { rig.calibrate({"dark"}); }), HasSubstr("black level"));
}

TEST(Colour, RedStaysRedOrTheMosaicIsRefused) {
    constexpr std::array mosaics{Mosaic::rggb, Mosaic::grbg, Mosaic::gbrg, Mosaic::bggr};
    for (const Mosaic reported : mosaics) {
        TestRig rig(reported);
        rig.wavelengths = {627.5_nm};
        rig.calibrate({"dark"});
        for (const Mosaic real : mosaics) {
            rig.true_mosaic = real;
            const std::string message = refusal([&] { rig.calibrate({"colour"}); });
            if (real == reported) {
                EXPECT_EQ(require(rig.records, colour_subject(627.5_nm)).values.at("R"), 1);
            } else {
                EXPECT_THAT(message, HasSubstr("Bayer pattern"));
            }
        }
    }
}

TEST(Registration, FindsOffsetRotationAndEveryOrientation) {
    Angle rotation = -6_deg;
    for (const Orientation& orientation : all_orientations()) {
        TestRig rig;
        rig.true_placement = {{9.1_um, -6.55_um}, rotation += 1.5_deg, orientation};
        rig.calibrate();
        for (const View view : {View::forward, View::backward, View::device_out}) {
            const Placement found = Placement::from(require(rig.records, registration_subject(view)));
            EXPECT_NEAR(found.offset.x / 1.12_um, 9.1 / 1.12, 0.05);
            EXPECT_NEAR(found.offset.y / 1.12_um, -6.55 / 1.12, 0.05);
            EXPECT_NEAR(found.rotation / 1_deg, rotation / 1_deg, 0.1);
        }
        const auto scores = rig.scores(green);
        EXPECT_GT(scores.at("pcc_capture_twin_sensor"), 0.99);
        EXPECT_GT(scores.at("pcc_capture_twin"), 0.999);
    }
}

TEST(Registration, RefusesWhatItCannotTrust) {
    TestRig rig;
    rig.calibrate({"dark", "colour"});
    const auto message = [&] { return refusal([&] { rig.calibrate({"registration"}); }); };
    rig.true_placement.offset.x = 45_um;
    EXPECT_THAT(message(), HasSubstr("beyond the frame"));
    rig.brightness = 0;
    EXPECT_THAT(message(), HasSubstr("no light"));
    rig.brightness = 2e5;
    rig.optics.objects["F"] = Image({12, 12}, 1);
    EXPECT_THAT(message(), HasSubstr("asymmetric"));
}

TEST(Comparison, ScoresThreeLinesAtOnceInBothDirections) {
    TestRig rig;
    rig.optics.primaries = {627.5_nm, 525_nm, 467.5_nm};
    rig.calibrate();
    for (const bool backward : {false, true}) {
        const auto scores = rig.scores({"J", {{627.5_nm}, {525_nm, 50_percent}, {467.5_nm}}, backward});
        for (const std::string line : {"@627.5nm", "@525nm", "@467.5nm"}) {
            EXPECT_GT(scores.at("pcc_capture_twin" + line), 0.995);
            EXPECT_NEAR(scores.at("pcc_capture_object" + line), scores.at("pcc_twin_object" + line), 0.01);
            EXPECT_NEAR(scores.at("efficiency_capture" + line) / scores.at("efficiency_twin" + line), 1, 0.01);
        }
    }
    EXPECT_LT(rig.scores({"J", {{467.5_nm}}}).at("leak_mean"), 0.01);
}

TEST(Comparison, ServesAMonochromeSensorWithOneLine) {
    TestRig rig(Mosaic::mono);
    rig.calibrate();
    EXPECT_GT(rig.scores(green).at("pcc_capture_twin_sensor"), 0.99);
    EXPECT_THAT(refusal([&] { rig.scores({"4", {{525_nm}, {600_nm}}}); }), HasSubstr("monochrome"));
}

TEST(Comparison, CanFail) {
    TestRig rig;
    rig.calibrate();
    for (const Scene& truth :
         {Scene{"J", {{525_nm}}}, Scene{"4", {{525_nm}}, true}, Scene{"4", {{525_nm}}, false, false}}) {
        EXPECT_LT(rig.scores(green, truth).at("pcc_capture_twin"), 0.8);
    }
    // This shallow device changes only its fine structure with wavelength.
    EXPECT_LT(rig.scores(green, {"4", {{600_nm}}}).at("pcc_capture_twin_sensor"), 0.9);
}

TEST(Comparison, RefusesWhereAScoreWouldBeWrong) {
    TestRig rig;
    rig.wavelengths = {510_nm, 525_nm, 550_nm, 627.5_nm};
    rig.calibrate();
    const Comparer comparer(rig.optics, rig.records, rig.twin);
    EXPECT_THAT(refusal([&] { comparer.check({"4", {{510_nm}, {525_nm}, {550_nm}}}); }), HasSubstr("condition number"));
    EXPECT_THAT(refusal([&] { comparer.check({"4", {{600_nm}}}); }), HasSubstr("lightbench calibrate colour"));
    EXPECT_THAT(refusal([&] { comparer.check({"F", {{525_nm}}}); }), HasSubstr("calibration object"));
    EXPECT_THAT(refusal([&] { comparer.compare(green, rig.measure({.exposure = 10_ms}), {}, {}); }),
                HasSubstr("no signal at 525 nm"));
    EXPECT_THAT(refusal([&] { rig.scores({"4", {{525_nm}, {627.5_nm}}}, green); }), HasSubstr("no signal at 627.5 nm"));

    // One frame of several clips, below full scale, so their mean stays under the ceiling.
    std::vector<Frame> frames = rig.measure({.scene = green, .frames = 3});
    rig.ceiling = 3000;
    frames[1] = rig.measure({green, 4 * frames[0].exposure}).front();
    EXPECT_THAT(refusal([&] { comparer.compare(green, frames, {}, {}); }), HasSubstr("of the pixels clip"));
}

TEST(Comparison, FollowsADriftingDarkLevelWithFreshDarkFrames) {
    TestRig rig;
    rig.calibrate();
    const Comparer comparer(rig.optics, rig.records, rig.twin);
    const double before = comparer.signals(green, rig.measure({green}), {}).front();
    rig.black += 60;
    const std::vector<Frame> frames = rig.measure({green});
    EXPECT_GT(comparer.signals(green, frames, {}).front() / before, 1.05);
    EXPECT_NEAR(comparer.signals(green, frames, rig.measure({.exposure = 300_ms})).front() / before, 1, 0.005);
}

}  // namespace
}  // namespace lightbench::calibration

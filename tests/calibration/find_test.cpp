#include "calibration/adjustments.hpp"
#include "tests/calibration/test_data.hpp"
#include "tests/calibration/test_rig.hpp"

namespace lightbench::calibration {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;
using testing::refusal;

/// Its stages are swapped and reversed, and its slide is dark once the object is 55 um off the axis.
class LostRig : public TestRig {
public:
    LostRig(twin::Offset object, Length object_gap) : object_(object), object_gap_(object_gap) {
        optics.stages = {"a", "b", "c", "d"};
        optics.slide_positions = {{"F", {}}};
        optics.sensor.shape = {240, 360};
        true_placement = {{40_um, -25_um}, 2_deg, {.flip_y = true}};
        place = [this](const Scene&, const Trim& trim, twin::Design& design) {
            design.input.offset = offset_at(trim);
            design.gap(0).length += object_gap_ - trim[slide_z];
            design.gap(2).length += trim[sensor_z];
        };
    }

    twin::Offset offset_at(const Trim& trim) const { return {object_.x + trim[slide_y], object_.y - trim[slide_x]}; }

    std::optional<std::string> obstacle(const Shot& shot) override {
        if (shot.trim && (*shot.trim)[slide_z] > most_z) return "c would pass its limit";
        return std::nullopt;
    }

    std::vector<Frame> measure(const Shot& shot) override {
        EXPECT_EQ(obstacle(shot), std::nullopt);
        const twin::Offset offset = offset_at(shot.trim.value_or(trim_for(optics, records, shot.scene)));
        Shot taken = shot;
        if (std::max(abs(offset.x), abs(offset.y)) > 55_um) taken.scene.lines.clear();
        std::vector<Frame> frames = TestRig::measure(taken);
        for (Frame& frame : frames) {
            RawImage pixels = *frame.pixels;
            for (int y = 0; y < pixels.rows(); ++y) {
                const double stray = stray_light * frame.exposure.si() * y / pixels.rows();
                for (int x = 0; x < pixels.columns(); ++x) pixels(y, x) = std::min(4095.0, pixels(y, x) + stray);
            }
            frame.pixels = std::make_shared<RawImage>(std::move(pixels));
        }
        return frames;
    }

    double stray_light = 0;  ///< Counts a second in the last row.
    Length most_z = 1_mm;

private:
    twin::Offset object_;
    Length object_gap_;
};

TEST(Find, StartsInTheDarkWithALaggingCamera) {
    LostRig rig({-110_um, 20_um}, 60_um);
    rig.lag = 2;
    rig.calibrate({"find"});
    const Trim trim = trim_for(rig.optics, rig.records, {"F"});
    EXPECT_NEAR(rig.offset_at(trim).x / 1_um, 0, 4);
    EXPECT_NEAR(rig.offset_at(trim).y / 1_um, 0, 4);
    EXPECT_NEAR(trim[slide_z] / 1_um, 60, 20);
    EXPECT_NEAR(trim[sensor_z] / 1_um, 0, 20);
    EXPECT_EQ(require(rig.records, {"find", ""}).values.at("lag"), 2);
}

TEST(Find, SeesThroughStrayLight) {
    for (const double stray_light : {1e3, 5e4}) {
        LostRig rig({-110_um, 20_um}, {});
        rig.stray_light = stray_light;
        rig.calibrate({"find"});
        const twin::Offset left = rig.offset_at(trim_for(rig.optics, rig.records, {"F"}));
        EXPECT_LT(std::hypot(left.x / 1_um, left.y / 1_um), 5) << stray_light;
    }
}

TEST(Find, SaysWhatToDoByHand) {
    LostRig barred({}, 130_um);
    barred.most_z = 20_um;
    EXPECT_THAT(refusal([&] { barred.calibrate({"find"}); }),
                AllOf(HasSubstr("too far from the device, but c would pass its limit"), HasSubstr("by hand")));

    LostRig far({400_um, 0_um}, {});
    EXPECT_THAT(refusal([&] { far.calibrate({"find"}); }),
                AllOf(HasSubstr("no light reaches the sensor within 144 um"), HasSubstr("by hand")));
}

TEST(Find, IsNamedByAFitThatStartsTooFarOff) {
    LostRig rig({30_um, 0_um}, {});
    rig.calibrate({"dark", "colour"});
    EXPECT_THAT(refusal([&] { rig.calibrate({"twin"}); }),
                AllOf(HasSubstr("beyond the fit's reach"), HasSubstr("calibrate find")));
}

}  // namespace
}  // namespace lightbench::calibration

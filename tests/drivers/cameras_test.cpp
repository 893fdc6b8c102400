#include <fmt/format.h>

#include <algorithm>

#include "drivers/checkup/doctor.hpp"
#include "drivers/triggering.hpp"
#include "tests/drivers/fake_camera.hpp"
#include "tests/drivers/patience.hpp"

namespace lightbench::testing {
namespace {

using namespace drivers::camera;
using ::testing::ElementsAreArray;
using ::testing::HasSubstr;

std::uint32_t four_characters(std::string_view name) { return name[0] | name[1] << 8 | name[2] << 16 | name[3] << 24; }

TEST(Pixels, UnpackAsTheirStandardsSay) {
    const std::vector<std::uint16_t> ten{0x3FF, 0x001, 0x2AA, 0x154};
    const std::vector<std::uint16_t> twelve{0xABC, 0x123};
    for (const auto& [format, bytes, pixels] : {std::tuple(from_v4l2(four_characters("pRAA")), "FF 00 AA 55 27", ten),
                                                {from_genicam(0x010A0046), "FF 07 A0 2A 55", ten},
                                                {from_genicam(0x010C0004), "FF 13 00", {0x3FF, 0x001}},
                                                {from_v4l2(four_characters("pBCC")), "AB 12 3C", twelve},
                                                {from_genicam(0x010C0059), "BC 3A 12", twelve},
                                                {from_genicam(0x010C002B), "AB 3C 12", twelve},
                                                {from_genicam(0x01100011), "BC 0A 23 01", twelve}}) {
        const Shape shape{2, static_cast<int>(pixels.size())};
        const std::string frame = hex(bytes) + "pad" + hex(bytes);
        const std::size_t stride = hex(bytes).size() + 3;
        const RawImage image = unpack(frame, format.value(), shape, stride).value();
        EXPECT_THAT(pixels, ElementsAreArray(image.row(1), pixels.size())) << bytes;
        EXPECT_FALSE(unpack(frame.substr(1), *format, shape, stride)) << bytes;
    }
    EXPECT_EQ(row_bytes(*from_v4l2(four_characters("pRAA")), 2328), 2910);
    EXPECT_EQ(from_v4l2(four_characters("BA10"))->mosaic, Mosaic::grbg);
    EXPECT_EQ(from_genicam(0x0108000A)->mosaic, Mosaic::gbrg);
}

/// A fake camera with its real driver.
class CameraBench {
public:
    explicit CameraBench(std::unique_ptr<FakeCamera> made) : fake(std::move(made)) {}

    drivers::Camera& connect(const std::string& keys = "") {
        device.reset();
        device = fake->driver(keys);
        rig.run(device->connect());
        return *device->parts().camera;
    }
    std::string refused(const std::string& keys) {
        return refusal([&] { rig.run(connect(keys).capture(1_ms)); });
    }

    /// Changes the scene, and tells whether the next frame is of that scene and of the exposure that it claims.
    bool captures_truly(int scene, Duration exposure) {
        fake->scene = scene;
        const Frame frame = rig.run(device->parts().camera->capture(exposure));
        EXPECT_NEAR(frame.exposure / 1_us, exposure / 1_us, 10);
        RawImage expected(FakeCamera::sensor);
        for (int at = 0; at < std::ssize(expected); ++at) {
            expected.data()[at] = FakeCamera::level(at / expected.columns(), at % expected.columns(),
                                                    {scene, static_cast<int>(std::lround(exposure / 1_ms))});
        }
        return *frame.pixels == expected;
    }

    /// Whether the pixels that the format calls red are the ones that saw red.
    bool red_stays_red(const RawImage& image) const {
        const std::string_view tile = name_of(device->parts().camera->format().mosaic);
        for (int at = 0; at < std::ssize(image); ++at) {
            const char colour = tile[at / image.columns() % 2 * 2 + at % image.columns() % 2];
            if ((colour == 'R') != (image.data()[at] >= FakeCamera::least_red)) return false;
        }
        return true;
    }

    Rig rig{"instruments: {}"};
    std::unique_ptr<FakeCamera> fake;
    std::unique_ptr<drivers::Device> device;
};

const std::map<std::string, std::function<std::unique_ptr<FakeCamera>()>> cameras{
    {"V4l2Raw10", [] { return fake_v4l2({.blind_host = true}); }},
    {"V4l2Raw12Planar", [] { return fake_v4l2({.bits = 12, .planar = true}); }},
    {"V4l2Usb", [] { return fake_v4l2({.packed = false, .usb = true}); }},
    {"GigE", [] { return fake_gige(true); }},
    {"GigEFreeRunning", [] { return fake_gige(false); }},
};

class Camera : public ::testing::TestWithParam<std::string>, protected CameraBench {
protected:
    Camera() : CameraBench(cameras.at(GetParam())()) {}
};
INSTANTIATE_TEST_SUITE_P(Contract, Camera,
                         ::testing::Values("V4l2Raw10", "V4l2Raw12Planar", "V4l2Usb", "GigE", "GigEFreeRunning"),
                         [](const auto& info) { return info.param; });

TEST_P(Camera, NeverMislabelsAFrameWhileTheSensorLags) {
    connect();
    for (int step = 0; step < 10; ++step) {
        fake->lag = step / 2;
        fake->run_free();
        EXPECT_TRUE(captures_truly(step + 1, 1_ms * (1 + step / 2 * 37 % 90))) << step;
    }
    connect("lag: 2");
    ASSERT_TRUE(captures_truly(10, 1_ms * (1 + 4 * 37 % 90)));
    // A free-running fake makes frames of its own while the stream restarts.
    if (GetParam() == "GigEFreeRunning") return;
    EXPECT_FALSE(captures_truly(20, 3_ms));
}

TEST_P(Camera, KeepsRedRedThroughFourFlipsAndFourCropParities) {
    const std::array flips{"none", "left-right", "top-bottom", "both"};
    for (int choice = 0; choice < 16; ++choice) {
        const int top = 2 + choice % 2;
        const int left = 4 + choice / 2 % 2;
        const int flip = choice / 4;
        const Shape shape{8 + choice % 3 % 2, 10 + choice % 5 % 2};
        drivers::Camera& camera = connect(fmt::format("flip: {}, region: {{top: {}, left: {}, pixels: [{}, {}]}}",
                                                      flips.at(flip), top, left, shape.rows, shape.columns));
        const RawImage image = *rig.run(camera.capture(2_ms)).pixels;
        EXPECT_EQ(std::tuple(camera.format().shape, camera.format().top, camera.format().left),
                  std::tuple(shape, top, left));
        ASSERT_EQ(image.shape(), shape);
        EXPECT_TRUE(red_stays_red(image)) << choice;
        for (int at = 0; at < std::ssize(image); ++at) {
            const auto [y, x] = std::div(at, shape.columns);
            ASSERT_EQ(image((flip & 2) != 0 ? shape.rows - 1 - y : y, (flip & 1) != 0 ? shape.columns - 1 - x : x),
                      FakeCamera::level(top + y, left + x, {0, 2}))
                << choice;
        }
    }
}

TEST_P(Camera, RefusesWhatItCannotDo) {
    drivers::Camera& camera = connect("gain: 7");
    EXPECT_EQ(rig.run(device->parts().settings.at(0).read()), 7);
    const auto [shortest, longest] = camera.exposure_range();
    for (const Duration exposure : {shortest * 0.9, longest * 1.01, 1_s * std::nan("")})
        EXPECT_EQ(rig.failure(camera.capture(exposure)).cause(), Cause::out_of_range);
    for (const Duration exposure : {shortest, longest})
        EXPECT_NEAR(rig.run(camera.capture(exposure)).exposure / exposure, 1, 1e-6);
    EXPECT_THAT(refused("gain: 1000"), HasSubstr("the gain cannot be 1000"));
    EXPECT_THAT(refused("bits: 14"), HasSubstr("no raw format of 14 bits"));
    EXPECT_THAT(refused("region: {top: 1, left: 0, pixels: [24, 32]}"), HasSubstr("bench.yaml:1: the region reaches"));
    EXPECT_THAT(refused("regoin: 1"), HasSubstr("region"));
}

TEST_P(Camera, GivesAFreshFrameAfterACancelledCapture) {
    drivers::Camera& camera = connect("lag: 0");
    for (int step = 1; step < 6; ++step) {
        const Job capture = rig.start(camera.capture(1_ms));
        rig.run(sleep_for(0.4_ms * step));
        capture.cancel();
        EXPECT_TRUE(captures_truly(step, 1_ms));
    }
}

TEST_P(Camera, NeverGivesADamagedFrame) {
    connect("lag: 0, timeout: 300 ms");
    fake->damage_frames(true);
    for (int step = 1; step < 15; ++step) {
        try {
            EXPECT_TRUE(captures_truly(step, 2_ms));
        } catch (const Error& error) {
            EXPECT_EQ(error.cause(), Cause::timeout) << error.what();
        }
    }
    fake->damage_frames(false);
    connect();
    EXPECT_TRUE(captures_truly(20, 3_ms));
}

TEST_P(Camera, PassesTheDoctorsExerciseAndReconnectsAfterBeingUnplugged) {
    drivers::Camera& camera = connect();
    for (const drivers::Finding& finding : rig.run(drivers::diagnose({{"camera", device.get()}}, true)))
        EXPECT_NE(finding.outcome, drivers::Finding::Outcome::failed) << finding.check << ": " << finding.detail;
    fake->plug(false);
    EXPECT_THAT(rig.failure(camera.capture(1_ms)).cause(), ::testing::AnyOf(Cause::link_lost, Cause::timeout));
    fake->plug(true);
    rig.run(device->connect());
    EXPECT_TRUE(captures_truly(1, 5_ms));
}

TEST(V4l2, FollowsFlipsThatTheSensorWasLeftWith) {
    for (int choice = 0; choice < 8; ++choice) {
        CameraBench bench(fake_v4l2({.blind_host = choice >= 4, .flips = choice % 4}));
        EXPECT_TRUE(bench.red_stays_red(*bench.rig.run(bench.connect().capture(2_ms)).pixels)) << choice;
    }
}

TEST(V4l2, RefusesRatherThanGuess) {
    EXPECT_THAT(CameraBench(fake_v4l2({.blind_host = true, .told_sensor = false})).refused(""),
                HasSubstr("colour pattern"));
    EXPECT_THAT(CameraBench(fake_v4l2({.processed = true})).refused(""), HasSubstr("only processed video"));
    EXPECT_THAT(CameraBench(fake_v4l2({.packed = false, .left_aligned = true})).refused(""), HasSubstr("of 10 bits"));
    EXPECT_THAT(CameraBench(fake_v4l2({})).refused("pixels: [48, 64]"),
                HasSubstr("24 x 32 pixels of pRAA, not 48 x 64"));
}

TEST(V4l2, ExposesNoLongerThanAUsbCamerasFrame) {
    CameraBench bench(fake_v4l2({.packed = false, .usb = true}));
    EXPECT_EQ(bench.rig.failure(bench.connect().capture(101_ms)).cause(), Cause::out_of_range);
    bench.connect("frame_time: 200 ms");
    EXPECT_TRUE(bench.captures_truly(1, 150_ms));
    EXPECT_THAT(CameraBench(fake_v4l2({})).refused("frame_time: 1 s"), HasSubstr("no frame rate"));
}

TEST(V4l2, KnowsTheImx296sMarginAndItsLongerExposure) {
    CameraBench bench(fake_v4l2({.imx296 = true}));
    drivers::Camera& camera = bench.connect();
    EXPECT_TRUE(bench.captures_truly(1, 70_ms));
    EXPECT_NEAR(camera.exposure_range().low / 1_us, 29.07, 0.01);
    EXPECT_NEAR(bench.rig.run(camera.capture(45_us)).exposure / 1_us, 43.89, 0.01);
}

TEST(V4l2, NamesANodeThatIsNoCamera) {
    Rig rig("instruments: {}");
    EXPECT_THAT(rig.failure(rig.make("{driver: v4l2, port: /dev/null, pitch: 1 um}").connect()).what(),
                HasSubstr("cannot identify a camera on /dev/null"));
    const std::string absent = rig.folder() / "video0";
    EXPECT_EQ(rig.failure(rig.make("{driver: v4l2, pitch: 1 um, port: " + absent + "}").connect()).cause(),
              Cause::link_lost);
}

TEST(GenICam, TakesTheDeepestFormatOrTheOneAskedFor) {
    CameraBench bench(fake_gige(true));
    EXPECT_EQ(bench.connect().format().bits, 12);
    EXPECT_EQ(bench.connect("bits: 8, serial: GV1, features: {TestBoolean: on, BinningVertical: 1}").format(),
              (SensorFormat{FakeCamera::sensor, Mosaic::rggb, 8, parse<Length>("1.12 um")}));
    EXPECT_TRUE(bench.captures_truly(1, 5_ms));
    const int before = bench.fake->frames;
    EXPECT_TRUE(bench.captures_truly(2, 5_ms));
    EXPECT_LT(bench.fake->frames - before, 4) << "frames are dropped only after the exposure changes";
}

FakeGigeCamera& gige_of(CameraBench& bench) { return dynamic_cast<FakeGigeCamera&>(*bench.fake); }

TEST(GenICam, UndoesColourPresetsAndBalanceUnlessTheyAreChosen) {
    CameraBench bench(fake_gige(true, {.colour = true}));
    const auto held = [&] {
        FakeGigeCamera& fake = gige_of(bench);
        return std::vector{fake.colour_register(0), fake.colour_register(1), fake.colour_register(3),
                           fake.colour_register(4)};
    };
    bench.connect("features: {BslColorSpace: sRGB}");
    EXPECT_THAT(held(), ElementsAreArray({0, 1, 64, 64}));
    bench.connect();
    EXPECT_THAT(held(), ElementsAreArray({0, 0, 64, 64}));
}

TEST(GenICam, SlowsAFreeRunningCameraForALongExposure) {
    CameraBench bench(fake_gige(false, {.rate_caps_exposure = true}));
    EXPECT_GT(bench.connect("lag: 1").exposure_range().high, 1_s);
    for (const Duration exposure : {2_ms, 40_ms, 3_ms}) EXPECT_TRUE(bench.captures_truly(1, exposure));
}

TEST(GenICam, TriesOnceMoreWhenNoFrameComes) {
    CameraBench bench(fake_gige(true));
    drivers::Camera& camera = bench.connect("lag: 0, " + timeout_of(400_ms));
    gige_of(bench).frames_to_lose = 1;
    EXPECT_TRUE(bench.captures_truly(1, 2_ms));
    gige_of(bench).frames_to_lose = 2;
    EXPECT_THAT(bench.rig.failure(camera.capture(2_ms)).what(), HasSubstr("no frame came"));
    EXPECT_TRUE(bench.captures_truly(2, 2_ms));
}

TEST(GenICam, StampsAndCountsAFrameForEachPulseAndThenCapturesAgain) {
    for (const bool has_software_trigger : {true, false}) {
        CameraBench bench(fake_gige(has_software_trigger));
        auto& camera = dynamic_cast<drivers::TriggeredCamera&>(bench.connect());
        ASSERT_EQ(camera.trigger_inputs(), std::vector<std::string>{"Line0"});
        const auto queue = std::make_shared<drivers::FrameQueue>();
        const Job stream = bench.rig.start(camera.stream("Line0", 3_ms, queue));
        bench.rig.until([&] { return queue->last_heard().has_value(); });
        // The fake's counter wraps round after 135 frames.
        const int pulses = has_software_trigger ? 140 : 3;
        std::vector<drivers::TimedFrame> frames;
        for (int pulse = 1; pulse <= pulses; ++pulse) {
            bench.fake->scene = pulse % 90;
            ASSERT_TRUE(gige_of(bench).pulse(5_ms * pulse));
        }
        bench.rig.until([&] {
            std::ranges::move(queue->take(), std::back_inserter(frames));
            return std::ssize(frames) == pulses;
        });
        for (int pulse = 1; const auto& [frame, time, number] : frames) {
            EXPECT_EQ((*frame.pixels)(0, 1), pulse % 90);
            EXPECT_EQ((*frame.pixels)(1, 0), 3);
            EXPECT_NEAR(time / 1_ms, 5 * pulse, 1e-3);
            EXPECT_EQ(number, frames.front().number + pulse++ - 1);
        }
        stream.cancel();
        EXPECT_TRUE(bench.captures_truly(7, 3_ms));
        EXPECT_FALSE(gige_of(bench).pulse(1_s));
    }
}

TEST(GenICam, KeepsOneStreamWhileItRunsFreeAndStillGivesFreshFrames) {
    CameraBench bench(fake_gige(false));
    bench.connect("lag: 1");
    bench.fake->lag = 1;
    ASSERT_TRUE(bench.captures_truly(1, 2_ms));
    const int port = gige_of(bench).stream_port();
    for (int scene = 2; scene < 12; ++scene) {
        bench.rig.run(sleep_for(10_ms * (scene % 5)));
        EXPECT_TRUE(bench.captures_truly(scene, 2_ms));
    }
    EXPECT_EQ(gige_of(bench).stream_port(), port);
}

TEST(GenICam, NeverTakesAStrayPacketForAFrame) {
    CameraBench bench(fake_gige(true));
    bench.connect("lag: 0");
    for (int step = 1; step < 12; ++step) {
        gige_of(bench).sends_strays = step > 6;
        EXPECT_TRUE(bench.captures_truly(step, 2_ms)) << step;
    }
}

/// It can fail only for root, whom Aravis would give a packet socket.
TEST(GenICam, LeavesOtherTrafficAlone) {
    CameraBench bench(fake_gige(true));
    bench.connect();
    std::ifstream maps("/proc/self/maps");
    EXPECT_THAT(std::string(std::istreambuf_iterator<char>(maps), {}), ::testing::Not(HasSubstr("socket:")));
}

TEST(GenICam, UndoesBinningThatItWasLeftWith) {
    CameraBench bench(fake_gige(true));
    bench.connect("features: {BinningHorizontal: 2, BinningVertical: 2}");
    EXPECT_EQ(gige_of(bench).binning(), 4);
    bench.connect();
    EXPECT_EQ(gige_of(bench).binning(), 1);
}

TEST(GenICam, RefusesAnotherCameraOrAFeatureThatItLacks) {
    CameraBench bench(fake_gige(true));
    EXPECT_THAT(bench.refused("serial: X1"), HasSubstr("not \"X1\""));
    EXPECT_THAT(bench.refused("features: {Gamma: 1}"), HasSubstr("bench.yaml:1: the camera has no feature Gamma"));
    EXPECT_THAT(bench.refused("features: {TestBoolean: 2}"), HasSubstr("true or false"));
    EXPECT_THAT(bench.refused("features: {BinningHorizontal: 99}"), HasSubstr("allowed maximum"));
    EXPECT_THAT(bench.refused("features: {GainRaw: 3}"), HasSubstr("GainRaw ends up as 0, not 3"));
    EXPECT_THAT(bench.refused("features: {ExposureTimeAbs: 50}"), HasSubstr("each capture sets"));
    EXPECT_EQ(bench.refused("gain: 10, features: {GainRaw: 010}"), "");
    EXPECT_THAT(bench.refused("features: {TestRegister: 5 ms}"), HasSubstr("a number"));
    EXPECT_THAT(bench.refused("features: {GainAuto: Never}"), HasSubstr("Never"));
    EXPECT_THAT(refusal([&] { bench.rig.make("{driver: genicam, address: camera, pitch: 1 um}"); }), HasSubstr("IPv4"));
}

}  // namespace
}  // namespace lightbench::testing

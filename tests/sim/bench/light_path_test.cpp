#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "common/array_file.hpp"
#include "common/metrics.hpp"
#include "sim/twin/twin.hpp"
#include "tests/drivers/rig.hpp"

namespace lightbench::testing {
namespace {

constexpr int red = 0;
constexpr int green = 1;
constexpr int blue = 3;
constexpr double dark_level = 64;

std::string example(const std::string& path) { return source_folder() / "examples" / path; }
std::string thick_imager_file() { return example("designs/imager/imager.yaml"); }

/// With thin reliefs, which are quick to render.
std::string imager_file() {
    static const ScratchFolder folder;
    if (!std::filesystem::exists(folder.path() / "thin.yaml")) {
        twin::Design design = twin::load_design(File::read(thick_imager_file()));
        design.relief_model = twin::ReliefOptics::thin;
        twin::save_design(design, folder.path() / "thin.yaml");
    }
    return folder.path() / "thin.yaml";
}

/// The imager's bench with the laser on at 30 %, through the real drivers.
class Imager {
public:
    explicit Imager(const std::string& hidden = "",
                    const std::string& device = fmt::format("design: {:?}", imager_file()))
        : rig(fmt::format(R"(
time_factor: 0.001
instruments:
  laser: {{emulate: nkt-superk}}
  polarizer: {{emulate: thorlabs-k10cr1, homed: true}}
  slide: {{emulate: thorlabs-bsc203, homed: true}}
  turntable: {{emulate: thorlabs-k10cr1, homed: true}}
  carriage: {{emulate: thorlabs-kdc101, homed: true}}
camera: {{pixels: [384, 384], pitch: 1.12 um}}
light_path:
  {{source: laser, filter: laser, polarizer: polarizer, slide: slide, turntable: turntable, carriage: carriage,
   {}, objects: {{two: {{image: "{}"}}, four: {{x: 1 mm, image: "{}"}}}}}}
hidden: {{{}}})",
                          device, example("imager/objects/two.png"), example("imager/objects/four.png"), hidden)) {
        rig.run(laser.power().write(0.3));
        rig.run(laser.set_lit(true));
        rig.run(filter.set_lines({{525_nm}}));
        rig.run(filter.set_passing(true));
    }

    /// One colour of the mosaic, above the dark level.
    Image see(int colour = green) {
        const Frame frame = rig.run(camera.capture(2_ms));
        Image plane({192, 192});
        for (int y = 0; y < 192; ++y) {
            for (int x = 0; x < 192; ++x)
                plane(y, x) = (*frame.pixels)(2 * y + colour / 2, 2 * x + colour % 2) - dark_level;
        }
        return plane;
    }
    double mean(int colour = green) {
        const Image plane = see(colour);
        double sum = 0;
        for (const float value : plane.values()) sum += value;
        return sum / static_cast<double>(plane.size());
    }

    /// The correlation of the green pixels with the twin's image of `object` through `design`.
    double agreement(const std::string& object, twin::Design design, twin::Offset sensor = {}) {
        design.output.pixels = {384, 384};
        design.output.pitch = 1.12_um;
        design.output.offset = sensor;
        const Image whole = twin_.simulate(design, read_image(File::read(example("imager/objects/" + object + ".png"))),
                                           {525_nm, 5_nm});
        Image expected({192, 192});
        for (int y = 0; y < 192; ++y) {
            for (int x = 0; x < 192; ++x) expected(y, x) = whole(2 * y, 2 * x + 1);
        }
        return pcc(see().values(), expected.values()).value();
    }

    Rig rig;
    const twin::Design drawn = twin::load_design(File::read(imager_file()));
    drivers::LightSource& laser = *rig.connect("{driver: nkt-superk, port: virtual:laser}").source;
    drivers::TunableFilter& filter = *rig.connect("{driver: nkt-select, port: virtual:laser}").filter;
    drivers::Axis<Angle>& polarizer = axis_of<Angle>(rig.connect("{driver: thorlabs-k10cr1, port: virtual:polarizer}"));
    drivers::Axis<Angle>& turntable = axis_of<Angle>(rig.connect("{driver: thorlabs-k10cr1, port: virtual:turntable}"));
    drivers::Axis<Length>& slide_x =
        axis_of<Length>(rig.connect("{driver: thorlabs-bsc203, stage: NanoMax-300, port: virtual:slide}"));
    drivers::Axis<Length>& carriage =
        axis_of<Length>(rig.connect("{driver: thorlabs-kdc101, stage: Z825, port: virtual:carriage}"));
    drivers::Camera& camera = *rig.connect("{driver: remote-camera, address: virtual:camera, timeout: 60 s}").camera;

private:
    twin::Twin twin_;
};

TEST(LightPath, TheStagesPickTheObjectAndPlaceTheDevice) {
    Imager bench("sensor_offset: [3 um, -2 um]");
    const twin::Offset sensor{3_um, -2_um};
    EXPECT_GT(bench.agreement("two", bench.drawn, sensor), 0.99);
    EXPECT_LT(bench.agreement("two", bench.drawn), 0.9);

    bench.rig.run(bench.slide_x.move_to(1.01_mm));
    twin::Design shifted = bench.drawn;
    shifted.input.offset.x = 10_um;
    EXPECT_GT(bench.agreement("four", shifted, sensor), 0.99);

    bench.rig.run(bench.turntable.move_to(180_deg));
    EXPECT_GT(bench.agreement("four", twin::turned_round(shifted), sensor), 0.95);
    EXPECT_LT(bench.agreement("four", shifted, sensor), 0.5);

    bench.rig.run(bench.carriage.move_to(5_mm));
    EXPECT_GT(bench.agreement("four", twin::without_device(shifted), sensor), 0.99);

    bench.rig.run(bench.slide_x.move_to(0.5_mm));
    EXPECT_NEAR(bench.mean(), 0, 0.1);
}

TEST(LightPath, HidesAnyTermOfTheFitUnderItsName) {
    Imager bench("beam.tilt.x: 0.3 deg, layer2.rotation: 0.2 deg, sensor.blur: 0.8 um, sensor.cover: 300 um");
    bench.rig.run(bench.laser.power().write(1));
    twin::Design flawed = bench.drawn;
    flawed.illumination.tilt_x = 0.3_deg;
    flawed.layer(1).rotation = 0.2_deg;
    flawed.output.blur = 0.8_um;
    flawed.output.cover = 300_um;
    EXPECT_GT(bench.agreement("two", flawed), 0.99);
    EXPECT_LT(bench.agreement("two", bench.drawn), 0.8);
    EXPECT_THAT(refusal([] { const Imager negative("sensor.blur: -1 um"); }), ::testing::HasSubstr("negative"));
}

TEST(LightPath, TellsApartTasksWhoseLayersDifferOnlyInDepth) {
    const ScratchFolder folder;
    twin::Design shallow = twin::load_design(File::read(imager_file()));
    for (int index = 0; index < shallow.layer_count(); ++index)
        shallow.layer(index).step = shallow.layer(index).step / 2;
    const std::string file = folder.path() / "shallow.yaml";
    twin::save_design(shallow, file);
    Imager bench("", fmt::format("tasks: {{deep: {:?}, shallow: {:?}}}", imager_file(), file));
    EXPECT_LT(bench.agreement("two", shallow), 0.9);
    bench.rig.control("operator task shallow");
    EXPECT_GT(bench.agreement("two", shallow), 0.99);
}

TEST(LightPath, TheSignalFollowsPowerPolarizerAndRf) {
    Imager bench("polarizer_zero: 5 deg");
    bench.rig.run(bench.polarizer.move_to(40_deg));
    const double brightest = bench.mean();
    bench.rig.run(bench.polarizer.move_to(100_deg));
    EXPECT_NEAR(bench.mean() / brightest, 0.25, 0.005);
    bench.rig.run(bench.laser.power().write(0.6));
    EXPECT_NEAR(bench.mean() / brightest, 0.5, 0.005);
    bench.rig.run(bench.filter.set_passing(false));
    EXPECT_NEAR(bench.mean(), 0, 0.1);
}

TEST(LightPath, GreenPixelsAnswerTheBlueLine) {
    Imager bench;
    bench.rig.run(bench.filter.set_lines({{467.5_nm}}));
    EXPECT_GT(bench.mean(green) / bench.mean(blue), 0.3);
    EXPECT_LT(bench.mean(red) / bench.mean(blue), 0.1);
}

TEST(LightPath, ALaggingSensorShowsEarlierScenes) {
    Imager bench("frame_lag: 2");
    EXPECT_LT(bench.mean(), 1);
    EXPECT_LT(bench.mean(), 1);
    EXPECT_GT(bench.mean(), 10);
}

TEST(RemoteCamera, ThickReliefsMayTakeLongerToRenderThanItsTimeout) {
    Imager bench("", fmt::format("design: {:?}", thick_imager_file()));
    auto& camera = *bench.rig.connect("{driver: remote-camera, address: virtual:camera, timeout: 1 s}").camera;
    const Frame frame = bench.rig.run(camera.capture(2_ms));
    EXPECT_GT(std::ranges::max(frame.pixels->values()), 2 * dark_level);
    EXPECT_LT(bench.agreement("two", bench.drawn), 0.95) << "the thin design's image";
}

TEST(RemoteCamera, AHungServerTimesOutWhileTheLoopGoesOn) {
    Imager bench;
    auto& device = bench.rig.make("{driver: remote-camera, address: virtual:camera, timeout: 500 ms}");
    bench.rig.run(device.connect());
    bench.rig.control("hang camera");
    const Job capture = bench.rig.start(device.parts().camera->capture(1_ms));
    bench.rig.run(bench.laser.set_lit(false));
    EXPECT_FALSE(capture.done());
    EXPECT_EQ(bench.rig.failure(capture.result()).cause(), Cause::timeout);

    bench.rig.control("heal camera");
    bench.rig.control("unplug camera");
    EXPECT_EQ(bench.rig.failure(device.parts().camera->capture(1_ms)).cause(), Cause::link_lost);
    bench.rig.control("replug camera");
    bench.rig.run(device.connect());
    EXPECT_EQ(bench.rig.run(device.parts().camera->capture(1.0004_ms)).exposure, 1_ms);
}

}  // namespace
}  // namespace lightbench::testing

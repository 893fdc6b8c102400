#include <nlohmann/json.hpp>

#include "calibration/exposure.hpp"
#include "calibration/reduction/unmix.hpp"
#include "common/array_file.hpp"
#include "common/metrics.hpp"
#include "tests/calibration/test_data.hpp"
#include "tests/calibration/test_rig.hpp"

namespace lightbench::calibration {
namespace {

using ::testing::HasSubstr;
using testing::refusal;

const ColourMatrix each_plane{{1, 0, 0, 0}, {0, 1, 0, 0}, {0, 0, 1, 0}, {0, 0, 0, 1}};

TEST(Unmix, InterpolatesEveryPlaneToEveryPixel) {
    // Bilinear interpolation is exact on a ramp. Each plane has a level of its own on top.
    for (const auto& [mosaic, levels] :
         {std::pair(Mosaic::rggb, "0123"), {Mosaic::grbg, "1032"}, {Mosaic::gbrg, "2301"}, {Mosaic::bggr, "3210"}}) {
        RawImage frame({7, 37});
        for (int y = 0; y < 7; ++y) {
            for (int x = 0; x < 37; ++x) frame(y, x) = 1000 * (levels[2 * (y % 2) + x % 2] - '0') + 10 * y + x;
        }
        const Image gain(frame.shape(), 2);
        std::vector<float> result(frame.size() * 4);
        unmix(frame, {.black = 64, .gain = &gain}, mosaic, each_plane, Sampling::pixels, result);
        for (int y = 1; y < 6; ++y) {
            for (int x = 1; x < 36; ++x) {
                for (int plane = 0; plane < 4; ++plane)
                    ASSERT_EQ(result[(y * 37 + x) * 4 + plane], 2 * (1000 * plane + 10 * y + x - 64));
            }
        }
        EXPECT_EQ(result[(levels[3] - '0')], 2 * (1000 * (levels[3] - '0') + 11 - 64)) << "a corner takes the nearest";

        result.resize(3 * 18 * 4);
        unmix(frame, {}, mosaic, each_plane, Sampling::cells, result);
        EXPECT_EQ(result[(1 * 18 + 17) * 4 + (levels[1] - '0')], frame(2, 35));
        EXPECT_EQ(result[(2 * 18 + 0) * 4 + (levels[2] - '0')], frame(5, 0));
    }
}

TEST(ColourMatrix, IsReadWithOrWithoutLabels) {
    for (const char* text :
         {"1,2,3,4\n5,6,7,8\n9,10,11,-1.5\n", "r;g1;g2;b\n1;2;3;4\n5;6;7;8\n9;10;11;-1,5\n",
          "W\n,B,G2,G1,R\nblue,-1.5,11,10,9\nR,4,3,2,1\nG,8,7,6,5\n", "R 1 2 3 4\nG 5 6 7 8\nB 9 10 11 -1.5\n"}) {
        EXPECT_EQ(read_colour_matrix(File::from_bytes("W.csv", text)),
                  (ColourMatrix{{1, 2, 3, 4}, {5, 6, 7, 8}, {9, 10, 11, -1.5}}))
            << text;
    }
    EXPECT_THAT(refusal([] { read_colour_matrix(File::from_bytes("W.csv", "1,2,3\n1,2,3\n1,2,3\n1,2,3\n")); }),
                HasSubstr("4 rows and 3 columns"));
}

TEST(FieldMap, WeighsPixelsByArea) {
    const SensorFormat sensor{{10, 10}, Mosaic::mono, 12, 1_um};
    const FieldMap map(sensor, {{2, 2}, 2.5_um}, {.offset = {0.25_um, {}}});
    Image window(map.window().shape);
    window(3 - map.window().top, 4 - map.window().left) = 6.25;  // From -0.75 to 0.25 um in x.
    EXPECT_THAT(map.resample(window).values(),
                ::testing::Pointwise(::testing::FloatNear(1e-6), {0.75F, 0.25F, 0.0F, 0.0F}));
    EXPECT_THAT(refusal([&] { FieldMap(sensor, {{2, 2}, 2.5_um}, {.offset = {3.2_um, {}}}).require_whole(); }),
                HasSubstr("1 pixels beyond the frame"));
}

TEST(Exposure, SettlesFromAnyStartDespiteHotPixelsAndALowCeiling) {
    for (const double brightness : {3e3, 2e5, 3e7}) {
        for (const int ceiling : {4095, 2700}) {
            TestRig rig;
            rig.true_design.relief_model = twin::ReliefOptics::thin;
            rig.brightness = brightness;
            rig.ceiling = ceiling;
            for (int index = 0; index < 12; ++index) rig.hot_pixels.emplace_back(2, 10 * index + index % 2);
            const Frame frame = rig.measure({{"4", {{525_nm}}}}).front();
            EXPECT_FALSE(better_exposure(frame, rig.optics.sensor)) << brightness;
            const int peak = *std::max_element(frame.pixels->row(3), frame.pixels->row(128));
            EXPECT_GT(peak, 1000) << brightness;
            EXPECT_LT(std::count(frame.pixels->row(3), frame.pixels->row(128), ceiling), 8) << brightness;
        }
    }
}

TEST(Clipping, IsFoundBelowFullScaleInOneChannel) {
    TestRig rig;
    RawImage pixels = *rig.measure({{"4", {{627.5_nm}}}}).front().pixels;
    EXPECT_EQ(levels_of(pixels, rig.optics.sensor).clipped, 0);
    EXPECT_NEAR(levels_of(pixels, rig.optics.sensor).mean,
                std::reduce(pixels.data(), pixels.row(128), 0.0) / pixels.size(), 1e-9);
    int clipped = 0;
    for (int y = 0; y < pixels.rows(); y += 2) {
        for (int x = 0; x < pixels.columns(); x += 2) {
            pixels(y, x) = std::min(3 * pixels(y, x), 3000);
            clipped += pixels(y, x) == 3000;
        }
    }
    const FrameLevels levels = levels_of(pixels, rig.optics.sensor);
    EXPECT_THAT(levels.ceilings, ::testing::ElementsAre(3000, 4095, 4095, 4095));
    EXPECT_DOUBLE_EQ(levels.clipped * pixels.size(), clipped);
}

TEST(Clipping, IsFoundInARealFrame) {
    const auto path = test_data("raw_bayer/openisp_chart_rggb_768x768.pgm");
    if (!path) GTEST_SKIP() << "LIGHTBENCH_TEST_DATA is not set";
    EXPECT_NEAR(levels_of(raw_from(read_image(File::read(*path))), {.bits = 10}).clipped, 0.21, 0.005);
}

TEST(ColourMatrix, SeparatesThePapersLinesOnRealSensorsButNotCloseOnes) {
    for (const std::string camera : {"DSC-RX100M4", "ILCE-7M3", "ILCE-7RM4"}) {
        const auto path = test_data("camera_ssf/Sony_" + camera + ".json");
        if (!path) GTEST_SKIP() << "LIGHTBENCH_TEST_DATA is not set";
        const nlohmann::json table = nlohmann::json::parse(File::read(*path).bytes())["spectral_data"]["data"]["main"];
        TestRig rig;
        rig.response = [&](Length line) {
            Planes mean{};
            for (const double side : {-0.1, 0.1}) {  // The table has a row every 5 nm.
                const std::vector<double> rgb = table.at(std::to_string(5 * std::lround(line / 5_nm + side)));
                for (int plane = 0; plane < 4; ++plane) mean[plane] += rgb[(plane + 1) / 2] / 2;
            }
            return mean;
        };
        rig.optics.primaries = {627.5_nm, 525_nm, 467.5_nm};
        rig.calibrate();
        for (const Length line : rig.optics.primaries)
            EXPECT_LT(rig.scores({"4", {{line}}}).at("leak_mean"), 0.01) << camera;
        rig.optics.primaries = {510_nm, 525_nm, 550_nm};
        EXPECT_THAT(refusal([&] { rig.calibrate({"colour"}); }), HasSubstr("the condition number is")) << camera;
    }
}

}  // namespace
}  // namespace lightbench::calibration

#include <cmath>
#include <random>

#include "tests/daemon/results_fixture.hpp"

namespace lightbench::daemon {
namespace {

using ::testing::HasSubstr;

constexpr double pitch = 5e-6;
constexpr double pi = std::numbers::pi;
const double fwhm_of_sigma = std::sqrt(8 * std::numbers::ln2);

/// Counts at a place, in pixels from the frame's centre.
using Light = std::function<double(double x, double y)>;

struct Gaussian {
    double operator()(double at_x, double at_y) const {
        const double along = (at_x - x) * std::cos(angle) + (at_y - y) * std::sin(angle);
        const double across = (at_y - y) * std::cos(angle) - (at_x - x) * std::sin(angle);
        return height * std::exp(-std::pow(along / major, 2) / 2 - std::pow(across / minor, 2) / 2);
    }

    double major = 4;
    double minor = major;
    double angle = 0;
    double x = 7.3;
    double y = -4.6;
    double height = 2000;
};

class Frames : public ResultsTest {
protected:
    /// Each pixel is the mean of `fine` x `fine` places, with read and shot noise.
    Frame expose(const Light& light, int fine = 1, Duration exposure = 10_ms) {
        Image values(format.shape);
        for (int y = 0; y < values.rows(); ++y) {
            for (int x = 0; x < values.columns(); ++x) {
                double sum = 0;
                for (int row = 0; row < fine; ++row) {
                    for (int column = 0; column < fine; ++column) {
                        sum += light(x + (column + 0.5) / fine - values.columns() / 2.0,
                                     y + (row + 0.5) / fine - values.rows() / 2.0);
                    }
                }
                const double signal = sum / (fine * fine) * response.at(2 * (y % 2) + x % 2);
                const double level = black + slope * (x + 0.5 * y);
                values(y, x) =
                    static_cast<float>(level + signal + noise * std::sqrt(1 + signal / 100) * normal(random));
            }
        }
        for (const auto& [y, x] : hot) values(y, x) = 4095;
        if (format.floats) return {std::make_shared<Image>(values), exposure};
        const auto raw = std::make_shared<RawImage>(format.shape);
        std::ranges::transform(values.values(), raw->data(),
                               [](float value) { return std::lround(std::clamp(value, 0.0F, 4095.0F)); });
        return {raw, exposure};
    }

    void analyse(const std::string& results, std::vector<Frame> frames, std::vector<Frame> dark = {},
                 std::optional<double> dark_level = {}) {
        layout.cameras["camera"] = format;
        layout.has_darks = !dark.empty();
        read(results);
        seen.emplace(columns);
        seen->captures.push_back({"camera", format, std::move(frames), std::move(dark), dark_level});
        for (const auto& analysis : analyses) analysis->compute(*seen);
    }

    double value(const std::string& name) const { return seen->number(name).value_or(NAN); }
    std::string fault() const { return fault_of(*seen); }

    SensorFormat format{.shape = {96, 128}, .pitch = Length::from_si(pitch), .top = 30, .left = 50};
    std::array<double, 4> response{1, 1, 1, 1};
    double black = 100;
    double slope = 0;
    double noise = 2;
    std::vector<std::array<int, 2>> hot;
    std::mt19937 random{1};  // NOLINT(bugprone-random-generator-seed): tests are seeded.
    std::normal_distribution<double> normal;
    std::optional<Observation> seen;
};

class Spots : public Frames {
protected:
    void measure(const Light& light, const std::string& options = "") {
        analyse("beam: {spot: camera" + options + "}", {expose(light, fine)});
    }

    double pixels(const std::string& part) const { return value("beam." + part) / pitch; }

    void expect_centre_and_fwhm(const Gaussian& spot, double tolerance = 0.02) const {
        const auto cut = [&](double angle) {
            return fwhm_of_sigma / std::hypot(std::cos(angle) / spot.major, std::sin(angle) / spot.minor);
        };
        EXPECT_NEAR(pixels("x"), spot.x, tolerance * spot.major);
        EXPECT_NEAR(pixels("y"), spot.y, tolerance * spot.major);
        EXPECT_NEAR(pixels("fwhm_x") / cut(spot.angle), 1, tolerance);
        EXPECT_NEAR(pixels("fwhm_y") / cut(spot.angle + pi / 2), 1, tolerance);
    }

    void expect(const Gaussian& spot, double tolerance = 0.02) const {
        SCOPED_TRACE(spot.major);
        expect_centre_and_fwhm(spot, tolerance);
        const double share = (response[0] + response[1] + response[2] + response[3]) / 4;
        EXPECT_NEAR(pixels("width_major") / spot.major / 4, 1, tolerance);
        EXPECT_NEAR(pixels("width_minor") / spot.minor / 4, 1, tolerance);
        EXPECT_NEAR(value("beam.total") / (share * spot.height * 2 * pi * spot.major * spot.minor), 1, tolerance);
        EXPECT_EQ(value("beam.clipped"), 0);
        EXPECT_EQ(fault(), "");
    }

    int fine = 1;
};

TEST_F(Spots, OfAnySizeOnASlopingBackgroundWithHotPixels) {
    black = 900;
    slope = 3;
    hot = {{3, 3}, {0, 127}, {60, 90}, {60, 91}, {40, 80}, {80, 20}};
    fine = 4;
    for (const double sigma : {0.85, 1.5, 5.0, 13.0}) {
        measure(Gaussian{sigma});
        expect({sigma});
    }
}

TEST_F(Spots, ThatAreEllipticalAndTurned) {
    for (const double angle : {0.5, -1.2}) {
        const Gaussian spot{10, 3, angle};
        measure(spot);
        expect(spot);
        EXPECT_NEAR(value("beam.angle"), angle, 0.005);
        EXPECT_NEAR(pixels("width_x"), 4 * std::hypot(10 * std::cos(angle), 3 * std::sin(angle)), 0.3);
        EXPECT_NEAR(pixels("width_y"), 4 * std::hypot(10 * std::sin(angle), 3 * std::cos(angle)), 0.3);
    }
}

TEST_F(Spots, InAFrameThatIsBinnedToFindThem) {
    format.shape = {700, 800};
    for (const Gaussian& spot : {Gaussian{.major = 3, .x = -301.2, .y = 250.7}, Gaussian{80, 60, 1}}) {
        measure(spot);
        expect(spot);
    }
}

TEST_F(Spots, OfOneColourUnderAMosaic) {
    format.mosaic = Mosaic::rggb;
    response = {1, 0.2, 0.2, 0.03};
    hot = {{20, 20}};
    measure(Gaussian{});
    expect({});
}

TEST_F(Spots, InFloatsHoweverSmall) {
    format.floats = Dimension::power;
    black = 0;
    noise = 1e-15;
    measure(Gaussian{.height = 1e-12});
    expect({.height = 1e-12});
    EXPECT_EQ(extended.find("beam.total")->dimension, Dimension::power);
}

TEST_F(Spots, ThatAreFaintOrAveragedOverAPatternedDark) {
    measure(Gaussian{.major = 6, .height = 40});
    expect_centre_and_fwhm({6}, 0.06);

    const Light stripes = [](double x, double) { return 300 + 300 * std::sin(x / 3); };
    const Light both = [&](double x, double y) { return Gaussian{}(x, y) + stripes(x, y); };
    analyse("beam: {spot: camera}", {expose(both), expose(both), expose(both)}, {expose(stripes), expose(stripes)});
    expect({});
    // A dark frame of another exposure is left out.
    analyse("beam: {spot: camera}", {expose(Gaussian{})}, {expose(stripes, 1, 20_ms)});
    expect({});
}

TEST_F(Spots, HoldTheirEnergyAsAGaussianAndAnAirySpotDo) {
    measure(Gaussian{}, ", holding: 50 %, within: 40 um");
    EXPECT_NEAR(pixels("radius"), 4 * fwhm_of_sigma / 2, 0.05);
    EXPECT_NEAR(value("beam.encircled"), 1 - std::exp(-2), 0.005);

    format.shape = {200, 200};
    noise = 0.5;
    measure(
        [](double x, double y) {
            const double v = 3.8317 * std::hypot(x - 0.2, y - 0.1) / 6;
            return 3000 * std::pow(2 * std::cyl_bessel_j(1, v) / v, 2);
        },
        ", within: 30 um");
    EXPECT_NEAR(pixels("fwhm_x"), 6 * 2 * 1.6163 / 3.8317, 0.1);
    // The rings beyond the frame hold 1 % of the light, and the farther ones in it are lost in the noise.
    EXPECT_NEAR(value("beam.encircled"), 0.838, 0.025);
}

TEST_F(Spots, ThatAreRings) {
    measure([](double x, double y) { return 2000 * std::exp(-std::pow(std::hypot(x - 3, y + 2) - 20, 2) / 8); });
    EXPECT_NEAR(pixels("x"), 3, 0.05);
    EXPECT_NEAR(pixels("y"), -2, 0.05);
    EXPECT_NEAR(pixels("fwhm_x"), 40 + 2 * fwhm_of_sigma, 0.3);
    EXPECT_NEAR(pixels("width_y"), 4 * std::sqrt((20 * 20 + 3 * 4) / 2.0), 0.3);
}

TEST_F(Spots, AreChosenByTheirRegionAndStillCountFromTheFramesCentre) {
    const Gaussian weak{.major = 2, .x = -40, .y = 20, .height = 800};
    const Light both = [&](double x, double y) { return weak(x, y) + Gaussian{.x = 30}(x, y); };
    measure(both);
    expect({.x = 30});
    measure(both, ", region: {at: [-190 um, 90 um], size: 150 um}");
    expect(weak);
}

TEST_F(Spots, ThatAreMissingOrCutHaveNoValues) {
    hot = {{40, 60}};
    slope = 1;
    measure([](double, double) { return 0; });
    EXPECT_EQ(fault(), "beam: no spot stands out from the background");
    EXPECT_FALSE(seen->number("beam.x"));
    for (const Gaussian& spot : {Gaussian{.x = 60}, Gaussian{.y = -50}, Gaussian{40}}) {
        measure(spot);
        EXPECT_THAT(fault(), HasSubstr("cuts the spot"));
        EXPECT_FALSE(seen->number("beam.x") || seen->number("beam.fwhm_y"));
    }
}

TEST_F(Spots, WhoseWingsPassTheEdgeKeepTheirCentreAndFwhm) {
    for (const Gaussian& spot : {Gaussian{.major = 20, .y = 0}, Gaussian{.x = 54}}) {
        measure(spot);
        expect_centre_and_fwhm(spot);
        EXPECT_THAT(fault(), HasSubstr("wings pass the edge"));
        EXPECT_FALSE(seen->number("beam.width_x") || seen->number("beam.total"));
    }
}

TEST_F(Spots, OnAHaloThatTheEdgeCutsKeepTheCentreOfTheirCore) {
    format.shape = {200, 240};
    const Gaussian core{.major = 3, .x = 20, .y = -15, .height = 2500};
    const Gaussian halo{.major = 75, .x = core.x, .y = core.y, .height = 500};
    measure([&](double x, double y) { return core(x, y) + halo(x, y); });
    EXPECT_NEAR(pixels("x"), core.x, 0.1);
    EXPECT_NEAR(pixels("y"), core.y, 0.1);
    EXPECT_THAT(fault(), HasSubstr("wings pass the edge"));
}

TEST_F(Spots, ThatClipAreMarkedEvenByOnePixel) {
    measure(Gaussian{.major = 6, .height = 3995 * std::exp(0.5)});
    EXPECT_NEAR(value("beam.clipped"), 0.25, 0.04);
    EXPECT_NEAR(pixels("x"), 7.3, 0.05);
    EXPECT_THAT(fault(), HasSubstr("of the spot clips"));
    measure(Gaussian{.major = 0.9, .x = 0.5, .y = 0.5, .height = 5000});
    EXPECT_GT(value("beam.clipped"), 0);
}

TEST_F(Spots, AreRefusedAtTheirLine) {
    layout.cameras["camera"] = format;
    for (const auto& [spec, words] :
         std::map<std::string, std::string>{{"camra", "'camera'"},
                                            {"camera, region: {top: 90, left: 0, pixels: [10, 10]}", "passes the edge"},
                                            {"camera, region: {at: [0 um, 0 um], radius: 1 mm}", "passes the edge"},
                                            {"camera, region: {row: 9, column: 9, radius: -2}", "less than a pixel"},
                                            {"camera, region: {top: 0, left: 0, pixels: [4, 40]}", "8 pixels or more"},
                                            {"camera, holding: 100 %", "up to 99 %"},
                                            {"camera, within: 3", "unit"}})
        EXPECT_THAT(refusal_of("beam: {spot: " + spec + "}"),
                    ::testing::AllOf(HasSubstr("plan.yaml:1"), HasSubstr(words)));
}

using Sums = Frames;

TEST_F(Sums, WeighPixelsByTheirAreaInTheRegion) {
    noise = 0;
    const Light ramp = [](double x, double y) { return 500 + 2 * x + 4 * y; };
    const Light none = [](double, double) { return 0; };
    analyse(R"(
        block: {sum: camera, region: {top: 50, left: 60, pixels: [10, 20]}}
        box: {sum: camera, region: {at: [-100 um, 51 um], size: [52 um, 33 um]}}
        disc: {sum: camera, region: {at: [20 um, -30 um], radius: 61 um}}
        dot: {sum: camera, region: {row: 47.5, column: 63.5, radius: 3}}
        all: {sum: camera, dark: 90}
        )",
            {expose(ramp), expose(ramp)}, {expose(none)});
    EXPECT_EQ(value("block"), 200 * ramp(6, 7));
    EXPECT_DOUBLE_EQ(value("block.rate"), 100 * value("block"));
    EXPECT_NEAR(value("box") / (10.4 * 6.6 * ramp(-20, 10.2)), 1, 1e-3);
    EXPECT_NEAR(value("disc") / (pi * 12.2 * 12.2 * ramp(4, -6)), 1, 1e-3);
    EXPECT_NEAR(value("dot") / (pi * 9 * 500), 1, 1e-3);
    EXPECT_EQ(value("all"), 96 * 128 * 510);
    EXPECT_EQ(extended.find("block.rate")->dimension, Dimension::count_rate);
    EXPECT_EQ(fault(), "");
}

TEST_F(Sums, NeedADarkOfTheirExposureAndAreMarkedWhenTheyClip) {
    noise = 0;
    hot = {{1, 1}};
    const std::string results = "left: {sum: camera, region: {top: 0, left: 0, pixels: [96, 64]}}";
    const Frame dark = expose([](double, double) { return 0; });
    analyse(results, {expose(Gaussian{.x = 30, .height = 9000})}, {dark});
    EXPECT_EQ(value("left"), 0);
    EXPECT_EQ(fault(), "");
    analyse(results, {expose(Gaussian{.x = -30, .height = 9000})}, {dark});
    EXPECT_GT(value("left.clipped"), 0);
    EXPECT_THAT(fault(), HasSubstr("pixels clip"));

    hot = {};
    const Frame longer = expose([](double, double) { return 7; }, 1, 20_ms);
    analyse(results, {longer}, {dark}, 102);
    EXPECT_EQ(value("left"), 96 * 64 * 5);
    analyse(results, {longer}, {dark});
    EXPECT_FALSE(seen->number("left"));
    EXPECT_EQ(fault(), "no left: no dark frame was exposed for 20 ms");
    layout.has_darks = false;
    EXPECT_THAT(refusal_of(results), HasSubstr("no dark points"));
}

TEST_F(Sums, OfASpectrumTakeBothEnds) {
    measures("spec.counts", Dimension::counts, wavelengths({700e-9, 6 * 100e-9, 500e-9, 400e-9}));
    read("band: {sum: spec.counts, from: 0.5 um, to: 600 nm}\nred: {sum: spec.counts, from: 550 nm}");
    const Observation whole = point({{"spec.counts", array_of({1, 20, 300, NAN})}});
    EXPECT_EQ(whole.number("band"), 320);
    EXPECT_EQ(whole.number("red"), 21);
    const Observation clipped = point({{"spec.counts", array_of({1, 20, NAN, 4})}});
    EXPECT_FALSE(clipped.number("band"));
    EXPECT_EQ(fault_of(clipped), "no band: spec.counts lacks values there");
    EXPECT_THAT(refusal_of("band: {sum: spec.counts, from: 510 nm, to: 520 nm}"), HasSubstr("from 400 nm to 700 nm"));
    EXPECT_THAT(refusal_of("band: {sum: spec.counts, from: 900 nm}"), HasSubstr("no value between"));
}

}  // namespace
}  // namespace lightbench::daemon

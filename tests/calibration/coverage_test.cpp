// Each procedure's 95 % interval, on benches with flaws that the procedure does not model.
#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <functional>
#include <numbers>
#include <random>

#include "calibration/model.hpp"
#include "daemon/experiments/chip/chip_model.hpp"
#include "daemon/experiments/fibre/peaking.hpp"
#include "sim/twin/study/errors.hpp"
#include "tests/calibration/test_rig.hpp"

namespace lightbench::calibration {
namespace {

using std::numbers::pi;
using twin::Draws;

/// Gathers how far values are off, beside the errors that were stated for them.
class Coverage {
public:
    void add(double off, double error) {
        held_ += std::abs(off) <= 1.96 * error ? 1 : 0;
        errors_.push_back(error);
    }
    void add(const Record& record, const std::string& name, double truth) {
        add(record.values.at(name) - truth, record.values.at(name + "_error"));
    }

    /// Nine in ten must hold the truth, and not by being wide: the median error is at most `widest`.
    ::testing::AssertionResult holds_within(double widest) {
        std::ranges::sort(errors_);
        const double median = errors_.at(errors_.size() / 2);
        return ::testing::AssertionResult(10 * held_ >= 9 * errors_.size() && median <= widest)
               << held_ << " of " << errors_.size() << " intervals hold the truth, and the median error is " << median;
    }

private:
    std::size_t held_ = 0;
    std::vector<double> errors_;
};

/// Its frames are what `counts` gives for each pixel, with no optics before them.
class DrawnCamera : public TestRig {
public:
    DrawnCamera(int seed, Shape shape, Mosaic mosaic = Mosaic::mono) : TestRig(mosaic), random_(seed) {
        optics.sensor.shape = shape;
    }

    std::vector<Frame> measure(const Shot& shot) override {
        std::vector<Frame> frames;
        const Duration exposure = shot.exposure.value_or(10_ms);
        for (int frame = 0; frame < shot.frames; ++frame) {
            before_frame(shot);
            auto pixels = std::make_shared<RawImage>(optics.sensor.shape);
            for (int y = 0; y < pixels->rows(); ++y) {
                for (int x = 0; x < pixels->columns(); ++x) {
                    const double light = shot.scene.lines.empty() ? 0 : exposure / 10_ms * counts(y, x);
                    const double spread = std::sqrt(read_noise * read_noise + gain(light, x) * light);
                    (*pixels)(y, x) = std::clamp<long>(std::lround(dark(exposure) + light + spread * noise()), 0, 4095);
                }
            }
            frames.push_back({pixels, exposure});
        }
        return frames;
    }

    const Record& run(std::string_view name, const std::string& key = "") {
        calibrate({name});
        return require(records, {std::string(name), key});
    }
    double noise() { return normal_(random_); }

    std::function<void(const Shot&)> before_frame = [](const Shot&) {};
    std::function<double(int, int)> counts;  ///< In 10 ms.
    std::function<double(Duration)> dark = [](Duration) { return 200; };
    std::function<double(double, int)> gain = [](double, int) { return 0.4; };

private:
    std::mt19937 random_;
    std::normal_distribution<double> normal_;
};

/// With a wedge, an eccentric mount, a sensor that favours one polarization, and a source that drifts and flickers.
Coverage polarizer_coverage(Angle range, Angle furthest_zero) {
    Coverage coverage;
    for (int seed = 0; seed < 40; ++seed) {
        Draws draws(seed, 0);
        DrawnCamera rig(seed, {16, 16});
        rig.optics.polarizer = "polarizer.angle";
        rig.optics.polarizer_range = {0_deg, range};
        const double zero = draws.between(0, furthest_zero.si());
        const std::array phases{draws.between(-pi, pi), draws.between(-pi, pi), draws.between(-pi, pi)};
        const double drift = draws.between(-5e-4, 5e-4);
        double level = 0;
        double source = 3000;
        rig.before_frame = [&](const Shot& shot) {
            const double angle = shot.settings.empty() ? zero : shot.settings.begin()->second;
            const double wedge = 1 + 0.015 * std::cos(angle + phases[0]) + 0.004 * std::cos(2 * angle + phases[1]);
            const double eccentric = range > 180_deg ? (0.1_deg).si() * std::sin(angle + phases[2]) : 0;
            source *= 1 + drift;
            level =
                source * (1 + 5e-4 * rig.noise()) * wedge * (1e-3 + std::pow(std::cos(angle + eccentric - zero), 2));
        };
        rig.counts = [&](int, int) { return level; };
        rig.run("dark");
        const auto& found = rig.run("polarizer").values;
        coverage.add(std::remainder(found.at("zero") - zero, pi), found.at("zero_error"));
    }
    return coverage;
}

TEST(Coverage, PolarizerOverAFullTurn) {
    EXPECT_TRUE(polarizer_coverage(360_deg, 180_deg).holds_within((0.2_deg).si()));
}

TEST(Coverage, PolarizerOverAHalfTurn) {
    EXPECT_TRUE(polarizer_coverage(180_deg, 180_deg).holds_within((0.2_deg).si()));
}

TEST(Coverage, PolarizerThatCannotBeCrossed) {
    EXPECT_TRUE(polarizer_coverage(70_deg, 70_deg).holds_within((0.6_deg).si()));
}

TEST(Coverage, DarkWithAWanderingLevelAndABentCurrent) {
    Coverage level;
    Coverage current;
    for (int seed = 0; seed < 30; ++seed) {
        Draws draws(seed, 0);
        DrawnCamera rig(seed, {48, 48});
        const double bend = draws.between(-20, 20);
        double black = 0;
        rig.before_frame = [&](const Shot&) { black = 200 + 0.15 * rig.noise(); };
        rig.dark = [&](Duration time) { return black + time.si() * (40 + bend * time.si()); };
        const Record& dark = rig.run("dark");
        level.add(dark, "level", 200);
        const double exposure = draws.between(0.2, 0.4);
        current.add(dark, "current", 40 + bend * exposure);
    }
    EXPECT_TRUE(level.holds_within(0.2));
    EXPECT_TRUE(current.holds_within(4));
}

TEST(Coverage, GainThatChangesWithTheSignalAndAcrossTheSensor) {
    Coverage coverage;
    for (int seed = 0; seed < 20; ++seed) {
        Draws draws(seed, 0);
        DrawnCamera rig(seed, {64, 96});
        const double with_signal = draws.between(-0.08, 0.08);
        const double across = draws.between(-0.1, 0.1);
        rig.counts = [](int y, int x) { return (x < 48 ? 45 : 12) * (y + 1); };
        rig.gain = [&](double light, int x) {
            return 0.4 * (1 + with_signal * light / 3000 + across * (x / 48.0 - 1));
        };
        coverage.add(rig.run("gain"), "gain", 0.4);
    }
    EXPECT_TRUE(coverage.holds_within(0.025));
}

TEST(Coverage, ColourWithStrayLight) {
    constexpr Planes response{0.2, 1, 0.98, 0.1};
    Coverage coverage;
    for (int seed = 0; seed < 20; ++seed) {
        DrawnCamera rig(seed, {96, 96}, Mosaic::rggb);
        const double stray = Draws(seed, 0).between(0, 6);
        rig.counts = [&](int y, int x) {
            const double beam = 3000 * std::exp(-std::pow((x - 47) / 14.0, 2) - std::pow((y - 47) / 60.0, 2));
            return stray + beam * response[plane_at(Mosaic::rggb, y, x)];
        };
        rig.run("dark");
        coverage.add(rig.run("colour", "525 nm"), "B", response[3]);
    }
    EXPECT_TRUE(coverage.holds_within(0.01));
}

TEST(Coverage, ProjectorWithDistortion) {
    Coverage coverage;
    for (int seed = 0; seed < 10; ++seed) {
        DrawnCamera rig(seed, {96, 96});
        rig.optics.projector = {40, 40};
        const double barrel = Draws(seed, 0).between(-3e-5, 3e-5);
        std::array<double, 2> centre{};
        rig.before_frame = [&](const Shot& shot) {
            if (!shot.pattern) return;
            const auto mirrors = shot.pattern->values();
            const auto corner = std::ranges::find(mirrors, 1) - mirrors.begin();
            const double half = std::sqrt(std::ranges::count(mirrors, 1)) / 2;
            const std::ldiv_t place = std::ldiv(corner, 40);
            centre = {6 * (place.rem + half - 20), 6 * (place.quot + half - 20)};
            const double stretch = 1 + barrel * std::pow(std::hypot(centre[0], centre[1]), 2);
            for (double& part : centre) part = 48 + part * stretch;
        };
        rig.counts = [&](int y, int x) {
            return 3000 * std::exp(-std::pow(std::hypot(x - centre[0], y - centre[1]) / 6, 2));
        };
        rig.run("dark");
        coverage.add(rig.run("projector"), "scale", 6);
    }
    EXPECT_TRUE(coverage.holds_within(0.15));
}

/// Its only instrument gives what `reading` says.
class Meter : public TestRig {
public:
    double read(const Shot& shot, const std::string&) override { return reading(shot); }

    std::function<double(const Shot&)> reading;
};

TEST(Coverage, PowerOfASourceThatDriftsAndIsNoisierInTheBlue) {
    Coverage coverage;
    for (int seed = 0; seed < 40; ++seed) {
        Draws draws(seed, 0);
        Meter rig;
        rig.optics.meter = "meter.power";
        rig.wavelengths = {450_nm, 525_nm, 650_nm};
        const double drift = draws.between(-2e-4, 2e-4);
        double source = 1;
        rig.reading = [&](const Shot& shot) {
            const auto [line, amplitude] = shot.scene.lines.at(0);
            source *= 1 + drift;
            return source * amplitude.si() * (line / 450_nm) *
                   (1 + draws.between(-1, 1) * (line < 500_nm ? 0.01 : 0.001));
        };
        rig.calibrate({"power"});
        coverage.add(require(rig.records, {"power", ""}), "weakest", 1);
    }
    EXPECT_TRUE(coverage.holds_within(0.01));
}

TEST(Coverage, TuningThatIsBentBetweenAndBeyondTheLineFilters) {
    for (const auto& known : {std::vector{457.9_nm, 632.8_nm}, {514.5_nm, 532_nm, 594_nm}}) {
        Coverage coverage;
        for (int seed = 0; seed < 20; ++seed) {
            Meter rig;
            rig.optics.meter = "meter.power";
            rig.optics.bandwidth = 4_nm;
            rig.optics.line_filter_error = 0.02_nm;
            rig.wavelengths = {450_nm, 550_nm, 650_nm};
            for (const Length line : known) rig.optics.line_filters.push_back({line, false});
            const Length bend = Draws(seed, 0).between(-1, 1) * 1_nm;
            const auto passed = [&](Length asked) {
                return asked + 1_nm + bend * std::pow((asked - 550_nm) / 100_nm, 2);
            };
            rig.reading = [&](const Shot& shot) {
                return std::exp(
                    -std::pow((passed(shot.scene.lines[0].wavelength) - known[*shot.line_filter]) / 3_nm, 2));
            };
            rig.calibrate({"tuning"});
            for (const Length line : rig.wavelengths) {
                coverage.add((light_at(rig.optics, rig.records, line).wavelength - passed(line)).si(),
                             require(rig.records, {"tuning", ""}).values.at("tuning_error"));
            }
        }
        EXPECT_TRUE(coverage.holds_within(0.6e-9));
    }
}

TEST(Coverage, FibreWithALopsidedLobe) {
    Coverage coverage;
    for (int seed = 0; seed < 30; ++seed) {
        Draws draws(seed, 0);
        const std::array peak{draws.between(-5e-6, 5e-6), draws.between(-5e-6, 5e-6)};
        const double lopsided = draws.between(-0.3, 0.3);
        const auto read = [&](const Position& at) {
            const double x = (at[0].si() - peak[0]) / 4e-6;
            const double y = (at[1].si() - peak[1]) / 4e-6;
            return std::exp(-x * x * (1 + lopsided * std::tanh(x)) - y * y) * draws.between(0.995, 1.005);
        };
        const Record record = peak_fibre({{{{"x", 0_um, -20_um, 20_um}, {"y", 0_um, -20_um, 20_um}}}, 4_um}, read);
        coverage.add(record, "x", peak[0]);
        coverage.add(record, "y", peak[1]);
    }
    EXPECT_TRUE(coverage.holds_within(0.15e-6));
}

/// Three couplers in a row, on a camera with pixels of 1 um. At the stage's zero they lie under the three spots.
class UnevenCouplers : public ChipRig {
public:
    explicit UnevenCouplers(Draws draws)
        : darkness_{draws.between(0.6, 0.8), draws.between(0.6, 0.8), draws.between(0.6, 0.8)} {}

    Power read(const ChipShot&) override { return {}; }
    Frame look(const ChipShot& shot, std::optional<Duration>) override {
        const auto square = [](double x, double y) {
            return std::clamp(3.5 - std::abs(x), 0.0, 1.0) * std::clamp(3.5 - std::abs(y), 0.0, 1.0);
        };
        auto pixels = std::make_shared<RawImage>(Shape{80, 100});
        for (int y = 0; y < 80; ++y) {
            for (int x = 0; x < 100; ++x) {
                double light = shot.pattern ? 0 : 1;
                double surface = 1;
                for (int index = 0; index < 3; ++index) {
                    const double along = x - 38 - 12 * index;
                    if (shot.pattern) light += (*shot.pattern)(0, index) * square(along, y - 40);
                    surface -= darkness_[index] * square(along - shot.stage[0] / 1_um, y - 40 - shot.stage[1] / 1_um);
                }
                (*pixels)(y, x) = std::lround(100 + 3000 * light * surface);
            }
        }
        return {pixels, 1_ms};
    }

private:
    std::array<double, 3> darkness_;
};

TEST(Coverage, CouplersThatScatterUnevenly) {
    Coverage coverage;
    for (int seed = 0; seed < 20; ++seed) {
        UnevenCouplers rig(Draws(seed, 0));
        const Chip chip;
        const auto [stage, error] =
            CouplerAligner(chip, rig).align({.pattern = Image({1, 3}, 1), .stage = {2_um, -3_um}});
        coverage.add(stage[0].si(), error.si());
    }
    EXPECT_TRUE(coverage.holds_within(0.6e-6));
}

TEST(Coverage, StagesWithUnevenLeadScrews) {
    Coverage scale;
    Coverage skew;
    for (int seed = 0; seed < 5; ++seed) {
        Draws draws(seed, 0);
        TestRig rig(Mosaic::mono);
        rig.optics.stages = {"x", "y", "", ""};
        const std::array phases{draws.between(-pi, pi), draws.between(-pi, pi), draws.between(-pi, pi)};
        rig.place = [&](const Scene&, const Trim& trim, twin::Design& design) {
            const auto ripple = [&](Stage stage, int which) {
                return 0.1_um * std::sin(trim[stage] / 2.3_um + phases[which]);
            };
            design.input.offset = {trim[slide_x] + ripple(slide_x, 0),
                                   trim[slide_y] + ripple(slide_y, 1) + ripple(slide_x, 2)};
        };
        rig.calibrate({"dark", "stage"});
        scale.add(require(rig.records, {"stage", ""}), "scale", 1);
        skew.add(require(rig.records, {"stage", ""}), "skew", 0);
    }
    EXPECT_TRUE(scale.holds_within(0.04));
    EXPECT_TRUE(skew.holds_within(0.05));
}

/// Its second layer stands on two stages.
class LayerOnStages : public TestRig {
public:
    LayerOnStages() : TestRig(Mosaic::mono) {
        optics.tasks = {{"", optics.design, {{"x", 0}, {"y", 0}}}};
        optics.layer_stages = {{"", "", ""}, {"x", "y", ""}};
        optics.layer_reach = 2_um;
    }

    std::vector<Frame> measure(const Shot& shot) override {
        if (shot.settings.contains("x"))
            true_design.layer(1).offset = {Length::from_si(shot.settings.at("x")),
                                           Length::from_si(shot.settings.at("y"))};
        return TestRig::measure(shot);
    }
};

TEST(Coverage, LayersThatAreNotAsDrawn) {
    Coverage coverage;
    for (int seed = 0; seed < 5; ++seed) {
        Draws draws(seed, 0);
        LayerOnStages rig;
        rig.true_design.gap(1).length += 8_um * draws.between(-1, 1);
        rig.true_design.layer(0).step = 110_nm * draws.between(0.95, 1.05);
        rig.calibrate({"dark", "layers"});
        for (const char* stage : {"x", "y"}) coverage.add(require(rig.records, {"layers", ""}), stage, 0);
    }
    EXPECT_TRUE(coverage.holds_within(0.3e-6));
}

}  // namespace
}  // namespace lightbench::calibration

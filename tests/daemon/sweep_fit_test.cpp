#include <algorithm>
#include <cmath>
#include <complex>
#include <functional>
#include <numeric>
#include <random>

#include "tests/daemon/results_fixture.hpp"

namespace lightbench::daemon {
namespace {

using ::testing::HasSubstr;
using Curve = std::function<double(double)>;
using Truth = std::map<std::string, double>;

constexpr double degree = std::numbers::pi / 180;

Curve malus(double angle, double high, double low) {
    return [=](double x) { return low + (high - low) * std::pow(std::cos(x - angle), 2); };
}

Curve gaussian(double position, double fwhm, double height, double baseline) {
    return [=](double x) {
        return baseline + height * std::exp(-0.5 * std::pow((x - position) / (fwhm / 2.354820045), 2));
    };
}

Curve lorentzian(double position, double fwhm, double height, double baseline) {
    return [=](double x) { return baseline + height * fwhm * fwhm / (fwhm * fwhm + 4 * std::pow(x - position, 2)); };
}

class SweepFits : public ResultsTest {
protected:
    SweepFits() {
        measures("meter.power", Dimension::power);
        sets("turn.angle", Dimension::angle);
        sets("z.position", Dimension::length);
    }

    void sweeps(const std::string& name, std::int64_t size, double to, const std::string& result) {
        swept_ = name;
        to_ = to;
        layout.axes = {{{name}, size}};
        read("fit: " + result);
    }

    /// Its last point.
    Observation pass(const Curve& curve) {
        const std::int64_t size = layout.axes[0].size;
        for (std::int64_t step = 0;; ++step) {
            const double x = to_ * static_cast<double>(step) / static_cast<double>(size - 1);
            Observation taken = point({{"step", static_cast<double>(step)}, {swept_, x}, {"meter.power", curve(x)}});
            if (step + 1 == size) return taken;
        }
    }

    void expect_exact(const Curve& curve, const Truth& truth) {
        const Observation last = pass(curve);
        for (const auto& [figure, value] : truth)
            EXPECT_NEAR(last.number("fit." + figure).value_or(NAN), value, 1e-6 * std::abs(value) + 1e-12)
                << figure << fault_of(last);
    }

    /// 1.96 errors have to hold the truth about 95 times in 100, and a fifth of that far less often.
    void expect_coverage(const Curve& curve, const Curve& noise_at_level, const Truth& truth) {
        constexpr int trials = 200;
        std::map<std::string, int> covered;
        std::map<std::string, int> close;
        for (int trial = 0; trial < trials; ++trial) {
            const Observation last = pass([&](double x) { return curve(x) + noise_at_level(curve(x)) * normal(); });
            for (const auto& [figure, value] : truth) {
                const auto found = last.number("fit." + figure);
                const double miss =
                    found ? std::abs(*found - value) / last.number("fit." + figure + "_error").value() : INFINITY;
                covered[figure] += miss < 1.96 ? 1 : 0;
                close[figure] += miss < 0.4 ? 1 : 0;
            }
        }
        for (const auto& [figure, value] : truth) {
            EXPECT_GE(covered[figure], 0.85 * trials) << figure;
            EXPECT_LT(close[figure], 0.65 * trials) << figure;
        }
    }

    double normal() { return normal_(random); }

    std::mt19937 random{7};

private:
    std::normal_distribution<double> normal_;
    std::string swept_;
    double to_ = 0;
};

TEST_F(SweepFits, MalusGivesTheAngleAndTheExtremesWithHonestErrors) {
    sweeps("turn.angle", 25, 360 * degree, "{malus: meter.power}");
    const Truth truth{
        {"angle", 150 * degree}, {"max", 2e-3}, {"min", 2e-5}, {"extinction", 100}, {"visibility", 99.0 / 101}};
    const Curve curve = malus(150 * degree, 2e-3, 2e-5);
    expect_exact(curve, truth);
    expect_coverage(curve, [](double) { return 3e-6; }, truth);
    expect_coverage(curve, [](double level) { return 0.02 * level; }, truth);
    expect_coverage(curve, [](double level) { return std::sqrt(level * 1e-7); }, truth);
    expect_exact(malus(-0.1 * degree, 1, 0.5), {{"angle", -0.1 * degree}});
}

TEST_F(SweepFits, MalusLeavesOutWhatTheDataCannotSupport) {
    sweeps("turn.angle", 25, 360 * degree, "{malus: meter.power}");
    for (const Curve& curve :
         std::vector<Curve>{[](double) { return 0.3; }, [&](double) { return 1 + 0.01 * normal(); },
                            [](double x) { return std::pow(std::cos(2 * x), 2); }}) {
        const Observation last = pass(curve);
        EXPECT_FALSE(last.number("fit.angle"));
        EXPECT_THAT(fault_of(last), HasSubstr("no fit: the readings do not follow"));
    }
    const Observation crossed = pass([&](double x) { return malus(1, 1, 0)(x) + 1e-3 * normal(); });
    EXPECT_TRUE(crossed.number("fit.angle") && !crossed.number("fit.extinction"));
    EXPECT_THAT(fault_of(crossed), HasSubstr("known only to be over"));
    sweeps("turn.angle", 5, 360 * degree, "{malus: meter.power}");
    EXPECT_THAT(fault_of(pass(malus(1, 1, 0.1))), HasSubstr("90 deg apart"));
}

/// By Jones's calculus, with fields that go as exp(-iwt): the slow axis gains phase.
Curve behind_plate(std::complex<double> x, std::complex<double> y, double unpolarized, double retardance, double zero) {
    return [=](double angle) {
        const double cosine = std::cos(angle - zero);
        const double sine = std::sin(angle - zero);
        const auto fast = x * cosine + y * sine;
        const auto slow = (y * cosine - x * sine) * std::polar(1.0, retardance);
        return std::norm(fast * cosine - slow * sine) + unpolarized / 2;
    };
}

TEST_F(SweepFits, StokesAgreesWithJonesCalculus) {
    const std::complex<double> x(0.8, 0);
    const std::complex<double> y = std::polar(0.5, -0.7);
    const Truth truth{{"s0", 0.89 + 0.2},
                      {"s1", 0.39},
                      {"s2", 2 * std::real(x * std::conj(y))},
                      {"s3", 2 * std::imag(x * std::conj(y))},
                      {"dop", 0.89 / 1.09}};
    sweeps("turn.angle", 19, 180 * degree, "{stokes: meter.power, retardance: 80 deg, zero: 12 deg}");
    expect_exact(behind_plate(x, y, 0.2, 80 * degree, 12 * degree), truth);
    sweeps("turn.angle", 25, 360 * degree, "{stokes: meter.power}");
    expect_coverage(behind_plate(x, y, 0.2, 90 * degree, 0), [](double level) { return 0.01 * level; }, truth);
    EXPECT_THAT(fault_of(pass(behind_plate(x, y, -0.3, 90 * degree, 0))), HasSubstr("degree of polarization would be"));
    sweeps("turn.angle", 9, 360 * degree, "{stokes: meter.power}");
    EXPECT_THAT(fault_of(pass(behind_plate(x, y, 0, 90 * degree, 0))), HasSubstr("cannot tell the parameters apart"));
}

TEST_F(SweepFits, APeakOrADipOfEitherShapeIsFound) {
    sweeps("z.position", 61, 3e-3, "{peak: meter.power}");
    for (const auto shape : {gaussian, lorentzian}) {
        const Truth truth{{"position", 1.23e-3}, {"fwhm", 4e-4}, {"height", 2e-6}, {"baseline", 1e-7}};
        expect_exact(shape(1.23e-3, 4e-4, 2e-6, 1e-7), truth);
        expect_coverage(shape(1.23e-3, 4e-4, 2e-6, 1e-7), [](double) { return 5e-8; }, truth);
        expect_coverage(shape(1.23e-3, 4e-4, 2e-6, 1e-7), [](double level) { return 0.02 * level; }, truth);
        expect_exact([&](double x) { return shape(2e-3, 3e-4, -0.6, 1)(x) + 50 * x; },
                     {{"position", 2e-3}, {"fwhm", 3e-4}, {"height", -0.6}, {"baseline", 1.1}});
        expect_exact(shape(1.4e-3, 2e-3, 1, 0), {{"position", 1.4e-3}, {"fwhm", 2e-3}});
    }
}

TEST_F(SweepFits, NoPeakIsMadeOfNoiseOrOfAFlank) {
    sweeps("z.position", 41, 1, "{peak: meter.power}");
    for (int trial = 0; trial < 100; ++trial)
        EXPECT_FALSE(pass([&](double) { return normal(); }).number("fit.position"));
    for (const Curve& curve :
         std::vector<Curve>{[](double) { return 1; }, [](double x) { return x; }, gaussian(0.95, 0.3, 1, 0),
                            gaussian(0.5, 0.01, 1, 0), [](double x) { return x > 0.5 ? 1 : 0; }}) {
        const Observation last = pass(curve);
        EXPECT_FALSE(last.number("fit.position"));
        EXPECT_THAT(fault_of(last), HasSubstr("no fit: "));
    }
}

TEST_F(SweepFits, EachPassIsFittedAtItsLastPointInAnyOrder) {
    layout.axes = {{{"turn.angle"}, 8}, {{"z.position"}, 3}};
    layout.has_darks = true;
    read("fit: {malus: meter.power}");
    point({{"meter.power", 7.0}}, PointKind::dark);
    std::vector<int> steps(24);
    std::iota(steps.begin(), steps.end(), 0);
    std::ranges::shuffle(steps, random);
    std::array<int, 3> seen{};
    for (const int step : steps) {
        const int turn = step / 3;
        const int z = step % 3;
        const double angle = turn * 20 * degree;
        point({{"step", 1.0 * step}, {"turn.angle", angle}, {"meter.power", 99.0}}, PointKind::reference);
        const Observation taken =
            point({{"step", 1.0 * step}, {"turn.angle", angle}, {"meter.power", 7 + malus(0.5 + z, 5, 1)(angle)}});
        ASSERT_EQ(taken.number("fit.angle").has_value(), ++seen.at(z) == 8);
        EXPECT_NEAR(taken.number("fit.angle").value_or(0.5 + z), 0.5 + z, 1e-9);
        EXPECT_NEAR(taken.number("fit.extinction").value_or(5), 5, 1e-9);
    }
}

TEST_F(SweepFits, WithNoGridTheFitRuns) {
    read("fit: {malus: meter.power}");
    for (int count = 1; count <= 6; ++count) {
        const Observation taken = point({{"turn.angle", 0.4 * count}, {"meter.power", malus(1, 5, 1)(0.4 * count)}});
        EXPECT_NEAR(taken.number("fit.max").value_or(0), count < 4 ? 0 : 5, 1e-9);
    }
}

TEST_F(SweepFits, SpectraAreFittedAlongTheirAxisOrAtEachPlaceOnIt) {
    std::vector<double> axis;
    for (int nm = 700; nm > 500; --nm) axis.push_back(nm * 1e-9);
    measures("spec.counts", Dimension::counts, wavelengths(axis));
    layout.axes = {{{"turn.angle"}, 6}};
    read("line: {peak: spec.counts}\nweak: {peak: spec.counts, between: [630 nm, 700 nm]}\npol: {malus: spec.counts}");
    for (int step = 0; step < 6; ++step) {
        std::vector<double> counts(axis.size());
        std::ranges::transform(axis, counts.begin(), [&](double x) {
            return malus(1, 1, 0.25)(0.5 * step) *
                   (gaussian(560.3e-9, 8e-9, 900, 10)(x) + gaussian(660e-9, 5e-9, 300, 0)(x));
        });
        const Observation taken =
            point({{"step", 1.0 * step}, {"turn.angle", 0.5 * step}, {"spec.counts", array_of(counts)}});
        EXPECT_NEAR(taken.number("line.position").value_or(0), 560.3e-9, 1e-14);
        EXPECT_NEAR(taken.number("weak.fwhm").value_or(0), 5e-9, 1e-14);
        ASSERT_EQ(taken.array("pol.extinction") != nullptr, step == 5);
        if (step == 5) EXPECT_THAT(*taken.array("pol.extinction"), ::testing::Each(::testing::DoubleNear(4, 1e-9)));
    }
}

TEST_F(SweepFits, MistakesAreRefusedBeforeAnyPoint) {
    layout.axes = {{{"turn.angle"}, 3}, {{"z.position"}, 9}};
    sets("held.angle", Dimension::angle);
    for (const auto& [spec, cause] : std::map<std::string, std::string>{
             {"{peak: meter.power}", "Name one of turn.angle, z.position"},
             {"{malus: meter.power, against: z.position}", "is a length, but an angle"},
             {"{malus: meter.power, against: held.angle}", "does not belong to one entry"},
             {"{malus: meter.power}", "needs 4 values of turn.angle"},
             {"{malus: metre.power}", "meter.power"},
             {"{stokes: meter.power, retardance: 180 deg}", "half-wave"}}) {
        EXPECT_THAT(refusal_of("fit: " + spec), ::testing::AllOf(HasSubstr("plan.yaml:1: "), HasSubstr(cause)));
    }
}

TEST_F(SweepFits, AFormulaIsFittedOnlyOnceItsDarksAreOff) {
    layout.has_darks = true;
    layout.axes = {{{"turn.angle"}, 10}};
    EXPECT_THAT(refusal_of("twice: 2 * meter.power\nmore: 2 * twice\nfit: {malus: more}"),
                HasSubstr("more is a formula of meter.power, so its dark cannot be subtracted"));
    sweeps("turn.angle", 10, 170 * degree, "{malus: meter.power}");
    read("net: {less_dark: meter.power}\ntwice: 2 * net\nfit: {malus: twice}");
    point({{"meter.power", 0.01}}, PointKind::dark);
    expect_exact(malus(0.3, 1.01, 0.0101), {{"extinction", 10'000}});
}

TEST_F(SweepFits, ACamerasLevelLessItsDarkIsStillCounts) {
    layout.has_darks = true;
    layout.cameras["camera"] = {};
    measures("camera.mean", Dimension::number);
    read("net: {less_dark: camera.mean}");
    EXPECT_EQ(extended.find("net")->dimension, Dimension::counts);
}

TEST_F(SweepFits, AFormulaOfAFitLeavesTheOtherPointsSound) {
    sweeps("turn.angle", 10, 170 * degree, "{malus: meter.power}");
    read("fit: {malus: meter.power}\nhalf: fit.max / 2\nquarter: half / 2");
    EXPECT_NEAR(pass(malus(0.3, 1, 0.1)).number("quarter").value_or(NAN), 0.25, 1e-9);
    EXPECT_EQ(fault_of(point({{"step", 0.0}, {"turn.angle", 0.0}, {"meter.power", 1.0}})), "");
}

}  // namespace
}  // namespace lightbench::daemon

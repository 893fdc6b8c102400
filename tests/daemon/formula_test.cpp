#include <cmath>

#include "tests/daemon/results_fixture.hpp"

namespace lightbench::daemon {
namespace {

using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsNan;

class Formulas : public ResultsTest {
protected:
    Formulas() {
        measures("meter.power", Dimension::power);
        measures("pick-off.power", Dimension::power);
        measures("lock-in.x", Dimension::voltage);
        measures("oven.temperature", Dimension::temperature);
        measures("leak", Dimension::number);
        measures("T", Dimension::number);
        sets("plate.angle", Dimension::angle);
        measures("spec.counts", Dimension::counts, wavelengths({500e-9, 600e-9, 700e-9}));
        measures("other.counts", Dimension::counts, wavelengths({500e-9, 600e-9, 800e-9}));
    }

    Values usual{{"meter.power", 3e-3},
                 {"pick-off.power", 2e-3},
                 {"lock-in.x", -0.5},
                 {"oven.temperature", 300.0},
                 {"leak@525nm", 0.25},
                 {"leak@out-2", 0.75},
                 {"T", 4.0},
                 {"plate.angle", std::numbers::pi / 6},
                 {"spec.counts", array_of({10, 40, 20})}};
};

TEST_F(Formulas, GiveValuesWithTheirUnits) {
    const std::vector<std::tuple<std::string, double, std::string>> cases{
        {"meter.power / pick-off.power", 1.5, ""},
        {"meter.power-pick-off.power", 1e-3, "W"},
        {"lock-in.x / meter.power", -500.0 / 3, "V/W"},
        {"lock-in.x**2 / 50 ohm + 1mW", 6e-3, "W"},
        {"2 mW/T", 0.5e-3, "W"},
        {"meter.power / 2 mW/cm2", 1.5e-4, "m2"},
        {"abs(lock-in.x) / sqrt(25 Hz)", 0.1, "V/Hz^0.5"},
        {"(4 m2)^(1/2)", 2, "m"},
        {"5 mm-2 mm", 3e-3, "m"},
        {"-2^2 + 2^3^2 + 2^-1 - -1", 509.5, ""},
        {"8 / 2 / 2 * -3", -6, ""},
        {"sin(plate.angle) + cos(60 deg) + log10(100) + log(exp(1))", 4, ""},
        {"atan2(1 V, -1 V)", 0.75 * std::numbers::pi, "rad"},
        {"dB(meter.power / 0.3 mW) + 3 dB", 13, "dB"},
        {"meter.power / -30 dBm", 3000, ""},
        {"oven.temperature - 25 °C", 1.85, "K"},
        {"oven.temperature > -5 degC && T != 3", 1, ""},
        {"if(lock-in.x > 0, 1 mW, max(meter.power, 0, 1 uW))", 3e-3, "W"},
        {"leak@525nm-leak@out-2", -0.5, ""},
        {"50 % * T", 2, "1"},
        {"sum(spec.counts * (spec.wavelength > 550 nm)) / mean(spec.counts)", 18.0 / 7, ""},
    };
    for (const auto& [formula, value, unit] : cases) {
        SCOPED_TRACE(formula);
        ASSERT_EQ(refusal_of("r: " + formula), "");
        EXPECT_NEAR(point(usual).number("r").value_or(NAN), value, 1e-12 * std::abs(value));
        EXPECT_EQ(si_unit(extended.find("r")->dimension), unit);
    }
}

TEST_F(Formulas, RefuseMistakesAtTheirLine) {
    const std::vector<std::pair<std::string, std::string>> cases{
        {"lock-in.x + meter.power", "'+' cannot take a voltage with a power"},
        {"meter.power > 2", "a constant needs its unit"},
        {"log(3 mm)", "'log' takes a plain number, not a length"},
        {"sin(spec.wavelength)", "'sin' takes an angle, not a length"},
        {"meter.power^T", "only be raised to a constant"},
        {"meter.power^0.3", "has no unit"},
        {"oven.temperature + 2 °C", "Write it in K"},
        {"abs(oven.temperature - 20 °C) < 0.5 °C", "Write it in K"},
        {"meter.powr * 2", "'meter.power'"},
        {"later * 2", "computes no 'later'"},
        {"2 mWW", "the unit 'mWW' is unknown"},
        {"sine(T)", "no function 'sine'"},
        {"atan2(T)", "'atan2' has the wrong number"},
        {"max()", "incomplete"},
        {"mean(T)", "one point at a time"},
        {"(T + 1", "not closed"},
        {"T +", "incomplete"},
        {"T meter.power", "'meter.power' is out of place"},
        {"1,5 * T", "comma"},
        {"T = 3", "cannot hold '='"},
        {"spec.counts - other.counts", "another axis"},
        {"{formla: T}", "no kind of result"},
    };
    for (const auto& [formula, cause] : cases) {
        EXPECT_THAT(refusal_of("first: 1\nr: " + formula + "\nlater: 2"),
                    AllOf(HasSubstr("plan.yaml:2: "), HasSubstr(cause)))
            << formula;
    }
}

TEST_F(Formulas, RefuseNamesThatAreTaken) {
    for (const std::string name : {"T", "time", "fault"})
        EXPECT_THAT(refusal_of(name + ": 1"), HasSubstr("already stands for")) << name;
    for (const std::string name : {"a.b", "2nd", "a b", "a@b"})
        EXPECT_THAT(refusal_of(name + ": 1"), HasSubstr("cannot name a result")) << name;
}

TEST_F(Formulas, UseEarlierResultsAndWorkOnArrays) {
    read("top: max(spec.counts)\nshape: spec.counts / top");
    EXPECT_THAT(*point(usual).array("shape"), ElementsAre(0.25, 1, 0.5));
    EXPECT_EQ(extended.find("shape")->axis, layout.find("spec.counts")->axis);
    EXPECT_THAT(analyses[1]->inputs(), ElementsAre("spec.counts", "top"));
}

TEST_F(Formulas, LeaveOutWhatHasNoValueAndSayWhy) {
    read(
        "ratio: meter.power / pick-off.power\nbright: spec.counts > 15 counts\ntotal: sum(spec.counts)\n"
        "red: sum(if(spec.wavelength > 550 nm, spec.counts, 0))");
    usual["pick-off.power"] = 0.0;
    usual["spec.counts"] = array_of({NAN, 40, 5});
    const Observation faulty = point(usual);
    EXPECT_FALSE(faulty.number("ratio") || faulty.number("total"));
    EXPECT_THAT(*faulty.array("bright"), ElementsAre(IsNan(), 1, 0));
    EXPECT_EQ(faulty.number("red"), 45);
    EXPECT_THAT(fault_of(faulty), AllOf(HasSubstr("no ratio: the formula divides by zero"),
                                        HasSubstr("bright lacks 1 of its 3"), HasSubstr("no total")));
    EXPECT_EQ(fault_of(point(usual, PointKind::dark)), "");
    usual.erase("meter.power");
    EXPECT_THAT(fault_of(point(usual)), HasSubstr("no ratio: meter.power is absent"));
}

}  // namespace
}  // namespace lightbench::daemon

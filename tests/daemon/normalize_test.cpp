#include <cmath>
#include <random>

#include "tests/daemon/results_fixture.hpp"

namespace lightbench::daemon {
namespace {

using ::testing::DoubleEq;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::Optional;
using enum PointKind;

class Normalizing : public ResultsTest {
protected:
    Normalizing() {
        measures("meter.power", Dimension::power);
        measures("meter.power_error", Dimension::power);
        sets("aotf.wavelength", Dimension::length);
        sets("x.position", Dimension::length);
        sets("sample", Dimension::number);
        sets("spec.exposure", Dimension::time);
        measures("spec.counts", Dimension::counts, wavelengths({5e-7, 6e-7}));
        layout.has_darks = layout.has_references = true;
        layout.set_by_references = {"sample"};
    }

    Observation meter(PointKind kind, double power, double wavelength = 5e-7, double x = 0) {
        return point({{"meter.power", power},
                      {"aotf.wavelength", wavelength},
                      {"x.position", x},
                      {"sample", kind == reference ? "out" : "in"}},
                     kind);
    }

    Observation spectrum(PointKind kind, std::vector<double> counts, double exposure = 1) {
        return point({{"spec.counts", array_of(std::move(counts))}, {"spec.exposure", exposure}}, kind);
    }
};

TEST_F(Normalizing, DividesByTheLatestReferenceLessTheLatestDark) {
    read("T: {normalize: meter.power}");
    meter(dark, 1);
    EXPECT_THAT(fault_of(meter(measure, 6)), HasSubstr("no T: no reference point came before it"));
    EXPECT_EQ(fault_of(meter(reference, 11)), "");
    EXPECT_THAT(meter(measure, 6, 5e-7, 1e-3).number("T"), Optional(DoubleEq(0.5)));
    meter(dark, 2);
    meter(reference, 22);
    EXPECT_THAT(meter(measure, 7).number("T"), Optional(DoubleEq(0.25)));
    point({{"aotf.wavelength", 5e-7}}, reference);
    EXPECT_THAT(fault_of(meter(measure, 7)), HasSubstr("at its reference: meter.power is absent"));
}

TEST_F(Normalizing, UsesOnlyAReferenceThatWasLitAlike) {
    layout.has_darks = false;
    read("T: {normalize: meter.power}\nloose: {normalize: meter.power, ignore: aotf.wavelength}");
    meter(reference, 10, 5e-7);
    const Observation other_line = meter(measure, 5, 6e-7);
    EXPECT_FALSE(other_line.number("T"));
    EXPECT_EQ(other_line.number("loose"), 0.5);
    EXPECT_THAT(fault_of(other_line), HasSubstr("its reference was taken at another aotf.wavelength"));
    meter(reference, 20, 6e-7);
    EXPECT_EQ(meter(measure, 5, 6e-7).number("T"), 0.25);
    EXPECT_EQ(meter(measure, 5, 5e-7).number("T"), 0.5);
}

TEST_F(Normalizing, ScalesCountsByTheExposureAndNeedsADarkForEach) {
    read("T: {normalize: spec.counts}");
    spectrum(dark, {100, 110});
    spectrum(reference, {1100, 2110});
    EXPECT_THAT(*spectrum(measure, {600, 610}).array("T"), ElementsAre(DoubleEq(0.5), DoubleEq(0.25)));
    EXPECT_THAT(fault_of(spectrum(measure, {1120, 1130}, 2)),
                HasSubstr("dark point was taken at another spec.exposure"));
    spectrum(dark, {120, 130}, 2);
    EXPECT_THAT(*spectrum(measure, {1120, 1130}, 2).array("T"), ElementsAre(DoubleEq(0.5), DoubleEq(0.25)));
}

TEST_F(Normalizing, LeavesOutWhatHasOnlyNoiseForAReference) {
    measures("wide.counts", Dimension::counts, wavelengths(std::vector<double>(400)));
    read("T: {normalize: wide.counts}");
    std::mt19937 random(3);
    const auto lit_by = [&](double counts, PointKind kind) {
        std::vector<double> values(400);
        for (std::size_t pixel = 0; pixel < values.size(); ++pixel)
            values[pixel] = 1000 + 30 * std::sin(pixel * 2.0) + std::normal_distribution(0.0, 4.0)(random) +
                            (pixel < 300 ? counts : 0);
        return point({{"wide.counts", array_of(values)}}, kind);
    };
    lit_by(0, dark);
    lit_by(500, reference);
    const Observation measured = lit_by(250, measure);
    for (std::size_t pixel = 0; pixel < 400; ++pixel) {
        const double value = measured.array("T")->at(pixel);
        EXPECT_TRUE(pixel < 300 ? std::abs(value - 0.5) < 0.05 : std::isnan(value)) << pixel;
    }
    EXPECT_THAT(fault_of(measured), HasSubstr("T lacks 100 of its 400"));

    read("share: {normalize: meter.power}");
    const auto averaged = [&](double power, PointKind kind) {
        return point({{"meter.power", power}, {"meter.power_error", 0.1}}, kind);
    };
    averaged(10, dark);
    averaged(10.5, reference);
    EXPECT_THAT(fault_of(averaged(10.2, measure)), HasSubstr("cannot be told from the dark"));
    averaged(12, reference);
    EXPECT_EQ(averaged(11, measure).number("share"), 0.5);
}

TEST_F(Normalizing, KeepsItsReferenceWhileAStageOfSeveralAxesScans) {
    sets("stage.y", Dimension::length);
    layout.has_darks = false;
    read("T: {normalize: meter.power}");
    point({{"meter.power", 10.0}, {"stage.y", 0.0}}, reference);
    EXPECT_EQ(point({{"meter.power", 5.0}, {"stage.y", 1e-3}}).number("T"), 0.5);
}

TEST_F(Normalizing, SeesClippingThroughAFormula) {
    measures("left", Dimension::counts);
    measures("left.clipped", Dimension::fraction);
    layout.has_darks = false;
    read("twice: 2 * left\nmore: twice + left\nT: {normalize: more}");
    point({{"left", 10.0}, {"left.clipped", 0.0}}, reference);
    EXPECT_EQ(point({{"left", 5.0}, {"left.clipped", 0.0}}).number("T"), 0.5);
    point({{"left", 10.0}, {"left.clipped", 0.2}}, reference);
    const Observation after = point({{"left", 5.0}, {"left.clipped", 0.0}});
    EXPECT_FALSE(after.number("T"));
    EXPECT_THAT(fault_of(after), HasSubstr("at its reference: more is absent or clipped"));
}

TEST_F(Normalizing, ReadingsAndBandsLoseTheirDark) {
    read("net: {less_dark: spec.counts}\nred: {sum: spec.counts, from: 550 nm}\nall: {sum: net}");
    spectrum(dark, {100, 110});
    const Observation lit = spectrum(measure, {600, 310});
    EXPECT_THAT(*lit.array("net"), ElementsAre(500, 200));
    EXPECT_EQ(lit.number("red"), 200);
    EXPECT_EQ(lit.number("all"), 700);
    const Observation longer = spectrum(measure, {600, 310}, 2);
    EXPECT_FALSE(longer.number("red"));
    EXPECT_THAT(fault_of(longer), HasSubstr("no red: its dark point was taken at another spec.exposure"));

    read("light: {less_dark: meter.power}");
    meter(dark, 1);
    EXPECT_EQ(meter(measure, 6).number("light"), 5);
    EXPECT_THAT(refusal_of("net: {less_dark: x.position}"), HasSubstr("no dark to subtract"));
    layout.has_darks = false;
    EXPECT_THAT(refusal_of("net: {less_dark: meter.power}"), HasSubstr("needs dark points"));
}

TEST_F(Normalizing, ScalesABandByItsSpectrometersExposure) {
    layout.has_darks = false;
    read("all: {sum: spec.counts}\nT: {normalize: all}");
    spectrum(reference, {100, 100}, 2);
    EXPECT_EQ(spectrum(measure, {25, 25}).number("T"), 0.5);
}

TEST_F(Normalizing, DoesNotScaleAFrameOfWattsByItsExposure) {
    layout.cameras["thermal"] = {.floats = Dimension::power};
    measures("thermal.mean", Dimension::power);
    sets("thermal.exposure", Dimension::time);
    layout.has_darks = false;
    read("T: {normalize: thermal.mean}");
    point({{"thermal.mean", 2.0}, {"thermal.exposure", 1.0}}, reference);
    EXPECT_EQ(point({{"thermal.mean", 1.0}, {"thermal.exposure", 1.0}}).number("T"), 0.5);
    EXPECT_THAT(fault_of(point({{"thermal.mean", 1.0}, {"thermal.exposure", 10.0}})),
                HasSubstr("its reference was taken at another thermal.exposure"));
}

TEST_F(Normalizing, RefusesAReferenceThatNoDarkPointWouldSuit) {
    layout.axes = {{{"x.position"}, 3}};
    layout.set_by_references = {"sample", "spec.exposure"};
    EXPECT_THAT(refusal_of("T: {normalize: spec.counts}"), HasSubstr("the reference has its own spec.exposure"));
    read("T: {normalize: meter.power}");
}

TEST_F(Normalizing, RefusesWhatCannotBeRight) {
    EXPECT_THAT(refusal_of("net: {less_dark: meter.power}\nT: {normalize: net}"), HasSubstr("Normalize each reading"));
    EXPECT_THAT(refusal_of("twice: 2 * meter.power\nT: {normalize: twice}"), HasSubstr("dark cannot be subtracted"));
    layout.has_references = false;
    EXPECT_THAT(refusal_of("T: {normalize: meter.power}"), HasSubstr("plan.yaml:1: T needs reference points"));
}

}  // namespace
}  // namespace lightbench::daemon

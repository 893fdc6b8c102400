#include "common/units.hpp"

#include <random>
#include <tuple>

#include "tests/support.hpp"

namespace lightbench {
namespace {

using ::testing::HasSubstr;
using testing::refusal;

TEST(Units, ReadsQuantitiesAsPeopleWriteThem) {
    EXPECT_EQ(parse<Length>("525 nm").si(), 525e-9);
    EXPECT_EQ(parse<Length>("525 NM").si(), 525e-9);
    EXPECT_EQ(parse<Length>("0.5mm").si(), 0.5e-3);
    EXPECT_EQ(parse<Length>("12 \u00B5m").si(), 12e-6);
    EXPECT_EQ(parse<Length>("\u221212\u00A0\u03BCm").si(), -12e-6);
    EXPECT_EQ(parse<Length>("+1e3 um").si(), 1e-3);
    EXPECT_EQ(parse<Fraction>("30 %").si(), 0.3);
    EXPECT_EQ(parse<Angle>("180°").si(), std::numbers::pi);
    EXPECT_EQ(parse<Duration>("2 min").si(), 120);
}

TEST(Units, RefusesWhatIsAmbiguous) {
    EXPECT_THAT(refusal([] { parse<Length>("525"); }), HasSubstr("has no unit"));
    EXPECT_THAT(refusal([] { parse<Length>("5 ms"); }), HasSubstr("is a time, but a length is needed"));
    EXPECT_THAT(refusal([] { parse<Length>("1,5 mm"); }), HasSubstr("comma"));
    EXPECT_THAT(refusal([] { parse<Power>("5 MW"); }), HasSubstr("unknown unit"));
    for (const char* text : {"nan nm", "inf nm", "--1 nm", "nm", "", "1e999 nm"}) {
        EXPECT_THAT(refusal([&] { parse<Length>(text); }), HasSubstr("is not a length")) << text;
    }
}

TEST(Units, FormatsInTheUsualUnit) {
    EXPECT_EQ(to_string(467.5_nm), "467.5 nm");
    EXPECT_EQ(to_string(1550_nm), "1550 nm");
    EXPECT_EQ(to_string(-5_um), "-5 um");
    EXPECT_EQ(to_string(15_deg), "15 deg");
    EXPECT_EQ(to_string(Length{}), "0 um");
}

TEST(Units, ConvertsScalesThatStartElsewhereOrAreLogarithmic) {
    EXPECT_EQ(parse<Temperature>("25 °C").si(), 298.15);
    EXPECT_DOUBLE_EQ(parse<Temperature>("-40 degF").si(), parse<Temperature>("-40degC").si());
    EXPECT_DOUBLE_EQ(parse<Power>("-30 dBm").si(), 1e-6);
    EXPECT_DOUBLE_EQ(Unit::named("dBm").from_si(0.1), 20);
    EXPECT_EQ(Unit::named("degC").from_si(273.15), 0);
    EXPECT_EQ(Unit::named("nm").to_si(525), 525e-9);
    EXPECT_EQ(parse_difference("0.5 °C", Dimension::temperature), 0.5);
    EXPECT_THAT(refusal([] { parse_difference("1 dBm", Dimension::power); }), HasSubstr("not a difference"));
    EXPECT_THAT(refusal([] { dimension_of("dBm/nm"); }), HasSubstr("unknown"));
    EXPECT_THAT(refusal([] { dimension_of("C"); }), HasSubstr("degC"));
}

TEST(Units, ReadsProductsAndQuotients) {
    const std::vector<std::tuple<std::string, double, std::string>> cases{
        {"2 mW/cm²", 20, "W/m2"},       {"3 uW/nm", 3e3, "W/m"},
        {"5 kV/W", 5e3, "V/W"},         {"0.8 A/W", 0.8, "A/W"},
        {"2 kΩ", 2e3, "ohm"},           {"4 V*mA", 4e-3, "W"},
        {"7 nV/√Hz", 7e-9, "V/Hz^0.5"}, {"7 V/sqrt(Hz)", 7, "V/Hz^0.5"},
        {"1000 cm-1", 1e5, "/m"},       {"2 1/ms", 2e3, "Hz"},
        {"10 pm/°C", 1e-11, "m/K"},     {"3 kcps", 3e3, "counts/s"},
        {"1 mbar", 100, "Pa"},          {"5 mJ/cm^2", 50, "J/m2"},
        {"2 W/(m2*K)", 2, "W/m2/K"},    {"3 dB/cm", 300, "dB/m"},
        {"1 kg*m/s2", 1, "N"},          {"5 mV/V", 5e-3, ""}};
    for (const auto& [text, si, unit] : cases) {
        const auto quantity = parse_quantity(text);
        ASSERT_TRUE(quantity) << text;
        EXPECT_DOUBLE_EQ(quantity->si, si) << text;
        EXPECT_EQ(si_unit(quantity->dimension), unit) << text;
    }
    for (const char* text : {"1 m/", "1 m^", "1 (m", "1 m^0.3", "1 m^999", "1 m s", "1 1", "2H", "1 1/2 mm"})
        EXPECT_FALSE(parse_quantity(text)) << text;
}

TEST(Units, CountsASecondAreNoFrequency) {
    EXPECT_EQ(format_si(2.5e6, Dimension::count_rate), "2500000 counts/s");
    EXPECT_THAT(refusal([] { parse_si("2 MHz", Dimension::count_rate); }),
                HasSubstr("is a frequency, but a count rate is needed"));
}

TEST(Units, EveryDimensionComesBackFromItsSiUnitAndItsFormat) {
    for (const char* released : {"", "1", "m", "s", "rad", "W", "Hz", "V", "A", "K", "B", "/m", "/m2"})
        EXPECT_EQ(si_unit(dimension_of(released)), released);
    std::mt19937 random(1);
    for (int trial = 0; trial < 2000; ++trial) {
        Dimension dimension;
        for (int factor = 0; factor <= trial % 5; ++factor)
            dimension.half_powers.at(random() % Dimension::bases) = static_cast<std::int16_t>(random() % 13 - 6);
        ASSERT_EQ(dimension_of(si_unit(dimension)), dimension) << si_unit(dimension);
        ASSERT_NEAR(parse_si(format_si(0.025, dimension), dimension), 0.025, 1e-9) << si_unit(dimension);
    }
}

}  // namespace
}  // namespace lightbench

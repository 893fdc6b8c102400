#include "common/units.hpp"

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

}  // namespace
}  // namespace lightbench

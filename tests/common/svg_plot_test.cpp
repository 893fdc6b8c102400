#include "common/svg_plot.hpp"

#include <cmath>

#include "tests/support.hpp"

namespace lightbench {
namespace {

using ::testing::HasSubstr;
using ::testing::Not;

TEST(Plot, KeepsTextAsText) {
    const std::string svg =
        to_svg({.title = "<b>", .x_label = "<b>", .y_label = "<b>", .series = {{"<b>", {{0, 1}}}}, .x_names = {"<b>"}});
    EXPECT_THAT(svg, Not(HasSubstr("<b>")));
    EXPECT_THAT(svg, HasSubstr("&#60;b&#62;"));
}

TEST(Plot, DrawsNothingUndefined) {
    for (const Series& series : {Series{}, Series{"one", {{5, 5}}}, Series{"gap", {{0, 1}, {1, NAN}, {2, 0}}}}) {
        for (const bool logarithmic : {false, true}) {
            const std::string svg = to_svg({.series = {series}, .logarithmic_y = logarithmic});
            EXPECT_THAT(svg, Not(::testing::ContainsRegex("nan|inf"))) << series.name;
        }
    }
}

TEST(Plot, ThinsALongSeriesAndKeepsItsSpike) {
    Series series{.marks = Series::Marks::line};
    for (int x = 0; x < 100'000; ++x) series.points.push_back({1.0 * x, x == 54'321 ? 1.0 : 0.0});
    const std::string svg = to_svg({.series = {series}});
    EXPECT_LT(without_numbers(svg).size(), 30'000);
    EXPECT_LT(numbers_of(svg).size(), 30'000);
    EXPECT_THAT(numbers_of(svg), HasSubstr("\n,54321,1,\n"));
    EXPECT_THAT(svg, HasSubstr(" 42.0L"));  // The height of y = 1.
}

}  // namespace
}  // namespace lightbench

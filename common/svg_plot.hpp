#pragma once

#include <cmath>
#include <optional>
#include <string>
#include <vector>

namespace lightbench {

struct Series {
    struct Point {
        double x = 0;
        double y = 0;         ///< One that is not finite leaves a gap.
        double spread = NAN;  ///< The standard deviation of the values whose mean is `y`.
    };
    enum class Marks { line_and_points, line, points };

    std::string name;  ///< For the legend, which leaves out a series with none.
    std::vector<Point> points;
    Marks marks = Marks::line_and_points;
    /// Chooses colour, marker and dashes; by default, the series' position. A measurement and its prediction share one.
    std::optional<int> style;
    bool predicted = false;  ///< Drawn thin and dotted, with hollow markers.
};

struct Plot {
    std::string title;
    std::string x_label;
    std::string y_label;
    std::vector<Series> series;
    std::vector<double> y_includes;    ///< Values that the y axis must reach, such as 0 and 1.
    std::vector<std::string> x_names;  ///< Labels for x = 0, 1, ..., where x is a category.
    bool logarithmic_y = false;
};

/// One <svg> element, which is also a file. Its size is bounded: a long series is thinned, keeping its extremes.
/// Its metadata holds the numbers that it shows.
std::string to_svg(const Plot& plot);
/// Those numbers, as CSV. Empty if it has none.
std::string numbers_of(std::string_view svg);
std::string without_numbers(std::string_view svg);

}  // namespace lightbench

#pragma once

#include "common/svg_plot.hpp"

namespace lightbench {

/// As many of a curve's points as a plot shows. Of a longer curve it keeps the lowest and the highest point of each
/// stretch, in their order, so that no narrow peak is lost.
std::vector<Series::Point> thinned(const std::vector<Series::Point>& points);

}  // namespace lightbench

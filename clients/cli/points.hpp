#pragma once

#include <string>
#include <string_view>

#include "lightbench/v1/store.pb.h"

// Reading the cells of a message, whose columns are empty where they have nothing.
namespace lightbench::cli {

v1::PointRange all_points_of(std::int64_t run);

/// An empty column if there is none.
const v1::Column& column_named(const v1::Points& points, std::string_view name, std::string_view role);
/// NaN where there is none.
double number_at(const v1::Column& column, int row);
const std::string& text_at(const v1::Column& column, int row);

/// Without the dark, reference and calibration points.
std::vector<int> ordinary_rows(const v1::Points& points);

}  // namespace lightbench::cli

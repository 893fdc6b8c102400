#pragma once

#include "common/array_file.hpp"
#include "common/yaml.hpp"

// An entry with a `grid` stands for many, as a slide's objects or a wafer's copies do.
namespace lightbench {

struct GridPoint {
    std::string name;                 ///< "digit-2-7" for the entry "digit".
    std::vector<std::int64_t> steps;  ///< Along each range of the grid, from 0.
};

/// The last range varies fastest. An entry with no `grid` has one point, under its own name.
std::vector<GridPoint> grid_points(const std::string& name, const yaml::Node& entry);

/// The images that `node` names: one for each of `count` points, each of this `shape`.
Stack<float> images_for_points(const yaml::Node& node, std::size_t count, Shape shape);

}  // namespace lightbench

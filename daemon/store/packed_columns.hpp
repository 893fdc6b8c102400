#pragma once

#include <span>

#include "daemon/store/reader.hpp"

// Reading for plots, where a million points must take a fraction of a second.
namespace lightbench::store {

struct PackedColumn {
    std::vector<double> numbers;  ///< NaN where there is none.
    std::vector<std::string> texts;
    std::vector<std::uint32_t> text_of_row;  ///< From 1, or 0. Empty if there are no texts.
};

struct PointSelection {
    std::int64_t first = 0;
    std::int64_t end = 0;
    std::int64_t stride = 1;
    bool only_ordinary = true;  ///< Leaves out the points that have a `kind`.
};

/// The points' numbers, and then each of `columns`. One that the run does not have is empty in every row.
/// A column of arrays has 1 where the point has one.
std::vector<PackedColumn> read_packed(Reader& reader, RunId run, std::span<const Column> columns,
                                      const PointSelection& points);

/// Some points' arrays, in which neighbours are averaged.
struct ArraySample {
    std::size_t bin = 1;
    std::vector<double> axis;
    std::vector<double> values;  ///< Each point's in turn, with NaN where it has none.
};

ArraySample sample_arrays(Reader& reader, RunId run, const Column& column, std::span<const std::int64_t> points,
                          std::size_t most_values);

}  // namespace lightbench::store

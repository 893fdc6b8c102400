#pragma once

#include <algorithm>

#include "daemon/report/run_data.hpp"
#include "daemon/report/tiles.hpp"

// What galleries of images share.
namespace lightbench::daemon::report {

/// Binned until it is no wider than `side`. An even factor keeps a colour mosaic from showing.
template <class T>
Image shrunk(const Array2<T>& image, int side, int multiple = 1) {
    const int factor = multiple * ((std::max(image.rows(), image.columns()) - 1) / (side * multiple) + 1);
    Image result({std::max(1, image.rows() / factor), std::max(1, image.columns() / factor)});
    const Shape used{std::min(image.rows(), result.rows() * factor),
                     std::min(image.columns(), result.columns() * factor)};
    const float weight = static_cast<float>(result.size()) / static_cast<float>(used.size());
    for (int y = 0; y < used.rows; ++y) {
        for (int x = 0; x < used.columns; ++x) result(y / factor, x / factor) += weight * image(y, x);
    }
    return result;
}

/// The values of what was swept at one point, apart from the variable `except`.
Html settings_of(const RunData& data, std::size_t row, std::string_view except = {});
/// Likewise in one line, after the point's number.
std::string heading_of(const RunData& data, std::size_t row, std::string_view except = {});
/// For a figure that leaves the page, and so has to say by itself where it comes from.
std::string figure_title(const RunData& data, std::string_view what);

}  // namespace lightbench::daemon::report

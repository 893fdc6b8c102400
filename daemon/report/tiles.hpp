#pragma once

#include <span>

#include "daemon/report/html.hpp"

// The images of a gallery, which are shown one by one and downloaded together.
namespace lightbench::daemon::report {

struct Tile {
    /// The values from `low` to `high` span the palette.
    Tile(std::string title, const Image& image, float low, float high, Palette palette);

    Html figure(const Html& caption) const;

    std::string name;
    Shape shape;
    std::string url;
    /// What is known of the image, such as its scores. Those that are not finite are left out.
    std::vector<std::pair<std::string, double>> numbers;
};

struct TileRow {
    std::string heading;
    std::vector<Tile> tiles;
};

/// Links to the rows as one SVG figure, and to their numbers as CSV.
Html sheet_links(std::string_view title, std::span<const TileRow> rows);

}  // namespace lightbench::daemon::report

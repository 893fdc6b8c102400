#include "daemon/report/tiles.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "common/csv_text.hpp"
#include "daemon/report/downloads.hpp"

namespace lightbench::daemon::report {

Tile::Tile(std::string title, const Image& image, float low, float high, Palette palette)
    : name(std::move(title)), shape(image.shape()), url(picture_url(image, low, high, palette)) {}

Html Tile::figure(const Html& caption) const { return tag("figure", picture(url, name) + tag("figcaption", caption)); }

Html sheet_links(std::string_view title, std::span<const TileRow> rows) {
    constexpr double side = 150;
    constexpr double margin = 10;
    constexpr double line = 15;
    std::string body = svg_text(margin, 18, title, "start");
    std::string numbers = "row,image,quantity,value\n";
    double width = 3 * side;
    double bottom = 24;
    for (const TileRow& row : rows) {
        body += svg_text(margin, bottom + line + 4, row.heading, "start");
        const double top = bottom + line + margin;
        double x = margin;
        for (const Tile& tile : row.tiles) {
            const double scale = side / std::max(tile.shape.rows, tile.shape.columns);
            double y = top + scale * tile.shape.rows + line;
            body += svg_image(x, top, scale * tile.shape.columns, scale * tile.shape.rows, tile.url) +
                    svg_text(x, y, tile.name, "start");
            for (const auto& [quantity, value] : tile.numbers) {
                if (!std::isfinite(value)) continue;
                y += line;
                body += svg_text(x, y, fmt::format("{} {:.4g}", quantity, value), "start");
                numbers += fmt::format("{},{},{},{:.9g}\n", csv_text(row.heading), csv_text(tile.name),
                                       csv_text(quantity), value);
            }
            x += side + margin;
            width = std::max(width, x);
            bottom = std::max(bottom, y + margin);
        }
    }
    const bool has_numbers = std::ranges::count(numbers, '\n') > 1;
    return download_links(title, svg_file(width, bottom, title, body), has_numbers ? numbers : "");
}

}  // namespace lightbench::daemon::report

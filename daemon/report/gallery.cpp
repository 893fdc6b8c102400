#include "daemon/report/gallery.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "daemon/report/plots.hpp"
#include "daemon/report/sections.hpp"

namespace lightbench::daemon::report {

Html settings_of(const RunData& data, std::size_t row, std::string_view except) {
    Html text;
    for (const Variable* swept : data.swept) {
        if (swept->column.name == except) continue;
        text += tag("div", tag("small", swept->column.name) + swept->text(swept->values[row]));
    }
    return text;
}

std::string heading_of(const RunData& data, std::size_t row, std::string_view except) {
    std::string text = fmt::format("Point {}", data.points[row]);
    for (const Variable* swept : data.swept) {
        if (swept->column.name != except) text += ", " + swept->column.name + " " + swept->text(swept->values[row]);
    }
    return text;
}

std::string figure_title(const RunData& data, std::string_view what) {
    return fmt::format("Run {}{}{}{}", data.run.id, what.empty() ? "" : ", ", what,
                       data.run.is_virtual ? " (simulated)" : "");
}

Html frame_gallery(store::Reader& reader, const RunData& data) {
    constexpr std::size_t most_frames = 6;
    Html figures;
    std::vector<TileRow> sheet;
    for (const store::CameraEntry& camera : reader.cameras(data.run.id)) {
        sheet.push_back({camera.name});
        for (const std::size_t row : spread(data.points.size(), most_frames)) {
            const std::vector<Frame> frames = reader.frames(data.run.id, data.points[row], camera.name);
            if (frames.empty()) continue;
            const Image image = frames.front().pixels.visit(
                [&](const auto& pixels) { return shrunk(pixels, 192, camera.format.mosaic == Mosaic::mono ? 1 : 2); });
            Statistics range;
            for (const float value : image.values()) range.add(value);
            const auto [low, high] = std::pair<float, float>(range.least, range.most);
            const Variable floats{{.dimension = camera.format.floats.value_or(Dimension::number)}};
            const std::string values = camera.format.floats ? floats.text(low) + " to " + floats.text(high)
                                                            : fmt::format("{:.0f} to {:.0f} counts", low, high);
            const std::string name = fmt::format("{}, point {}", camera.name, data.points[row]);
            const double exposure = frames.front().exposure / 1_ms;
            Tile& tile = sheet.back().tiles.emplace_back(name, image, low, high, Palette::brightness);
            tile.numbers = {{"least", low}, {"most", high}, {"exposure (ms)", exposure}};
            figures += tile.figure(name + tag("small", fmt::format("{} in {:.3g} ms", values, exposure)) +
                                   settings_of(data, row));
        }
    }
    return figures.empty() ? Html()
                           : tag("div class=frames", figures) + sheet_links(figure_title(data, "frames"), sheet) +
                                 tag("p class=note", "Raw frames, binned, each on a scale of its own.");
}

}  // namespace lightbench::daemon::report

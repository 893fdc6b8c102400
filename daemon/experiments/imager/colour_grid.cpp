// Every object at every wavelength, each in the colour of its light.
#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "common/csv_text.hpp"
#include "daemon/experiments/imager/comparing.hpp"
#include "daemon/experiments/imager/image_pair.hpp"
#include "daemon/experiments/imager/imager.hpp"
#include "daemon/report/downloads.hpp"
#include "daemon/report/gallery.hpp"
#include "daemon/report/plots.hpp"

namespace lightbench::daemon::report {
namespace {

constexpr std::size_t most_objects = 10;
constexpr std::size_t most_lines = 8;
constexpr double tile = 56;
constexpr double pitch = tile + 3;
constexpr double gap = 12;
constexpr double left = 70;
constexpr double top = 58;
constexpr Colour white{255, 255, 255};

/// The hue of a line in sRGB, at full brightness, or white for light that cannot be seen. The CIE 1931 observer is
/// in the fit of Wyman, Sloan and Shirley (JCGT 2(2), 2013).
Colour colour_of(Length line) {
    if (line < 380_nm || line > 780_nm) return white;
    // Beyond these the hue hardly changes, and the fit's tails would turn it.
    const double nm = std::clamp(line / 1_nm, 410.0, 650.0);
    const auto lobe = [&](double centre, double below, double above) {
        return std::exp(-0.5 * std::pow((nm - centre) / (nm < centre ? below : above), 2));
    };
    const double x =
        1.056 * lobe(599.8, 37.9, 31.0) + 0.362 * lobe(442.0, 16.0, 26.7) - 0.065 * lobe(501.1, 20.4, 26.2);
    const double y = 0.821 * lobe(568.8, 46.9, 40.5) + 0.286 * lobe(530.9, 16.3, 31.1);
    const double z = 1.217 * lobe(437.0, 11.8, 36.0) + 0.681 * lobe(459.0, 26.0, 13.8);
    std::array linear{3.2406 * x - 1.5372 * y - 0.4986 * z, -0.9689 * x + 1.8758 * y + 0.0415 * z,
                      0.0557 * x - 0.2040 * y + 1.0570 * z};
    const double strongest = std::ranges::max(linear);
    for (double& part : linear) part = std::max(0.0, part) / strongest;
    // Pure blue is too dark to make out against black, so it gets white until it is nearly as bright as red.
    const double luminance = 0.2126 * linear[0] + 0.7152 * linear[1] + 0.0722 * linear[2];
    const double whiteness = std::max(0.0, (0.18 - luminance) / (1 - luminance));
    Colour colour{};
    std::ranges::transform(linear, colour.begin(), [&](double part) {
        return std::lround(255 * std::pow(std::lerp(part, 1.0, whiteness), 1 / 2.2));
    });
    return colour;
}

/// The first scored point of each object, line and direction.
struct Grid {
    struct Cell {
        std::size_t row;
        std::string suffix;
    };
    std::vector<std::string> objects;
    std::vector<Length> lines;
    std::map<std::tuple<std::string, Length, std::string_view>, Cell> cells;
};

template <class T>
std::vector<T> thinned(const std::vector<T>& all, std::size_t most) {
    std::vector<T> kept;
    for (const std::size_t index : spread(all.size(), most)) kept.push_back(all[index]);
    return kept;
}

Grid grid_of(const RunData& data) {
    const Variable& scenes = *data.find(scene_column.name, scene_column.role);
    Grid grid;
    std::set<Length> lines;
    std::set<double> done;
    for (std::size_t row = 0; row < data.points.size(); ++row) {
        const std::string text = scenes.text(scenes.values[row]);
        if (!text.starts_with('{') || done.contains(scenes.values[row])) continue;
        const calibration::Scene scene = parse_scene(text).scene;
        const std::vector<std::string> suffixes = calibration::score_suffixes(scene);
        for (std::size_t line = 0; line < suffixes.size(); ++line) {
            if (std::isnan(data.value("pcc_capture_twin" + suffixes[line], row))) continue;
            done.insert(scenes.values[row]);
            if (std::ranges::count(grid.objects, scene.object) == 0) grid.objects.push_back(scene.object);
            lines.insert(scene.lines[line].wavelength);
            grid.cells.try_emplace({scene.object, scene.lines[line].wavelength, direction_of(data, row)},
                                   Grid::Cell{row, suffixes[line]});
        }
    }
    grid.objects = thinned(grid.objects, most_objects);
    grid.lines = thinned(std::vector(lines.begin(), lines.end()), most_lines);
    return grid;
}

/// The figure of one direction, while it is drawn.
struct Sheet {
    std::string_view direction;
    std::string body;
    std::string numbers =
        "object,wavelength (nm),point,pcc_capture_object,pcc_twin_object,efficiency_capture,efficiency_twin\n";
};

double tile_x(const Grid& grid, bool is_twin, std::size_t line) {
    return left + pitch + gap + static_cast<double>(line) * pitch +
           (is_twin ? static_cast<double>(grid.lines.size()) * pitch + gap : 0);
}

/// The directions share a scale, so that a blocked image looks blocked.
void draw_cell(store::Reader& reader, const RunData& data, const Grid& grid, std::size_t object, std::size_t line,
               std::vector<Sheet>& sheets) {
    const double y = top + static_cast<double>(object) * pitch;
    std::vector<std::tuple<Sheet*, Pair, std::string>> found;
    float peak = 0;
    for (Sheet& sheet : sheets) {
        const auto cell = grid.cells.find({grid.objects[object], grid.lines[line], sheet.direction});
        if (cell == grid.cells.end()) continue;
        Pair pair = pair_at(reader, data, cell->second.row, cell->second.suffix);
        peak = std::max(peak, pair.peak());
        if (!pair.twin.empty()) found.emplace_back(&sheet, std::move(pair), cell->second.suffix);
    }
    for (const auto& [sheet, pair, suffix] : found) {
        const std::string label = svg_text(left - 6, y + tile / 2 + 4, grid.objects[object], "end");
        if (sheet->body.find(label) == std::string::npos)
            sheet->body += label + svg_image(left, y, tile, tile, picture_url(pair.object, 1, white));
        for (const bool is_twin : {false, true}) {
            sheet->body +=
                svg_image(tile_x(grid, is_twin, line), y, tile, tile,
                          picture_url(is_twin ? pair.twin : pair.capture, peak, colour_of(grid.lines[line])));
        }
        sheet->numbers +=
            fmt::format("{},{:.9g},{}", csv_text(grid.objects[object]), grid.lines[line] / 1_nm, data.points[pair.row]);
        for (const char* score : {"pcc_capture_object", "pcc_twin_object", "efficiency_capture", "efficiency_twin"}) {
            const double value = data.value(score + suffix, pair.row);
            sheet->numbers += std::isnan(value) ? "," : fmt::format(",{:.9g}", value);
        }
        sheet->numbers += '\n';
    }
}

Html figure_of(const RunData& data, const Grid& grid, Sheet sheet) {
    const std::string title = figure_title(data, sheet.direction);
    sheet.body += svg_text(8, 16, title, "start") + svg_text(left + tile / 2, top - 6, "Object");
    for (const bool is_twin : {false, true}) {
        const double centre = (tile_x(grid, is_twin, 0) + tile_x(grid, is_twin, grid.lines.size() - 1) + tile) / 2;
        sheet.body += svg_text(centre, top - 22, is_twin ? "Twin (nm)" : "Capture (nm)");
        for (std::size_t line = 0; line < grid.lines.size(); ++line)
            sheet.body += svg_text(tile_x(grid, is_twin, line) + tile / 2, top - 6,
                                   fmt::format("{:.5g}", grid.lines[line] / 1_nm));
    }
    const std::string svg = svg_file(tile_x(grid, true, grid.lines.size()) + gap,
                                     top + static_cast<double>(grid.objects.size()) * pitch + 6, title, sheet.body);
    return tag("figure class=grid", Html::trusted(svg) + download_links(title, svg, sheet.numbers));
}

}  // namespace

Html colour_grid(store::Reader& reader, const RunData& data) {
    const Grid grid = grid_of(data);
    if (grid.objects.size() * grid.lines.size() < 2) return {};
    std::vector<Sheet> sheets;
    for (const std::string_view direction : directions_in(data)) sheets.push_back({direction});
    for (std::size_t object = 0; object < grid.objects.size(); ++object) {
        for (std::size_t line = 0; line < grid.lines.size(); ++line)
            draw_cell(reader, data, grid, object, line, sheets);
    }
    Html figures;
    for (Sheet& sheet : sheets) {
        if (!sheet.body.empty()) figures += figure_of(data, grid, std::move(sheet));
    }
    if (figures.empty()) return {};
    return tag("h3", "Objects by wavelength") + tag("div class=beside", figures) +
           tag("p class=note",
               "Each image has the hue of its light, or is grey where that cannot be seen. The images of "
               "one object and wavelength share a scale. Each is of the first point that has it, for up to "
               "ten objects and eight wavelengths.");
}

}  // namespace lightbench::daemon::report

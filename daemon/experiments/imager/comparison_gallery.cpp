#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "daemon/experiments/imager/image_pair.hpp"
#include "daemon/experiments/imager/imager.hpp"
#include "daemon/report/gallery.hpp"
#include "daemon/report/plots.hpp"

namespace lightbench::daemon::report {
namespace {

constexpr std::size_t most_rows = 40;
constexpr std::size_t rows_shown = 3;
constexpr float difference_range = 0.2F;

/// Also adds its images to `tiles`.
Html figures_of(const RunData& data, const Pair& pair, const std::string& line, float white, std::vector<Tile>& tiles) {
    if (pair.twin.empty()) return tag("span class=note", "No scores");
    const auto score = [&](const std::string& name, const char* label, double scale, int digits, const char* unit) {
        const double value = data.value(name + line, pair.row);
        return std::isfinite(value) ? tag("small", fmt::format("{}{:.{}f}{}", label, scale * value, digits, unit))
                                    : Html();
    };
    // A blocked image would be black, so it is brightened by a factor that the caption gives.
    int boost = 1;
    for (const int factor : {3, 5, 10, 20, 50, 100, 1000})
        boost = pair.peak() * static_cast<float>(factor) <= white ? factor : boost;
    const Html boosted = boost > 1 ? tag("b", fmt::format(" \u00D7{}", boost)) : Html();
    const std::string_view direction = direction_of(data, pair.row);
    const std::string way = direction.empty() ? "" : fmt::format(", {}", direction);
    const auto panel = [&](const Image& image, const std::string& name) {
        Tile& tile = tiles.emplace_back(name + way, image, 0, white / static_cast<float>(boost), Palette::brightness);
        tile.numbers = {{"PCC with object", data.value("pcc_" + name + "_object" + line, pair.row)},
                        {"efficiency (%)", 100 * data.value("efficiency_" + name + line, pair.row)}};
        if (boost > 1) tile.numbers.emplace_back("brightened by", boost);
        return tile.figure(name + boosted + score("pcc_" + name + "_object", "PCC ", 1, 3, "") +
                           score("efficiency_" + name, "efficiency ", 100, 1, " %"));
    };
    Image difference = pair.capture;
    std::ranges::transform(pair.capture.values(), pair.twin.values(), difference.data(), std::minus());
    const float range = difference_range * pair.peak();
    Html figures = panel(pair.capture, "capture");
    figures += panel(pair.twin, "twin");
    Tile& tile = tiles.emplace_back("difference" + way, difference, -range, range, Palette::difference);
    tile.numbers = {{"PCC of the two", data.value("pcc_capture_twin" + line, pair.row)}};
    return tag("div class=figures", figures + tile.figure("difference" + score("pcc_capture_twin", "PCC ", 1, 3, "")));
}

/// The points that differ only in direction.
using Group = std::map<std::string_view, std::size_t>;

std::vector<Group> groups_of(const RunData& data) {
    std::vector<Group> groups;
    std::map<std::vector<double>, std::size_t> by_settings;
    for (const std::size_t row : spread(data.points.size(), 100'000)) {
        std::vector<double> settings;
        for (const Variable* swept : data.swept) {
            if (swept->column.name != "direction")
                settings.push_back(std::isnan(swept->values[row]) ? HUGE_VAL : swept->values[row]);
        }
        const auto [entry, is_new] = by_settings.try_emplace(std::move(settings), groups.size());
        if (is_new) groups.emplace_back();
        groups[entry->second].try_emplace(direction_of(data, row), row);
    }
    return groups;
}

}  // namespace

Html comparison_gallery(store::Reader& reader, const RunData& data) {
    const std::vector<Group> groups = groups_of(data);
    const std::vector<std::string> lines = scored_lines(data);
    std::vector<std::pair<const Group*, const std::string*>> scored;
    for (const std::size_t index : spread(groups.size(), 1000)) {
        for (const std::string& line : lines) {
            const auto has_score = [&](const auto& entry) {
                return std::isfinite(data.value("pcc_capture_twin" + line, entry.second));
            };
            if (std::ranges::any_of(groups[index], has_score)) scored.emplace_back(&groups[index], &line);
        }
    }
    const std::vector<std::string_view> directions = directions_in(data);
    std::vector<std::vector<Html>> rows;
    std::vector<TileRow> tile_rows;
    for (const std::size_t index : spread(scored.size(), most_rows)) {
        const auto& [group, line] = scored[index];
        std::vector<Pair> pairs;
        pairs.reserve(directions.size());
        for (const std::string_view direction : directions) {
            pairs.push_back(group->contains(direction) ? pair_at(reader, data, group->at(direction), *line) : Pair());
        }
        const Pair& brightest = *std::ranges::max_element(pairs, {}, &Pair::peak);
        if (brightest.twin.empty()) continue;
        std::vector<Html>& row = rows.emplace_back();
        row.push_back(settings_of(data, brightest.row, "direction"));
        if (!line->empty()) row.back() += tag("div", tag("small", "line") + line->substr(1, line->size() - 3) + " nm");
        tile_rows.push_back({heading_of(data, brightest.row, "direction") + " " + *line});
        std::vector<Tile>& tiles = tile_rows.back().tiles;
        row.push_back(tiles.emplace_back("object", brightest.object, 0, 1, Palette::brightness).figure("object"));
        for (const Pair& pair : pairs) row.push_back(figures_of(data, pair, *line, brightest.peak(), tiles));
    }
    if (rows.empty()) return {};
    std::vector<Html> header{"Settings", "Object"};
    for (const std::string_view direction : directions)
        header.emplace_back(direction == "backward" ? "Backward" : direction.empty() ? "Image" : "Forward");
    std::vector<std::vector<Html>> first;
    std::vector<TileRow> sheet;
    for (const std::size_t index : spread(rows.size(), rows_shown)) {
        first.push_back(rows[index]);
        sheet.push_back(tile_rows[index]);
    }
    Html gallery = table("gallery", header, first) + sheet_links(figure_title(data, "captures and twins"), sheet);
    gallery += tag("p class=note", "A row's captures and twins share one scale, apart from any factor shown: " +
                                       colour_bar(Palette::brightness, "0", "the row's peak") +
                                       ". Capture less twin, as a share of their peak: " +
                                       colour_bar(Palette::difference, "\u221220 %", "+20 %") + ".");
    if (rows.size() <= rows_shown) return gallery;
    const bool whole = rows.size() == scored.size() && groups.size() <= 1000;
    return gallery +
           tag("details", tag("summary", fmt::format("{} {} rows", whole ? "All" : "An even sample of", rows.size())) +
                              table("gallery", header, rows));
}

}  // namespace lightbench::daemon::report

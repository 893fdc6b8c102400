#include <algorithm>

#include "daemon/experiments/classifier/class_report.hpp"
#include "daemon/report/gallery.hpp"

namespace lightbench::daemon::report {

Html sample_gallery(store::Reader& reader, const RunData& data, const std::vector<std::size_t>& rows,
                    const std::vector<std::string>& classes) {
    Html samples;
    std::vector<TileRow> sheet;
    for (const std::size_t row : rows) {
        const auto named = [&](const char* result) -> std::string {
            const double index = data.value(result, row);
            return index >= 0 && index < static_cast<double>(classes.size()) ? classes[static_cast<std::size_t>(index)]
                                                                             : "\u2013";
        };
        Html figures;
        sheet.push_back({heading_of(data, row)});
        const auto images = reader.images(data.run.id, data.points[row]);
        // Behind a meter there is no capture to carry the answer.
        const Html answer = images.size() == 1 ? tag("small", "predicted") + named("predicted") : Html();
        for (const auto& [name, image] : images) {
            if (image.empty()) continue;
            const Image small = shrunk(image, 112);
            const auto [what, result] = name == "object" ? std::pair("label", "label")
                                        : name == "twin" ? std::pair("twin", "twin_predicted")
                                                         : std::pair("capture", "predicted");
            const float peak = std::ranges::max(small.values());
            Tile& tile =
                sheet.back().tiles.emplace_back(name + ": " + named(result), small, 0, peak, Palette::brightness);
            tile.numbers = {{"peak", peak}};
            figures += tile.figure(tag("small", what) + named(result) + answer);
        }
        samples += tag("div class=figures", figures);
    }
    if (samples.empty()) return {};
    return tag("div class='samples gallery'", samples) + sheet_links(figure_title(data, "samples"), sheet) +
           tag("p class=note",
               "The first image of each label, and then the first mistakes, each on a scale of its own.");
}

}  // namespace lightbench::daemon::report

#include "daemon/report/html.hpp"

#include <absl/strings/escaping.h>
#include <fmt/chrono.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "common/array_file.hpp"
#include "common/text.hpp"

namespace lightbench::daemon::report {
namespace {

constexpr int shades = 63;

std::vector<Colour> colours_of(Palette palette) {
    const std::vector<Colour> stops =
        palette == Palette::brightness
            ? std::vector<Colour>{{0, 0, 6}, {72, 20, 104}, {176, 52, 90}, {246, 138, 30}, {255, 252, 208}}
            : std::vector<Colour>{{24, 82, 160}, {132, 178, 216}, {250, 250, 250}, {238, 160, 128}, {172, 28, 40}};
    std::vector<Colour> colours(shades);
    for (int shade = 0; shade < shades; ++shade) {
        const double position = 4.0 * shade / (shades - 1);
        const int stop = std::min(3, static_cast<int>(position));
        for (int part = 0; part < 3; ++part) {
            colours[shade][part] = std::lround(std::lerp(stops[stop][part], stops[stop + 1][part], position - stop));
        }
    }
    return colours;
}

std::string png_url(const Image& image, float low, float high, std::vector<Colour> colours) {
    RawImage indices(image.shape());
    std::ranges::transform(image.values(), indices.data(), [&](float value) {
        const float share = high > low ? (value - low) / (high - low) : 0.5F;
        return std::isfinite(value + share) ? std::lround(std::clamp(share, 0.0F, 1.0F) * (shades - 1)) : shades;
    });
    colours.push_back({208, 212, 218});
    return data_url("image/png", encode_png(indices, colours));
}

}  // namespace

Html::Html(std::string_view text) : markup_(escaped_for_markup(text)) {}

Html Html::trusted(std::string markup) {
    Html html;
    html.markup_ = std::move(markup);
    return html;
}

Html& Html::operator+=(const Html& more) {
    markup_ += more.markup_;
    return *this;
}

Html tag(std::string_view opening, const Html& content) {
    return Html::trusted(fmt::format("<{}>{}</{}>", opening, content.markup(), opening.substr(0, opening.find(' '))));
}

Html table(std::string_view kind, const std::vector<Html>& header, const std::vector<std::vector<Html>>& rows) {
    const auto row_of = [](std::string_view cell_tag, const std::vector<Html>& cells) {
        Html row;
        for (const Html& cell : cells) row += tag(cell_tag, cell);
        return tag("tr", row) + "\n";
    };
    Html body;
    for (const auto& row : rows) body += row_of("td", row);
    const Html head = header.empty() ? Html() : tag("thead", row_of("th scope=col", header));
    return tag("div class=scrolls", tag(fmt::format(R"(table class="{}")", kind), head + tag("tbody", body)));
}

std::string data_url(std::string_view type, std::string_view bytes) {
    return fmt::format("data:{};base64,{}", type, absl::Base64Escape({bytes.data(), bytes.size()}));
}

std::string picture_url(const Image& image, float low, float high, Palette palette) {
    return png_url(image, low, high, colours_of(palette));
}

std::string picture_url(const Image& image, float high, Colour brightest) {
    std::vector<Colour> colours(shades);
    for (int shade = 0; shade < shades; ++shade)
        std::ranges::transform(brightest, colours[shade].begin(),
                               [&](int part) { return part * shade / (shades - 1); });
    return png_url(image, 0, high, std::move(colours));
}

Html picture(std::string_view url, std::string_view description, std::string_view kind) {
    return Html::trusted(
        fmt::format(R"(<img class="{}" alt="{}" src="{}">)", kind, escaped_for_markup(description), url));
}

std::string ramp_url(Palette palette) {
    Image ramp({1, shades});
    std::iota(ramp.values().begin(), ramp.values().end(), 0.0F);
    return picture_url(ramp, 0, shades - 1, palette);
}

Html colour_bar(Palette palette, const Html& low, const Html& high) {
    return tag("span class=bar", low + picture(ramp_url(palette), "to") + high);
}

std::string utc_text(double timestamp) {
    return fmt::format("{:%Y-%m-%d %H:%M:%S} UTC", fmt::gmtime(static_cast<std::time_t>(timestamp)));
}

}  // namespace lightbench::daemon::report

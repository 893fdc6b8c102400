#include "daemon/report/downloads.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "common/text.hpp"

namespace lightbench::daemon::report {
namespace {

std::string file_stem(std::string_view title) {
    constexpr std::size_t longest = 60;
    std::string stem;
    for (const unsigned char letter : lowered(title.substr(0, longest))) {
        if (std::isalnum(letter) != 0) {
            stem += static_cast<char>(letter);
        } else if (!stem.empty() && !stem.ends_with('-')) {
            stem += '-';
        }
    }
    if (stem.ends_with('-')) stem.pop_back();
    return stem.empty() ? "figure" : stem;
}

}  // namespace

Html download_links(std::string_view title, std::string_view svg, std::string_view numbers) {
    const auto link = [&](std::string_view ending, std::string_view type, std::string_view bytes, const char* label) {
        return tag(fmt::format(R"(a download="{}.{}" href="{}")", file_stem(title), ending, data_url(type, bytes)),
                   label);
    };
    return tag("div class=downloads", link("svg", "image/svg+xml", svg, "SVG") +
                                          (numbers.empty() ? Html() : link("csv", "text/csv", numbers, "CSV")));
}

Html plot_figure(const Plot& plot) {
    const std::string svg = to_svg(plot);
    return tag("figure class=chart",
               Html::trusted(without_numbers(svg)) + download_links(plot.title, svg, numbers_of(svg)));
}

Html stored_plot(std::string_view svg, std::string_view description) {
    return tag("figure class=chart", picture(data_url("image/svg+xml", without_numbers(svg)), description, "plot") +
                                         download_links(description, svg, numbers_of(svg)));
}

std::string svg_image(double x, double y, double width, double height, std::string_view url) {
    return fmt::format(R"(<image x="{}" y="{}" width="{}" height="{}" preserveAspectRatio="none" )"
                       R"(image-rendering="optimizeSpeed" style="image-rendering:pixelated" xlink:href="{}"/>)",
                       x, y, width, height, url);
}

std::string svg_text(double x, double y, std::string_view text, std::string_view anchor) {
    return fmt::format(R"(<text x="{}" y="{}" text-anchor="{}">{}</text>)", x, y, anchor, escaped_for_markup(text));
}

std::string svg_file(double width, double height, std::string_view title, std::string_view body) {
    return fmt::format(
        R"(<svg xmlns="http://www.w3.org/2000/svg" xmlns:xlink="http://www.w3.org/1999/xlink" viewBox="0 0 {0} {1}" )"
        R"(width="{0}" height="{1}" role="img" font-family="system-ui, sans-serif" font-size="12" fill="#1f2933">)"
        R"(<title>{2}</title><rect width="{0}" height="{1}" fill="#fff"/>{3}</svg>)",
        width, height, escaped_for_markup(title), body);
}

}  // namespace lightbench::daemon::report

#include "common/svg_plot.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <iterator>
#include <limits>
#include <numbers>
#include <span>

#include "common/csv_text.hpp"
#include "common/text.hpp"
#include "common/thinning.hpp"

namespace lightbench {
namespace {

constexpr double width = 440;
constexpr double left = 62;
constexpr double legend_left = 24;
constexpr double right = width - 20;
constexpr double top = 34;
constexpr double bottom = 250;
constexpr double letter_width = 6.6;
constexpr std::size_t most_marked_points = 60;

// From Okabe and Ito's palette, which people with any colour vision tell apart.
constexpr std::array colours{"#0072b2", "#d55e00", "#009e73", "#b0569a", "#8a6d00", "#444444"};
constexpr std::array dashes{"none", "9 3", "9 3 2 3", "4 3"};

using Points = std::vector<Series::Point>;

constexpr std::string_view numbers_begin = "<metadata>";
constexpr std::string_view numbers_end = "</metadata>";

class Axis {
public:
    Axis(double start, double end) : start_(start), end_(end) {}

    void include(double value) {
        if (!std::isfinite(value)) return;
        low_ = std::min(low_, value);
        high_ = std::max(high_, value);
    }

    /// Chooses round ticks, and a range with a little room round the data.
    std::vector<double> settle(double least_step) {
        if (low_ > high_) low_ = high_ = 0;
        if (high_ - low_ <= 1e-9 * std::abs(high_)) {
            const double room = high_ == 0 ? 1 : std::abs(high_) / 10;
            low_ -= room;
            high_ += room;
        }
        const double rough = (high_ - low_) / 6;
        const double decade = std::pow(10.0, std::floor(std::log10(rough)));
        const double ratio = rough / decade;
        step_ = std::max(least_step, decade * (ratio > 5 ? 10 : ratio > 2 ? 5 : ratio > 1 ? 2 : 1));
        const double room = (high_ - low_) * 0.04;
        low_ -= room;
        high_ += room;
        std::vector<double> ticks;
        const double first = std::ceil(low_ / step_);
        for (int count = 0; count < 20 && (first + count) * step_ <= high_; ++count) {
            ticks.push_back((first + count) * step_);
        }
        return ticks;
    }

    std::string label(double tick) const {
        const double digits = std::log10(std::max(std::abs(low_), std::abs(high_)) / step_) + 2;
        return fmt::format("{:.{}g}", tick, std::clamp(static_cast<int>(digits), 5, 15));
    }

    double operator()(double value) const { return start_ + (value - low_) / (high_ - low_) * (end_ - start_); }

private:
    double start_;
    double end_;
    double low_ = std::numeric_limits<double>::infinity();
    double high_ = -low_;
    double step_ = 1;
};

std::string label(double x, double y, std::string_view anchor, std::string_view text, std::string_view more = "") {
    return fmt::format(R"(<text x="{:.1f}" y="{:.1f}" text-anchor="{}" {}>{}</text>)", x, y, anchor, more,
                       escaped_for_markup(text));
}

std::string shortened(std::string_view text, std::size_t most) {
    if (text.size() <= most) return std::string(text);
    while (most > 0 && (text[most] & 0xC0) == 0x80) --most;  // Not inside a UTF-8 sequence.
    return std::string(text.substr(0, most)) + "\u2026";
}

/// A circle, a square, a triangle, a diamond or a triangle on its point.
std::string marker(std::size_t style, double x, double y, double size) {
    constexpr std::array<std::pair<int, double>, 5> shapes{{{0, 0}, {4, 0.5}, {3, 0}, {4, 0}, {3, 0.5}}};
    const auto [corners, turn] = shapes[style % shapes.size()];
    if (corners == 0)
        return fmt::format("M{0:.1f} {1:.1f}a{2:.1f} {2:.1f} 0 1 0 .01 0z", x, y - 3.2 * size, 3.2 * size);
    std::string outline;
    for (int corner = 0; corner < corners; ++corner) {
        const double angle = 2 * std::numbers::pi * (corner + turn) / corners;
        outline += fmt::format("{}{:.1f} {:.1f}", corner == 0 ? 'M' : 'L', x + 4.1 * size * std::sin(angle),
                               y - 4.1 * size * std::cos(angle));
    }
    return outline + "z";
}

/// `line` and `marked` are in the picture's coordinates.
std::string draw(const Series& series, std::size_t style, const Points& line, const Points& marked) {
    const char* colour = colours[style % colours.size()];
    std::string path;
    bool joined = false;
    for (const auto& [x, y, spread] : line) {
        const bool finite = std::isfinite(x + y);
        if (finite) fmt::format_to(std::back_inserter(path), "{}{:.1f} {:.1f}", joined ? 'L' : 'M', x, y);
        joined = finite;
    }
    std::string svg;
    if (series.marks != Series::Marks::points) {
        svg = fmt::format(
            R"(<path d="{}" fill="none" stroke="{}" stroke-width="{}" stroke-dasharray="{}" stroke-linejoin="round"/>)",
            path, colour, series.predicted || line.size() > 400 ? 1.2 : 1.8,
            series.predicted ? "2 3" : dashes[style % dashes.size()]);
    }
    const bool crowded = marked.size() > most_marked_points;
    if (series.marks == Series::Marks::line || (crowded && series.marks != Series::Marks::points)) return svg;
    path.clear();
    for (const auto& [x, y, spread] : marked) {
        if (!std::isfinite(x + y)) continue;
        // A prediction's marker is the larger, so that it rings a measurement that agrees with it.
        const double size = series.predicted ? 1.8 : 1;
        const double shrink = marked.size() > 400 ? 0.3 : 1;
        path += marker(style, x, y, size * shrink);
    }
    return svg +
           fmt::format(R"(<path d="{}" fill="{}" stroke="{}"/>)", path, series.predicted ? "none" : colour, colour);
}

std::string error_bar(double x, double from, double to, bool has_caps) {
    if (!std::isfinite(x + from + to) || from == to) return {};
    return fmt::format("M{:.1f} {:.1f}V{:.1f}", x, from, to) +
           (has_caps ? fmt::format("m-3 0h6M{:.1f} {:.1f}h6", x - 3, from) : "");
}

std::string cell_of(std::string_view text) { return escaped_for_markup(csv_text(text)); }

/// Undoes `escaped_for_markup`, whose escapes all have the form "&#60;".
std::string unescaped(std::string_view markup) {
    std::string text;
    for (std::size_t at = 0; at < markup.size(); ++at) {
        const bool is_escape = markup[at] == '&' && at + 4 < markup.size();
        text += is_escape ? static_cast<char>(10 * (markup[at + 2] - '0') + markup[at + 3] - '0') : markup[at];
        if (is_escape) at += 4;
    }
    return text;
}

std::string rows_of(const Plot& plot, const std::string& series, const Points& points) {
    const auto number = [](double value) { return std::isfinite(value) ? fmt::format("{:.9g}", value) : ""; };
    const std::string name = series.empty() ? "" : cell_of(series);
    std::string rows;
    for (const auto& [x, y, spread] : points) {
        const bool is_named = x >= 0 && x < static_cast<double>(plot.x_names.size());
        rows += fmt::format("{},{},{},{}\n", name,
                            is_named ? cell_of(plot.x_names[static_cast<std::size_t>(x)]) : number(x), number(y),
                            number(spread));
    }
    return rows;
}

}  // namespace

std::string to_svg(const Plot& plot) {
    const auto height_of = [&](double y) { return plot.logarithmic_y ? std::log10(y) : y; };
    Axis across(left, right);
    Axis up(bottom, top);
    for (const double y : plot.y_includes) up.include(height_of(y));
    for (const Series& series : plot.series) {
        for (const auto& [x, y, spread] : series.points) {
            across.include(x);
            for (const double end : {y, y - spread, y + spread}) up.include(height_of(end));
        }
    }

    std::string body = label(8, 18, "start", shortened(plot.title, 56), R"(font-size="13.5" font-weight="600")");
    for (const double tick : up.settle(0)) {
        body += fmt::format(R"(<path d="M{} {:.1f}H{}" stroke="#e3e6ea"/>)", left, up(tick), right);
        body += label(left - 6, up(tick) + 4, "end",
                      plot.logarithmic_y ? fmt::format("{:.3g}", std::pow(10.0, tick)) : up.label(tick));
    }
    std::vector<double> ticks = across.settle(plot.x_names.empty() ? 0 : 1);
    if (!plot.x_names.empty() && plot.x_names.size() <= 12) {
        ticks.clear();
        while (ticks.size() < plot.x_names.size()) ticks.push_back(static_cast<double>(ticks.size()));
    }
    for (const double tick : ticks) {
        const bool named = tick >= 0 && tick < static_cast<double>(plot.x_names.size());
        if (across(tick) < left || across(tick) > right || (!named && !plot.x_names.empty())) continue;
        const auto room = static_cast<std::size_t>((right - left) / letter_width) / ticks.size();
        body += fmt::format(R"(<path d="M{:.1f} {}v4" stroke="#6b7280"/>)", across(tick), bottom);
        body += label(across(tick), bottom + 17, "middle",
                      named ? shortened(plot.x_names[static_cast<std::size_t>(tick)], room) : across.label(tick));
    }
    body += fmt::format(R"(<path d="M{} {}V{}H{}" fill="none" stroke="#6b7280"/>)", left, top, bottom, right);
    body += label((left + right) / 2, bottom + 35, "middle", shortened(plot.x_label, 64));
    body += label(-(top + bottom) / 2, 14, "middle", shortened(plot.y_label, 40), R"svg(transform="rotate(-90)")svg");

    Series::Point legend{legend_left, bottom + 56};
    std::string numbers =
        fmt::format("series,{},{},standard deviation\n", cell_of(plot.x_label), cell_of(plot.y_label));
    double height = bottom + 44;
    for (std::size_t index = 0; index < plot.series.size(); ++index) {
        const Series& series = plot.series[index];
        const auto style = static_cast<std::size_t>(series.style.value_or(static_cast<int>(index)));
        Points points = thinned(series.points);
        numbers += rows_of(plot, series.name, points);
        std::string bars;
        for (auto& [x, y, spread] : points) {
            x = across(x);
            bars +=
                error_bar(x, up(height_of(y - spread)), up(height_of(y + spread)), points.size() <= most_marked_points);
            y = up(height_of(y));
        }
        if (!bars.empty())
            body += fmt::format(R"(<path d="{}" stroke="{}" opacity=".55"/>)", bars, colours[style % colours.size()]);
        body += draw(series, style, points, points);
        if (series.name.empty()) continue;
        const std::string name = shortened(series.name, 50);
        const double length = 46 + letter_width * static_cast<double>(name.size());
        if (legend.x > legend_left && legend.x + length > width) legend = {legend_left, legend.y + 18};
        const bool marked = points.size() <= most_marked_points || series.marks == Series::Marks::points;
        body += draw(series, style, {legend, {legend.x + 28, legend.y}}, Points(marked, {legend.x + 14, legend.y}));
        body += label(legend.x + 33, legend.y + 4, "start", name);
        legend.x += length;
        height = legend.y + 14;
    }
    return fmt::format(
        R"(<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {0} {1}" width="{0}" height="{1}" role="img" )"
        R"(font-family="system-ui, sans-serif" font-size="12" fill="#1f2933"><title>{2}</title>)"
        R"(<rect width="{0}" height="{1}" fill="#fff"/>{3}{4}{5}{6}</svg>)",
        width, height, escaped_for_markup(plot.title), body, numbers_begin, numbers, numbers_end);
}

std::string numbers_of(std::string_view svg) {
    const std::size_t begin = svg.find(numbers_begin);
    if (begin == svg.npos) return {};
    svg.remove_prefix(begin + numbers_begin.size());
    return unescaped(svg.substr(0, svg.find(numbers_end)));
}

std::string without_numbers(std::string_view svg) {
    const std::size_t begin = svg.find(numbers_begin);
    return begin == svg.npos ? std::string(svg) : std::string(svg.substr(0, begin)) + "</svg>";
}

}  // namespace lightbench

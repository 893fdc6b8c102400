#include "daemon/experiments/imager/fit_findings.hpp"

#include <absl/strings/str_split.h>
#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <cmath>
#include <cstdlib>
#include <map>
#include <tuple>

#include "calibration/fit_record.hpp"
#include "daemon/report/tiles.hpp"
#include "sim/twin/fit/errors.hpp"

namespace lightbench::daemon::report {
namespace {

using Rows = std::vector<std::vector<Html>>;
using Owner = twin::ErrorKind::Owner;

/// What a term is an error of, by its name without "forward." or "backward.".
std::optional<twin::Parameter> parameter_named(const std::string& name) {
    using enum twin::Parameter::Kind;
    if (name == "object.gap" || name == "sensor.gap") return twin::Parameter{name[0] == 'o' ? object_gap : sensor_gap};
    const std::size_t digits = name.find_first_of("123456789");
    const int index =
        digits == std::string::npos ? 0 : static_cast<int>(std::strtol(name.c_str() + digits, nullptr, 10) - 1);
    for (const twin::ErrorKind& kind : twin::error_kinds()) {
        if (twin::Parameter{kind.kind, index}.name() == name) return twin::Parameter{kind.kind, index};
    }
    return std::nullopt;
}

std::vector<std::string> notes_in(const calibration::Record& record) {
    std::vector<std::string> parts = absl::StrSplit(record.summary, std::string(calibration::note_mark));
    parts.erase(parts.begin());
    return parts;
}

std::string as_sentence(std::string clause, bool starts_with_name) {
    if (!clause.empty() && !starts_with_name) clause[0] = static_cast<char>(std::toupper(clause[0]));
    return clause + ".";
}

/// The value that `share` of the magnitudes stay under.
float magnitude_at(const Image& image, double share) {
    std::vector<float> sizes(image.size());
    std::ranges::transform(image.values(), sizes.begin(), [](float value) { return std::abs(value); });
    const auto place = sizes.begin() + static_cast<std::ptrdiff_t>(share * static_cast<double>(sizes.size() - 1));
    std::ranges::nth_element(sizes, place);
    return *place;
}

}  // namespace

Html error_tables(const calibration::Record& record) {
    const auto& values = record.values;
    std::map<std::tuple<twin::Parameter::Kind, int>, std::string> terms;
    std::vector<std::string> mountings;
    for (const auto& [name, value] : values) {
        const std::string first = name.substr(0, name.find('.') + 1);
        const bool is_mounted = first == "forward." || first == "backward.";
        const std::string part = is_mounted ? name.substr(first.size()) : name;
        const auto parameter = parameter_named(part);
        if (!parameter) continue;
        terms[{parameter->kind, parameter->index}] = part;
        if (is_mounted && std::ranges::count(mountings, first) == 0) mountings.insert(mountings.begin(), first);
    }
    const auto cell = [&](const std::string& name, Dimension dimension) -> Html {
        if (!values.contains(name)) return {};
        if (!values.contains(name + "_error")) return tag("i", "withheld");
        return twin::error_text(values.at(name), 1.96 * values.at(name + "_error"), dimension);
    };
    std::map<Owner, Rows> rows;
    for (const auto& [key, part] : terms) {
        const twin::ErrorKind& kind = twin::about(std::get<0>(key));
        std::vector<Html>& row = rows[kind.owner].emplace_back(1, part);
        for (const std::string& prefix : kind.owner == Owner::mounting ? mountings : std::vector<std::string>{""})
            row.push_back(cell(prefix + part, kind.dimension));
    }
    Html tables;
    for (const auto& [owner, own_rows] : rows) {
        std::vector<Html> header{"Error"};
        for (const std::string& prefix : owner == Owner::mounting ? mountings : std::vector<std::string>{""})
            header.emplace_back(prefix.empty() ? "Fitted" : prefix == "forward." ? "Forward" : "Backward");
        const char* title = owner == Owner::device  ? "The device"
                            : owner == Owner::bench ? "The bench"
                                                    : "The mounting";
        tables += tag("div", tag("h3", title) + table("numbers", header, own_rows));
    }
    return tables;
}

Html fit_notes(const calibration::Record& record) {
    Rows withheld;
    Html others;
    for (const std::string& note : notes_in(record)) {
        const std::size_t mark = note.find(calibration::withheld_mark);
        const std::string first_word = note.substr(0, note.find(' '));
        if (mark == first_word.size()) {
            withheld.push_back({first_word, note.substr(mark + calibration::withheld_mark.size())});
        } else {
            others +=
                tag("li", as_sentence(note, first_word.find('.') != std::string::npos || parameter_named(first_word)));
        }
    }
    Html html;
    if (!withheld.empty()) html += tag("h3", "Withheld") + table("records", {"Term", "Why"}, withheld);
    if (!others.empty()) html += tag("h3", "What the captures leave open") + tag("ul", others);
    return html;
}

Html residual_gallery(const calibration::Record& record) {
    constexpr float least_range = 5;
    Html pairs;
    std::vector<TileRow> sheet;
    for (const auto& [name, residual] : record.arrays) {
        if (!name.starts_with(calibration::residual_picture)) continue;
        const std::string key = name.substr(calibration::residual_picture.size());
        const auto capture = record.arrays.find(std::string(calibration::capture_picture) + key);
        if (capture == record.arrays.end()) continue;
        const float range = std::ceil(std::max(least_range, magnitude_at(residual, 0.99)));
        const Tile seen("capture", capture->second, 0, magnitude_at(capture->second, 0.999), Palette::brightness);
        Tile left_over("residual", residual, -range, range, Palette::difference);
        left_over.numbers = {{"range over noise", range}};
        sheet.push_back({key.substr(key.find(' ') + 1), {seen, left_over}});
        const Html pictures = picture(seen.url, seen.name) + picture(left_over.url, left_over.name);
        pairs += tag("figure", tag("div class=figures", pictures) +
                                   tag("figcaption",
                                       sheet.back().heading +
                                           tag("small", colour_bar(Palette::difference, fmt::format("\u2212{}", range),
                                                                   fmt::format("+{} times the noise", range)))));
    }
    if (pairs.empty()) return {};
    return tag("h3", "Residuals") + tag("div class=residuals", pairs) + sheet_links("Residuals", sheet) +
           tag("p class=note",
               "Each capture, and the capture less the twin, from the worst agreement to the best. Noise alone is a "
               "pale, even grain. Any pattern is something that the twin lacks.");
}

}  // namespace lightbench::daemon::report

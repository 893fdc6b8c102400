#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "common/array_file.hpp"

namespace lightbench::daemon::report {

/// Markup. A plain string that joins it is escaped, so users' text cannot become markup by oversight.
class Html {
public:
    Html() = default;
    Html(std::string_view text);
    Html(const std::string& text) : Html(std::string_view(text)) {}
    Html(const char* text) : Html(std::string_view(text)) {}
    static Html trusted(std::string markup);

    Html& operator+=(const Html& more);
    friend Html operator+(Html first, const Html& second) { return first += second; }
    bool empty() const { return markup_.empty(); }
    const std::string& markup() const { return markup_; }

private:
    std::string markup_;
};

/// `opening` is the tag's name and attributes, and never holds users' text.
Html tag(std::string_view opening, const Html& content);

/// A wide table scrolls by itself. `kind` is its class.
Html table(std::string_view kind, const std::vector<Html>& header, const std::vector<std::vector<Html>>& rows);

enum class Palette {
    brightness,  ///< From black through orange to white.
    difference,  ///< From blue through white to red.
};

/// A data URL for `image`, whose values from `low` to `high` span the palette. A NaN is grey.
std::string picture_url(const Image& image, float low, float high, Palette palette);
/// Likewise, from black at 0 to the colour `brightest` at `high`.
std::string picture_url(const Image& image, float high, Colour brightest);
std::string data_url(std::string_view type, std::string_view bytes);
/// An <img> element.
Html picture(std::string_view url, std::string_view description, std::string_view kind = "");
/// A data URL for the palette as a strip.
std::string ramp_url(Palette palette);
/// That strip, between two labels.
Html colour_bar(Palette palette, const Html& low, const Html& high);

std::string utc_text(double timestamp);

}  // namespace lightbench::daemon::report

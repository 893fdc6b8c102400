// What ImageJ, OME and tifffile say about the pages of a TIFF, in its description.
#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <map>
#include <nlohmann/json.hpp>

#include "common/formats/decoded.hpp"

namespace lightbench::formats {
namespace {

const std::map<char, std::string> axis_names{{'C', "channel"}, {'Z', "slice"}, {'T', "frame"}};

std::string_view after(std::string_view text, std::string_view mark) {
    const auto at = text.find(mark);
    return at == text.npos ? std::string_view() : text.substr(at + mark.size());
}

std::size_t size_after(std::string_view text, std::string_view mark) {
    std::size_t size = 1;
    text = after(text, mark);
    std::from_chars(text.data(), text.data() + text.size(), size);
    return size;
}

PageAxes of_imagej(std::string_view description) {
    PageAxes axes;
    for (const char* name : {"channel", "slice", "frame"})
        axes.push_back({name, size_after(description, fmt::format("\n{}s=", name))});
    return axes;
}

PageAxes of_ome(std::string_view description) {
    PageAxes axes;
    for (const char letter : after(description, "DimensionOrder=\"XY").substr(0, 3)) {
        if (axis_names.contains(letter))
            axes.push_back({axis_names.at(letter), size_after(description, fmt::format(" Size{}=\"", letter))});
    }
    // Each further image is another position or series.
    std::size_t images = 0;
    for (std::string_view rest = description; !(rest = after(rest, " SizeX=\"")).empty();) ++images;
    axes.push_back({"image", images});
    return axes;
}

/// A plain stack has one axis before the rows and columns, and no letter for it.
PageAxes of_tifffile(std::string_view description, std::size_t pages) {
    const auto json = nlohmann::json::parse(description, nullptr, false);
    if (!json.is_object() || !json.contains("shape") || !json["shape"].is_array()) return {};
    const std::string letters = json.contains("axes") && json["axes"].is_string() ? json["axes"] : "";
    PageAxes axes;
    std::size_t count = 1;
    for (const auto& size : json["shape"]) {
        if (count >= pages || !size.is_number_unsigned()) break;
        const char letter = axes.size() < letters.size() ? letters[axes.size()] : '?';
        const bool is_plain = size == pages && (letter == '?' || letter == 'Q' || letter == 'I');
        axes.insert(axes.begin(), {axis_names.contains(letter) ? axis_names.at(letter)
                                   : is_plain                  ? "frame"
                                                               : "image",
                                   size});
        count *= axes.front().size;
    }
    return axes;
}

template <class Keep>
void keep_pages(Decoded& decoded, Keep keep) {
    for (std::vector<Image>* images : {&decoded.real.images, &decoded.imaginary}) {
        std::vector<Image> kept;
        for (std::size_t page = 0; page < images->size(); ++page) {
            if (keep(page)) kept.push_back(std::move((*images)[page]));
        }
        *images = std::move(kept);
    }
    decoded.real.is_stack = decoded.real.images.size() > 1;
}

}  // namespace

PageAxes page_axes(std::string_view description, std::size_t pages) {
    if (pages == 1) return {};
    if (description.starts_with("ImageJ=")) return of_imagej(description);
    return description.find("<OME") != description.npos ? of_ome(description) : of_tifffile(description, pages);
}

void choose_pages(Decoded& decoded, Part& part) {
    std::vector<std::uint64_t> sizes;
    for (const PageAxis& axis : decoded.axes) sizes.push_back(axis.size);
    // A set of several files describes more pages than each has, and so their order is unknown.
    const bool is_whole = count_of(sizes) == static_cast<double>(decoded.real.images.size());
    std::vector<std::string> unlike;
    std::size_t step = 1;
    for (const PageAxis& axis : decoded.axes) {
        if (const auto chosen = is_whole ? part.take_number(axis.name, 1, axis.size) : std::nullopt) {
            keep_pages(decoded, [&](std::size_t page) { return page / step % axis.size == *chosen - 1; });
            continue;
        }
        step *= axis.size;
        if (axis.size > 1 && axis.name != "frame") unlike.push_back(fmt::format("{} {}s", axis.size, axis.name));
    }
    if (const auto chosen = part.take_number("page", 1, decoded.real.images.size()))
        keep_pages(decoded, [&](std::size_t page) { return page == *chosen - 1; });
    if (!part.take_word("pages", {"repeats"}) && decoded.real.images.size() > 1)
        decoded.notes.unlike_pages = fmt::format("{}", fmt::join(unlike, " and "));
}

}  // namespace lightbench::formats

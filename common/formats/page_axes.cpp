// What ImageJ, OME and tifffile say about the pages of a TIFF, in its description.
#include <fmt/format.h>

#include <algorithm>
#include <boost/property_tree/xml_parser.hpp>
#include <charconv>
#include <map>
#include <nlohmann/json.hpp>
#include <numeric>
#include <sstream>

#include "common/formats/decoded.hpp"

namespace lightbench::formats {
namespace {

using Xml = boost::property_tree::ptree;

const std::map<char, std::string> axis_names{{'C', "channel"}, {'Z', "slice"}, {'T', "frame"}};

std::string_view after(std::string_view text, std::string_view mark) {
    const auto at = text.find(mark);
    return at == text.npos ? std::string_view() : text.substr(at + mark.size());
}

double count_along(const PageAxes& axes) {
    double count = 1;
    for (const PageAxis& axis : axes) count *= static_cast<double>(axis.size);
    return count;
}

PageAxes of_imagej(std::string_view description) {
    PageAxes axes;
    for (const char* name : {"channel", "slice", "frame"}) {
        const std::string_view size = after(description, fmt::format("\n{}s=", name));
        std::from_chars(size.data(), size.data() + size.size(), axes.emplace_back(PageAxis{name}).size);
    }
    // Micro-Manager writes this when it took all slices of one channel before the next.
    if (after(description, "\norder=").starts_with("zct")) std::swap(axes[0], axes[1]);
    return axes;
}

/// The elements of this name, with any prefix, at any depth.
void find_elements(const Xml& parent, const std::string& name, std::vector<const Xml*>& found) {
    for (const auto& [key, child] : parent) {
        if (key == name || key.ends_with(":" + name)) {
            found.push_back(&child);
        } else {
            find_elements(child, name, found);
        }
    }
}

std::size_t attribute(const Xml& element, const std::string& name, std::size_t otherwise) {
    return element.get("<xmlattr>." + name, otherwise);
}

PageOrder of_ome(std::string_view description, std::size_t pages) {
    Xml root;
    try {
        std::istringstream text{std::string(description)};
        read_xml(text, root);
    } catch (const boost::property_tree::xml_parser_error&) {
        root.clear();
    }
    std::vector<const Xml*> images;
    find_elements(root, "Pixels", images);
    // The description is damaged, or lies in another file of the set.
    if (images.empty()) return {{{"image", pages}}};

    PageOrder order;
    std::string letters = images.front()->get<std::string>("<xmlattr>.DimensionOrder", "XYZCT");
    std::erase_if(letters, [](char letter) { return !axis_names.contains(letter); });
    for (const char letter : letters)
        order.axes.push_back({axis_names.at(letter), attribute(*images.front(), fmt::format("Size{}", letter), 1)});
    // Each further image is another position or series.
    order.axes.push_back({"image", images.size()});
    if (count_along(order.axes) != static_cast<double>(pages)) return order;

    // Each TiffData says which planes a run of pages holds, and overrides the order of the axes.
    order.places.resize(pages);
    std::iota(order.places.begin(), order.places.end(), 0);
    for (std::size_t image = 0; image < images.size(); ++image) {
        std::vector<const Xml*> runs;
        find_elements(*images[image], "TiffData", runs);
        for (const Xml* run : runs) {
            std::size_t place = image;
            for (std::size_t axis = letters.size(); axis-- > 0;)
                place = place * order.axes[axis].size + attribute(*run, fmt::format("First{}", letters[axis]), 0);
            const std::size_t first = attribute(*run, "IFD", 0);
            const std::size_t count =
                attribute(*run, "PlaneCount", run->get_child_optional("<xmlattr>.IFD") ? 1 : pages);
            for (std::size_t page = first; page < pages && page - first < count; ++page) order.places[page] = place++;
        }
    }
    return order;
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

void keep_pages(Decoded& decoded, const std::vector<std::size_t>& pages) {
    if (pages.size() == decoded.real.images.size()) return;
    for (std::vector<Image>* images : {&decoded.real.images, &decoded.imaginary}) {
        if (images->empty()) continue;
        std::vector<Image> kept(pages.size());
        std::ranges::transform(pages, kept.begin(), [&](std::size_t page) { return std::move((*images)[page]); });
        *images = std::move(kept);
    }
}

}  // namespace

bool is_from_microscopy(std::string_view description) {
    return description.starts_with("ImageJ=") || description.find("<OME") != description.npos ||
           description.find(":OME ") != description.npos;
}

PageOrder page_order(std::string_view description, std::size_t pages) {
    if (description.starts_with("ImageJ=")) return {of_imagej(description)};
    return is_from_microscopy(description) ? of_ome(description, pages) : PageOrder{of_tifffile(description, pages)};
}

void choose_pages(Decoded& decoded, Part& part) {
    const PageOrder& order = decoded.order;
    const std::size_t count = decoded.real.images.size();
    std::vector<std::size_t> pages(count);
    std::iota(pages.begin(), pages.end(), 0);
    std::vector<std::string> unlike;
    bool has_chosen = false;
    std::size_t step = 1;
    for (const PageAxis& axis : order.axes) {
        if (const auto chosen = part.take_number(axis.name, 1, axis.size)) {
            // So it is with one file of a set, or with a recording that was stopped.
            if (count_along(order.axes) != static_cast<double>(count)) {
                throw Error(Cause::bad_input,
                            fmt::format("it declares {} pages but has {}, so their order is unknown",
                                        count_along(order.axes), count),
                            "Choose by ':page=1' instead");
            }
            std::erase_if(pages, [&](std::size_t page) {
                return (order.places.empty() ? page : order.places[page]) / step % axis.size != *chosen - 1;
            });
            if (pages.empty()) throw damaged(fmt::format("no page holds {} {}", axis.name, *chosen));
            has_chosen = true;
        } else if (axis.size > 1 && axis.name != "frame") {
            unlike.push_back(fmt::format("{} {}s", axis.size, axis.name));
        }
        step *= axis.size;
    }
    if (const auto chosen = part.take_number("page", 1, pages.size())) {
        pages = {pages[*chosen - 1]};
        has_chosen = true;
    }
    keep_pages(decoded, pages);
    if (has_chosen) decoded.real.is_stack = pages.size() > 1;
    if (!part.take_word("pages", {"repeats"}) && pages.size() > 1)
        decoded.notes.unlike_pages = fmt::format("{}", fmt::join(unlike, " and "));
}

}  // namespace lightbench::formats

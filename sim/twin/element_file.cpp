#include "sim/twin/element_file.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "common/array_file.hpp"
#include "sim/twin/design_parts.hpp"
#include "sim/twin/study/data_set.hpp"

namespace lightbench::twin {
namespace {

void read_aperture(const yaml::Node& node, Element& aperture) {
    node.allow_keys({"diameter", "size", "offset"});
    const auto size = node.find("size");
    if (size.has_value() == node.find("diameter").has_value())
        node.fail("an aperture needs either a diameter or a size", "Give a circle's diameter, or size: [x, y]");
    if (!size) {
        aperture.diameter = positive_length(node["diameter"]);
        return;
    }
    const auto sides = size->items(2);
    aperture.width = positive_length(sides[0]);
    aperture.height = positive_length(sides[1]);
}

void read_lens(const yaml::Node& node, Element& lens) {
    node.allow_keys({"focal_length", "diameter", "offset"});
    lens.focal_length = node["focal_length"].as<Length>();
    if (lens.focal_length == Length())
        node["focal_length"].fail("the focal length is zero", "Give a length, negative for a lens that spreads light");
    if (const auto diameter = node.find("diameter")) lens.diameter = positive_length(*diameter);
}

void read_mask(const yaml::Node& node, Element& mask) {
    node.allow_keys({"amplitude", "intensity", "field", "pitch", "offset"});
    const auto amplitude = node.find("amplitude");
    const auto intensity = node.find("intensity");
    const auto field = node.find("field");
    if (amplitude.has_value() + intensity.has_value() + field.has_value() != 1) {
        node.fail("a mask needs one of amplitude, intensity and field",
                  "Name a picture of the share that it passes, or an NPY file of complex values");
    }
    mask.pitch = positive_length(node["pitch"]);
    const yaml::Node& name = amplitude ? *amplitude : intensity ? *intensity : *field;
    const auto stack = name.blame([&] { return read_inputs(name.file()); });
    if (stack.images.size() != 1) name.fail(name.text() + " is not one image", "Save the mask by itself");
    const Field& values = stack.images.front();
    Image real(values.shape());
    Image imaginary(values.shape());
    for (std::size_t index = 0; index < values.size(); ++index) {
        const std::complex<float> value = values.data()[index];
        if (!(std::abs(value) < 1.0001F))
            name.fail(name.text() + " passes more light than it gets", "Scale it so that no magnitude is above 1");
        if ((!field && value.imag() != 0) || (intensity && value.real() < 0))
            name.fail(name.text() + " has complex or negative values", "Give it as the mask's 'field'");
        real.data()[index] = intensity ? std::sqrt(value.real()) : value.real();
        imaginary.data()[index] = value.imag();
    }
    mask.real = Relief(std::move(real));
    mask.imaginary = Relief(std::move(imaginary));
}

std::string mask_file(const Element& mask) {
    Field values(mask.real.shape());
    std::ranges::transform(mask.real.values().values(), mask.imaginary.values().values(), values.data(),
                           [](float real, float imaginary) { return std::complex(real, imaginary); });
    return npy_header({std::size_t(values.rows()), std::size_t(values.columns())}, "c8")
        .append(reinterpret_cast<const char*>(values.data()), values.values().size_bytes());
}

}  // namespace

std::optional<Element> read_element(const yaml::Node& entry, int after) {
    constexpr std::array readers{read_aperture, read_lens, read_mask};
    for (std::size_t kind = 0; kind < readers.size(); ++kind) {
        const auto node = entry.find(element_names[kind]);
        if (!node) continue;
        if (entry.entries().size() > 1) {
            entry.fail(fmt::format("the {} shares its entry", element_names[kind]), "Start each part with its own '-'");
        }
        Element element{.kind = static_cast<Element::Kind>(kind), .after = after};
        readers[kind](*node, element);
        element.offset = read_offset(*node);
        return element;
    }
    return std::nullopt;
}

Microscope read_microscope(const yaml::Node& node) {
    node.allow_keys({"na", "magnification"});
    const Microscope objective{node["na"].as<double>(), node["magnification"].as<double>()};
    if (objective.numerical_aperture < 1e-4 || objective.numerical_aperture > 1.7)
        node["na"].fail("the NA is not from 0.0001 to 1.7", "Give the objective's numerical aperture, such as 0.55");
    if (objective.magnification < 1e-3 || objective.magnification > 1e4)
        node["magnification"].fail("the magnification is not from 0.001 to 10000", "Give a number such as 50");
    return objective;
}

std::string element_lines(const Design& design, int after, const std::string& stem, FileSet::Contents& files) {
    std::string text;
    int masks = 0;
    for (const Element& element : design.elements) {
        masks += element.kind == Element::Kind::mask ? 1 : 0;
        if (element.after != after) continue;
        std::vector<std::string> keys;
        if (element.kind == Element::Kind::lens) keys.push_back("focal_length: " + written(element.focal_length));
        if (element.diameter > Length()) keys.push_back("diameter: " + written(element.diameter));
        if (element.width > Length())
            keys.push_back(fmt::format("size: [{}, {}]", written(element.width), written(element.height)));
        if (element.kind == Element::Kind::mask) {
            const std::string name = fmt::format("{}-mask{}.npy", stem, masks);
            files[name] = mask_file(element);
            keys.push_back(fmt::format("field: {}, pitch: {}", yaml_quoted(name), written(element.pitch)));
        }
        text += fmt::format("  - {}: {{{}{}}}\n", element_names[static_cast<int>(element.kind)], fmt::join(keys, ", "),
                            offset_entry(element.offset));
    }
    return text;
}

std::string objective_entry(const Design& design) {
    if (!design.objective) return "";
    return fmt::format(", objective: {{na: {:.10g}, magnification: {:.10g}}}", design.objective->numerical_aperture,
                       design.objective->magnification);
}

}  // namespace lightbench::twin

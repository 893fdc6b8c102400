#include "sim/twin/design_parts.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace lightbench::twin {
namespace {

constexpr std::size_t most_regions = 100;

void check_class_name(const std::string& name, const yaml::Node& node) {
    const auto plain = [](unsigned char letter) { return std::isalnum(letter) != 0 || letter == '_' || letter == '-'; };
    if (name.empty() || name.size() > 64 || !std::ranges::all_of(name, plain))
        node.fail(fmt::format("'{}' cannot name a class", name), "Use up to 64 letters, digits, '_' and '-'");
}

}  // namespace

Length positive_length(const yaml::Node& node) {
    const auto length = node.as<Length>();
    if (length <= Length()) node.fail(fmt::format("{} is not above zero", node.text()), "Give a positive length");
    return length;
}

Offset read_offset(const yaml::Node& plane) {
    const auto node = plane.find("offset");
    if (!node) return {};
    const auto parts = node->items(2);
    return {parts[0].as<Length>(), parts[1].as<Length>()};
}

Material read_material(const yaml::Node& node) {
    return node.blame([&] { return Material::named(node.text()); });
}

Fraction read_share(const yaml::Node& node) {
    const auto share = node.as<Fraction>();
    if (share < Fraction() || share > 100_percent)
        node.fail(node.text() + " is not from 0 to 100 %", "Give a percentage in that range");
    return share;
}

Polarization read_polarization(const yaml::Node& node) {
    if (node.text().find_first_of("0123456789") != std::string::npos) return {.angle = node.as<Angle>()};
    return {node.choice({"left", "right"}) == 0 ? Polarization::Kind::left : Polarization::Kind::right};
}

std::optional<Plate> read_plate(const yaml::Node& entry, int after) {
    const auto polarizer = entry.find("polarizer");
    const auto wave_plate = entry.find("wave_plate");
    if (!polarizer && !wave_plate) return std::nullopt;
    if (entry.entries().size() > 1) entry.fail("a plate shares its entry", "Start each part with its own '-'");
    if (polarizer) {
        polarizer->allow_keys({"angle", "leak"});
        const Plate plate{after, (*polarizer)["angle"].as<Angle>(), polarizer->get("leak", Fraction())};
        if (plate.across < Fraction() || !plate.is_polarizer())
            (*polarizer)["leak"].fail("the leak is out of range", "Give a share from 0 to under 100 %");
        return plate;
    }
    const yaml::Node& node = wave_plate->allow_keys({"angle", "retardance", "at"});
    const Plate plate{after, node["angle"].as<Angle>(), 100_percent, node["retardance"].as<Angle>(),
                      node.get("at", Length())};
    if (node.find("at") && plate.at <= Length())
        node["at"].fail("this is not a wavelength", "Give the one at which the plate has this retardance");
    return plate;
}

std::vector<Region> read_regions(const yaml::Node& node, const OutputPlane& output) {
    const auto size = node.allow_keys({"size", "at"})["size"].as<Length>();
    if (size <= Length()) node["size"].fail("the regions have no size", "Give the side of a square");
    const auto entries = node["at"].entries();
    if (entries.size() < 2 || entries.size() > most_regions)
        node["at"].fail(fmt::format("there are {} regions", entries.size()), "Give 2 to 100, as 'class: [x, y]'");
    std::vector<Region> regions;
    for (const auto& [name, centre] : entries) {
        check_class_name(name, centre);
        const auto parts = centre.items(2);
        const Region region{name, {parts[0].as<Length>(), parts[1].as<Length>()}, size};
        const auto reaches_past = [&](Length middle, int pixels) {
            return abs(middle) + size / 2 > (pixels / 2.0 + 1e-6) * output.pitch;
        };
        if (reaches_past(region.centre.x, output.pixels.columns) || reaches_past(region.centre.y, output.pixels.rows))
            centre.fail("the region reaches past the sensor", "Give its centre from the sensor's, and keep it inside");
        for (const Region& other : regions) {
            if (std::max(abs(other.centre.x - region.centre.x), abs(other.centre.y - region.centre.y)) < size * 0.999)
                centre.fail("the region overlaps that of '" + other.name + "'", "Move it, or lower the size");
        }
        regions.push_back(region);
    }
    return regions;
}

std::string written(Length length, Length unit) {
    return fmt::format("{:.10g} {}", length / unit, unit == 1_um ? "um" : "nm");
}

std::string offset_entry(const Offset& offset) {
    return offset == Offset() ? "" : fmt::format(", offset: [{}, {}]", written(offset.x), written(offset.y));
}

std::string yaml_quoted(std::string_view name) {
    std::string text = "'";
    for (const char letter : name) text.append(letter == '\'' ? 2 : 1, letter);
    return text + "'";
}

std::string text_of(const Polarization& polarization) {
    if (polarization.kind == Polarization::Kind::linear) return fmt::format("{:.10g} deg", polarization.angle / 1_deg);
    return polarization.kind == Polarization::Kind::left ? "left" : "right";
}

std::string plate_lines(const Design& design, int after) {
    std::string text;
    for (const Plate& plate : design.plates) {
        if (plate.after != after) continue;
        text += fmt::format("  - {}: {{angle: {:.10g} deg", plate.is_polarizer() ? "polarizer" : "wave_plate",
                            plate.angle / 1_deg);
        if (!plate.is_polarizer()) {
            text += fmt::format(", retardance: {:.10g} deg", plate.retardance / 1_deg);
        } else if (plate.across > Fraction()) {
            text += fmt::format(", leak: {:.10g} %", plate.across / 1_percent);
        }
        text += plate.at > Length() ? fmt::format(", at: {:.10g} nm}}\n", plate.at / 1_nm) : "}\n";
    }
    return text;
}

std::string region_lines(const Design& design) {
    if (design.regions.empty()) return {};
    std::string text = fmt::format("regions:\n  size: {:.10g} um\n  at:\n", design.regions.front().size / 1_um);
    for (const auto& [name, centre, size] : design.regions)
        text += fmt::format("    '{}': [{:.10g} um, {:.10g} um]\n", name, centre.x / 1_um, centre.y / 1_um);
    return text;
}

}  // namespace lightbench::twin

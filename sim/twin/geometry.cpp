#include "sim/twin/geometry.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "sim/twin/element_file.hpp"

namespace lightbench::twin {
namespace {

/// Calls `visit(name, quantity)`.
template <class AnyDesign, class Visit>
void for_each_term(AnyDesign& design, Visit visit) {
    const auto place = [&](const std::string& part, auto& offset) {
        visit(part + ".x", offset.x);
        if (!design.slab) visit(part + ".y", offset.y);
    };
    place("object", design.input.offset);
    for (int gap = 0; gap < design.gap_count(); ++gap) visit(fmt::format("gap{}", gap + 1), design.gap(gap).length);
    for (int layer = 0; layer < design.layer_count(); ++layer) {
        const std::string name = fmt::format("layer{}", layer + 1);
        place(name, design.layer(layer).offset);
        if (!design.slab) visit(name + ".rotation", design.layer(layer).rotation);
    }
    std::array<int, element_names.size()> counts{};
    for (auto& element : design.elements) {
        const auto kind = static_cast<std::size_t>(element.kind);
        const std::string name = fmt::format("{}{}", element_names[kind], ++counts[kind]);
        place(name, element.offset);
        if (element.kind == Element::Kind::lens) visit(name + ".focal_length", element.focal_length);
    }
    for (int count = 0; auto& plate : design.plates) visit(fmt::format("plate{}.angle", ++count), plate.angle);
    place("sensor", design.output.offset);
    if (design.slab) return;
    visit("sensor.rotation", design.output.rotation);
    visit("beam.tilt.x", design.illumination.tilt_x);
    visit("beam.tilt.y", design.illumination.tilt_y);
}

}  // namespace

std::vector<GeometryTerm> geometry_of(const Design& design) {
    std::vector<GeometryTerm> terms;
    for_each_term(design, [&]<Dimension D>(const std::string& name, Quantity<D> value) {
        terms.push_back({name, D, value.si()});
    });
    return terms;
}

GeometryTerm geometry_term(const Design& design, const std::string& name) {
    std::vector<std::string> names;
    for (const GeometryTerm& term : geometry_of(design)) {
        if (term.name == name) return term;
        names.push_back(term.name);
    }
    throw Error(Cause::not_found, "the design has no '" + name + "'", suggest(name, names));
}

Design moved(Design design, const std::map<std::string, double>& changes) {
    if (changes.empty()) return design;
    for (const auto& [name, change] : changes) geometry_term(design, name);
    for_each_term(design, [&]<Dimension D>(const std::string& name, Quantity<D>& value) {
        if (const auto change = changes.find(name); change != changes.end())
            value += Quantity<D>::from_si(change->second);
    });
    return design;
}

}  // namespace lightbench::twin

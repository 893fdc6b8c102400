#include "sim/twin/design.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <span>

#include "sim/twin/cache_key.hpp"

namespace lightbench::twin {
namespace {

template <class Part>
bool is(const std::variant<Gap, Layer>& entry) {
    return std::holds_alternative<Part>(entry);
}

template <class Part, class Entries>
auto& nth(Entries& stack, int index, std::string_view noun) {
    int seen = 0;
    for (auto& entry : stack) {
        if (is<Part>(entry) && seen++ == index) return std::get<Part>(entry);
    }
    throw Error(Cause::not_found, fmt::format("the design has no {} {}", noun, index + 1),
                fmt::format("It has {} of them, counted from the input", seen));
}

/// The places in the stack at which the device begins and ends. With no device, the end lies before the beginning.
std::pair<int, int> device_span(const Design& design) {
    if (design.layer_count() == 0 && !design.elements.empty())
        return {design.elements.front().after, design.elements.back().after};
    const auto& stack = design.stack;
    return {static_cast<int>(std::ranges::find_if(stack, is<Layer>) - stack.begin()),
            static_cast<int>(std::find_if(stack.rbegin(), stack.rend(), is<Layer>).base() - stack.begin())};
}

auto entry_of(const Design& design, int layer) {
    return std::ranges::find_if(design.stack,
                                [&](const auto& each) { return std::get_if<Layer>(&each) == &design.layer(layer); });
}

Image mirrored_in_x(Image values) {
    for (int y = 0; y < values.rows(); ++y) std::reverse(values.row(y), values.row(y) + values.columns());
    return values;
}

void turn_elements(std::vector<Element>& elements, int first, int end) {
    const std::span inner(std::ranges::lower_bound(elements, first, {}, &Element::after),
                          std::ranges::upper_bound(elements, end, {}, &Element::after));
    std::ranges::reverse(inner);
    for (Element& element : inner) {
        element.after = first + end - element.after;
        element.offset.x = -element.offset.x;
        for (Relief* part : {&element.real, &element.imaginary}) *part = Relief(mirrored_in_x(part->values()));
    }
}

/// The gaps just before and after a layer, or null where there is none.
std::pair<const Gap*, const Gap*> gaps_beside(const Design& design, int layer) {
    const auto& stack = design.stack;
    const auto entry = entry_of(design, layer);
    return {entry == stack.begin() ? nullptr : std::get_if<Gap>(&entry[-1]),
            entry + 1 == stack.end() ? nullptr : std::get_if<Gap>(&entry[1])};
}

}  // namespace

Relief::Relief(Image values)
    : values_(std::make_shared<const Image>(std::move(values))),
      fingerprint_(Key(shape(), fingerprint_of(values_->values())).fingerprint()) {
    if (values_->empty()) return;
    range_ = {values_->data()[0], values_->data()[0]};
    for (const float value : values_->values())
        range_ = {std::min(range_.first, value), std::max(range_.second, value)};
}

double Layer::radians_per_unit(Length wavelength) const {
    if (kind == Kind::phase) return 1;
    return 2 * std::numbers::pi * (material.index(wavelength) - 1) * (step / wavelength);
}

int Design::layer_count() const { return static_cast<int>(std::ranges::count_if(stack, is<Layer>)); }
int Design::gap_count() const { return static_cast<int>(std::ranges::count_if(stack, is<Gap>)); }
Layer& Design::layer(int index) { return nth<Layer>(stack, index, "layer"); }
const Layer& Design::layer(int index) const { return nth<Layer>(stack, index, "layer"); }
Gap& Design::gap(int index) { return nth<Gap>(stack, index, "gap"); }
const Gap& Design::gap(int index) const { return nth<Gap>(stack, index, "gap"); }

bool Design::stands_alone(int layer) const {
    const auto [before, after] = gaps_beside(*this, layer);
    const auto place = entry_of(*this, layer) - stack.begin();
    const auto pins_it = [&](const Element& element) {
        return !element.is_round() && (element.after == place || element.after == place + 1);
    };
    return before != nullptr && after != nullptr && before->length != Length() && after->length != Length() &&
           std::ranges::none_of(elements, pins_it);
}

Layer::Facing Design::facing(int layer) const {
    const auto [before, after] = gaps_beside(*this, layer);
    const auto is_air = [](const Gap* gap) { return gap != nullptr && gap->medium == Material(); };
    return this->layer(layer).facing.value_or(is_air(before) && !is_air(after) ? Layer::Facing::input
                                                                               : Layer::Facing::output);
}

Design turned_round(const Design& design) {
    Design turned = design;
    if (turned.layer_count() == 0 && turned.elements.empty()) return turned;
    const auto [first, end] = device_span(design);
    turn_elements(turned.elements, first, end);
    if (first == end) return turned;
    std::reverse(turned.stack.begin() + first, turned.stack.begin() + end);
    const auto inner_begin = std::ranges::upper_bound(turned.plates, first, {}, &Plate::after);
    const std::span inner(inner_begin, std::ranges::lower_bound(turned.plates, end, {}, &Plate::after));
    std::ranges::reverse(inner);
    for (Plate& plate : inner) {
        plate.after = first + end - plate.after;
        plate.angle = -plate.angle;
    }
    for (int index = 0; index < turned.layer_count(); ++index) {
        Layer& layer = turned.layer(index);
        Image mirrored = mirrored_in_x(layer.relief.values());
        // In a mirror, each fin is turned the other way.
        if (layer.conversion) std::ranges::transform(mirrored.values(), mirrored.data(), std::negate());
        layer.relief = Relief(std::move(mirrored));
        layer.offset.x = -layer.offset.x;
        layer.rotation = -layer.rotation;
        layer.facing.reset();
        const bool faced_input = design.facing(turned.layer_count() - 1 - index) == Layer::Facing::input;
        const auto facing = faced_input ? Layer::Facing::output : Layer::Facing::input;
        if (layer.kind == Layer::Kind::levels && turned.facing(index) != facing) layer.facing = facing;
    }
    return turned;
}

Design without_device(const Design& design) {
    Design bare = design;
    bare.stack = {Gap()};
    bare.plates.clear();
    bare.elements.clear();
    const auto [first, end] = device_span(design);
    for (int place = 0; place <= std::ssize(design.stack); ++place) {
        for (Element element : design.elements) {
            if (element.after != place || (place >= first && place <= end)) continue;
            element.after = static_cast<int>(bare.stack.size());
            bare.elements.push_back(element);
            bare.stack.emplace_back(Gap());
        }
        const auto* gap = place < std::ssize(design.stack) ? std::get_if<Gap>(&design.stack[place]) : nullptr;
        if (gap != nullptr) std::get<Gap>(bare.stack.back()).length += gap->length;
    }
    for (Plate plate : design.plates) {
        if (plate.after > first && plate.after < end) continue;
        plate.after = 0;
        bare.plates.push_back(plate);
    }
    return bare;
}

}  // namespace lightbench::twin

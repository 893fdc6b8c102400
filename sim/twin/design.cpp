#include "sim/twin/design.hpp"

#include <fmt/format.h>

#include <algorithm>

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

}  // namespace

Relief::Relief(Image values)
    : values_(std::make_shared<const Image>(std::move(values))),
      fingerprint_(Key(shape(), fingerprint_of(values_->values())).fingerprint()) {}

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

Design turned_round(const Design& design) {
    Design turned = design;
    if (turned.layer_count() == 0) return turned;
    auto& stack = turned.stack;
    std::reverse(std::ranges::find_if(stack, is<Layer>), std::find_if(stack.rbegin(), stack.rend(), is<Layer>).base());
    for (int index = 0; index < turned.layer_count(); ++index) {
        Layer& layer = turned.layer(index);
        Image mirrored = layer.relief.values();
        for (int y = 0; y < mirrored.rows(); ++y) std::reverse(mirrored.row(y), mirrored.row(y) + mirrored.columns());
        layer.relief = Relief(std::move(mirrored));
        layer.offset.x = -layer.offset.x;
    }
    return turned;
}

Design without_device(const Design& design) {
    Gap air;
    for (int index = 0; index < design.gap_count(); ++index) air.length += design.gap(index).length;
    return {design.input, {air}, design.output};
}

}  // namespace lightbench::twin

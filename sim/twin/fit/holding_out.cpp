#include "sim/twin/fit/holding_out.hpp"

#include <algorithm>
#include <numeric>
#include <set>

namespace lightbench::twin {
namespace {

constexpr std::size_t most_images_fitted = 8;

/// The plane after the middle one, which is often the focus and so says most about the field.
void hold_out_a_plane(std::span<Capture> captures) {
    if (captures.size() < 5) return;
    std::vector<std::size_t> order(captures.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::stable_sort(order, {}, [&](std::size_t index) { return captures[index].distance; });
    captures[order[order.size() / 2 + 1]].held_out = true;
}

}  // namespace

void hold_out(const Design& design, std::span<Capture> captures, const FitOptions& options) {
    if (options.free_input) return hold_out_a_plane(captures);
    if (captures.empty() ||
        std::ranges::any_of(captures, [](const Capture& each) { return each.distance.has_value(); }))
        return;
    const auto try_holding = [&](auto matches, std::size_t least_left) {
        std::vector<std::size_t> leaving;
        std::multiset<Mounting> left;
        for (std::size_t index = 0; index < captures.size(); ++index) {
            if (captures[index].held_out || captures[index].device_out) continue;
            matches(index) ? leaving.push_back(index) : void(left.insert(captures[index].mounting));
        }
        const auto is_needed = [&](std::size_t index) { return !left.contains(captures[index].mounting); };
        if (left.size() < least_left || std::ranges::any_of(leaving, is_needed)) return;
        for (const std::size_t index : leaving) captures[index].held_out = true;
    };
    std::set<Length> lines;
    for (const Capture& capture : captures) lines.insert(capture.wavelength);
    const Length middle = *std::next(lines.begin(), std::ssize(lines) / 2);
    try_holding([&](std::size_t index) { return captures[index].amplitude == captures.back().amplitude; }, 3);
    if (lines.size() > 2) try_holding([&](std::size_t index) { return captures[index].wavelength == middle; }, 3);
    for (std::size_t last = captures.size(); !design.slab && last-- > 0;)
        try_holding([&](std::size_t index) { return index == last; }, most_images_fitted);
}

}  // namespace lightbench::twin

#include "sim/twin/regions.hpp"

#include <algorithm>

namespace lightbench::twin {
namespace {

template <class Visit>
void for_each_pixel(const Band<float>& rows, const Band<float>& columns, Visit visit) {
    for (int y = 0; y < rows.rows[0].count; ++y) {
        for (int x = 0; x < columns.rows[0].count; ++x)
            visit(rows.rows[0].first + y, columns.rows[0].first + x, rows.weights[y] * columns.weights[x]);
    }
}

}  // namespace

RegionMask::RegionMask(const Region& region, const OutputPlane& output) {
    const auto along = [&](Length middle, int pixels) {
        return cell_overlaps(Cells::uniform(pixels, output.pitch.si()),
                             Cells::uniform(1, region.size.si(), middle.si()), output.pitch.si());
    };
    y_ = along(region.centre.y, output.pixels.rows);
    x_ = along(region.centre.x, output.pixels.columns);
}

double RegionMask::sum_over(const Image& image) const {
    double sum = 0;
    for_each_pixel(y_, x_, [&](int y, int x, float share) { sum += share * image(y, x); });
    return std::max(sum, 0.0);
}

void RegionMask::add_to(Image& image, double value) const {
    for_each_pixel(y_, x_, [&](int y, int x, float share) { image(y, x) += static_cast<float>(share * value); });
}

std::vector<RegionMask> masks_of(const Design& design) {
    std::vector<RegionMask> masks;
    masks.reserve(design.regions.size());
    for (const Region& region : design.regions) masks.emplace_back(region, design.output);
    return masks;
}

std::vector<double> energies_in(std::span<const RegionMask> masks, const Image& output) {
    std::vector<double> energies(masks.size());
    std::ranges::transform(masks, energies.begin(), [&](const RegionMask& mask) { return mask.sum_over(output); });
    return energies;
}

}  // namespace lightbench::twin

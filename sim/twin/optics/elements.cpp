#include "sim/twin/optics/elements.hpp"

#include <algorithm>

#include "sim/twin/parallel.hpp"

namespace lightbench::twin {
namespace {

/// Across a disc.
constexpr double fewest_cells = 256;
constexpr double most_cells = 2048;
constexpr double cells_per_cycle = 16;

/// The area that a disc at the origin shares with the rectangle from there to (x, y), with the sign of x y.
double corner_area(double x, double y, double radius) {
    const double width = std::min(std::abs(x), radius);
    const double height = std::min(std::abs(y), radius);
    const auto arc_at = [&](double position) { return std::sqrt((radius - position) * (radius + position)); };
    const auto under_arc = [&](double to) { return (to * arc_at(to) + radius * radius * std::asin(to / radius)) / 2; };
    const double flat = std::min(width, arc_at(height));
    return std::copysign(flat * height + under_arc(width) - under_arc(flat), x * y);
}

double open_share(double left, double right, double top, double bottom, double radius) {
    const auto squared = [](double x, double y) { return x * x + y * y; };
    if (squared(std::max(-left, right), std::max(-top, bottom)) <= radius * radius) return 1;
    if (squared(std::clamp(0.0, left, right), std::clamp(0.0, top, bottom)) >= radius * radius) return 0;
    const double area = corner_area(right, bottom, radius) - corner_area(left, bottom, radius) -
                        corner_area(right, top, radius) + corner_area(left, top, radius);
    return std::clamp(area / ((right - left) * (bottom - top)), 0.0, 1.0);
}

void split_cells(Screen& screen, int axis, double pitch) {
    const std::vector<double> coarse = std::move(screen.cells[axis].edges);
    std::vector<double>& edges = screen.cells[axis].edges = {coarse.front()};
    std::vector<int> parents;
    for (int cell = 0; cell + 1 < std::ssize(coarse); ++cell) {
        const double pieces = std::max(1.0, std::round((coarse[cell + 1] - coarse[cell]) / pitch));
        for (int piece = 1; piece <= pieces; ++piece) {
            edges.push_back(std::lerp(coarse[cell], coarse[cell + 1], piece / pieces));
            parents.push_back(cell);
        }
    }
    for (auto* sheets : {&screen.sheets, &screen.masks}) {
        for (Sheet& sheet : *sheets) {
            std::vector<int> features = parents;
            for (int& feature : features) feature = sheet.features[axis][feature];
            sheet.features[axis] = std::move(features);
        }
    }
}

}  // namespace

double length_in_air(const Space& space, double wavelength) {
    double length = 0;
    for (const Space::Slab& slab : std::span(space.slabs, space.media))
        length += slab.length / (slab.cutoff * wavelength);
    return length;
}

double finest_pitch_of_elements(const Path& path) {
    double finest = HUGE_VAL;
    for (const Element& element : path.design.elements) {
        for (const Length detail : {element.pitch, element.diameter / 4, element.width / 4, element.height / 4}) {
            if (detail > Length()) finest = std::min(finest, detail.si());
        }
    }
    // The outermost ray of a parallel beam, which each layer may spread over its whole width.
    double height = 0;
    double slope = 0;
    for (std::size_t index = 0; index < path.spaces.size(); ++index) {
        const Screen& screen = path.screens[index];
        const double half_width = std::max(screen.cells[y_axis].half_width(), screen.cells[x_axis].half_width());
        if (std::abs(height) > half_width) slope *= half_width / std::abs(height);
        if (std::abs(height) > half_width || !screen.is_clear()) height = std::copysign(half_width, height);
        for (const Lens& lens : screen.lenses) {
            slope -= height / lens.focal_length;
            const double aside = std::hypot(lens.centre[y_axis], lens.centre[x_axis]) / std::abs(lens.focal_length);
            finest = std::min(finest, path.wavelength.si() / (2 * std::sin(std::atan(std::abs(slope) + aside))));
        }
        height += slope * length_in_air(path.spaces[index], path.wavelength.si());
    }
    return finest;
}

void adapt_cells(Screen& screen, const PerAxis<Grid>* grids) {
    for (const int axis : {y_axis, x_axis}) {
        std::vector<double>& edges = screen.cells[axis].edges;
        double highest_frequency = HUGE_VAL;
        if (grids != nullptr) {
            const Grid& grid = (*grids)[axis];
            for (double& edge : edges) edge = std::clamp(edge, -grid.taper.end, grid.taper.end);
            highest_frequency = 0;
            for (const double carrier : grid.carriers)
                highest_frequency = std::max(highest_frequency, std::abs(carrier));
            highest_frequency += 0.5 / grid.spacing;
        }
        if (screen.discs.empty()) continue;
        const double width = edges.back() - edges.front();
        split_cells(screen, axis,
                    width / std::clamp(cells_per_cycle * highest_frequency * width, fewest_cells, most_cells));
    }
}

void apply_stops(const Design& design, const Screen& screen, Field& values) {
    for (const Sheet& sheet : screen.masks) {
        const Image& real = design.elements[sheet.layer].real.values();
        const Image& imaginary = design.elements[sheet.layer].imaginary.values();
        for_each_cell(sheet, [&](int y, int x, int row, int column) {
            values(y, x) *= std::complex(real(row, column), imaginary(row, column));
        });
    }
    const std::vector<double>& rows = screen.cells[y_axis].edges;
    const std::vector<double>& columns = screen.cells[x_axis].edges;
    for (const auto& [centre, radius] : screen.discs) {
        for (int y = 0; y < values.rows(); ++y) {
            for (int x = 0; x < values.columns(); ++x) {
                values(y, x) *=
                    static_cast<float>(open_share(columns[x] - centre[x_axis], columns[x + 1] - centre[x_axis],
                                                  rows[y] - centre[y_axis], rows[y + 1] - centre[y_axis], radius));
            }
        }
    }
}

bool has_lens_samples(const Screen& screen, const PerAxis<Grid>& grids) {
    return !screen.lenses.empty() || std::isfinite(std::min(grids[y_axis].taper.end, grids[x_axis].taper.end));
}

Field lens_samples(const Screen& screen, const PerAxis<Grid>& grids, Length wavelength) {
    const auto position = [&](int axis, int sample) { return grids[axis].first() + sample * grids[axis].spacing; };
    const auto kept = [&](int axis, int sample) {
        const auto [end, width] = grids[axis].taper;
        return TransferLaw::smooth_step(static_cast<float>((end - std::abs(position(axis, sample))) / width));
    };
    Field samples({grids[y_axis].count, grids[x_axis].count});
    parallel_ranges(samples.rows(), samples.columns(), [&](int begin, int end) {
        for (int y = begin; y < end; ++y) {
            for (int x = 0; x < samples.columns(); ++x) {
                // A lens evens out the lengths of all the paths to its focus.
                double lead = 0;
                for (const auto& [centre, focal_length] : screen.lenses) {
                    const double squared = std::norm(
                        std::complex(position(x_axis, x) - centre[x_axis], position(y_axis, y) - centre[y_axis]));
                    lead += squared / (std::copysign(std::sqrt(squared + focal_length * focal_length), focal_length) +
                                       focal_length);
                }
                const double turns = lead / wavelength.si();
                samples(y, x) = std::polar(kept(y_axis, y) * kept(x_axis, x),
                                           static_cast<float>(-2 * std::numbers::pi * (turns - std::floor(turns))));
            }
        }
    });
    return samples;
}

void add_elements_to_key(Key& key, const Path& path, const Screen& screen) {
    for (const Sheet& sheet : screen.masks) {
        const Element& mask = path.design.elements[sheet.layer];
        key.add(mask.real.fingerprint(), mask.imaginary.fingerprint(), fingerprint_of<int>(sheet.features[y_axis]),
                fingerprint_of<int>(sheet.features[x_axis]));
    }
    for (const Disc& disc : screen.discs) key.add("disc", disc);
    for (const Lens& lens : screen.lenses) key.add("lens", lens, path.wavelength);
}

}  // namespace lightbench::twin

#include "sim/twin/optics/slices.hpp"

#include <algorithm>
#include <map>
#include <mutex>

#include "sim/twin/backend/cpu.hpp"
#include "sim/twin/backend/loops.hpp"
#include "sim/twin/parallel.hpp"

namespace lightbench::twin {
namespace {

using std::numbers::pi;

/// Part of an array over a layer's features.
struct Patch {
    int top = 0;
    int left = 0;
    Image values;
};

double sinc(double x) { return x == 0 ? 1 : std::sin(pi * x) / (pi * x); }
int frequency_of(int bin, int count) { return bin < count / 2 ? bin : bin - count; }

int margin_for(const Layer& layer, const ReliefPlan& plan, Length wavelength) {
    const double stray = plan.slices > 0 ? std::max(1.6 * plan.depth, wavelength.si()) : 0;
    const double samples = std::max(16.0, stray * plan.samples / layer.pitch.si());
    if (samples > 1024) {
        throw Error(Cause::too_large, "a relief's features are too narrow for their depth to follow the light through",
                    "Check its pitch and step, or write 'relief: thin' at the top of the design");
    }
    return 2 * static_cast<int>(std::ceil(samples / 2));
}

int side_for(Shape cells, int margin) {
    const int whole = 2 * (std::max(cells.rows, cells.columns) + margin);
    return 32 * static_cast<int>(fast_length(std::min(whole, std::max(256, 5 * margin)) / 8.0) / 4);
}

/// How much of the height at `distance` past an edge comes from before it.
double share_before(double distance, double rounding, double spacing) {
    double across = std::erfc(std::abs(distance) / rounding / std::numbers::sqrt2) / 2;
    // A rounding much finer than the samples would fall between them. Those next to the edge follow it down evenly.
    if (std::abs(distance) < spacing) across = std::max(across, std::min(rounding / spacing, 1 / 3.0) / 5);
    return distance > 0 ? across : 1 - across;
}

/// The height at each sample, as a blend of the features near it. Past the layer's edge its last feature goes on.
Band<float> blend_of_features(int features, int per_feature, double rounding, int first, int count) {
    Band<float> band{features};
    for (int sample = first; sample < first + count; ++sample) {
        const double position = (sample + 0.5) / per_feature;
        const auto feature_at = [&](double at) {
            return std::clamp(static_cast<int>(std::floor(at)), 0, features - 1);
        };
        const double reach = rounding > 0 ? std::max(4.5 * rounding, 1.0 / per_feature) : 0;
        const int from = feature_at(position - reach);
        const int to = feature_at(position + reach);
        band.rows.push_back({from, to - from + 1, static_cast<int>(band.weights.size())});
        double below = 0;
        for (int feature = from; feature <= to; ++feature) {
            const double above = feature == to ? 1 : share_before(position - feature - 1, rounding, 1.0 / per_feature);
            band.weights.push_back(static_cast<float>(above - below));
            below = above;
        }
    }
    return band;
}

}  // namespace

/// The working memory for one tile at a time.
///
/// A slice takes the spectrum U to A U + F(w F^-1((G - A) U)), where A and G cross it in air and in glass, and w is 1
/// in glass and 0 in air. In the slice that holds the surface, w lies between, so that the phase along the axis is
/// exact and the result is continuous in the height.
class Slices::Tile {
public:
    explicit Tile(const Slices& slices)
        : s_(slices),
          side_(slices.side_),
          spectrum_(slices.forward_.allocate()),
          local_(slices.forward_.allocate()),
          scratch_(slices.forward_.allocate()),
          rows_(cpu_backend().allocate<Complex>(strip, spectrum_.columns)),
          partial_(slices.forward_.allocate()),
          cells_(slices.cells_forward_.allocate()),
          surface_(cpu_backend().allocate<float>(side_, spectrum_.columns)) {}

    /// `top` and `left` are of the tile's first cell that is its own.
    void move_to(int top, int left) {
        corner_ = {top, left};
        const auto& [ys, xs] = s_.to_samples_;
        const auto [first_row, rows] = features_along(y_axis);
        Image widened({rows, side_});
        for (int row = 0; row < widened.rows(); ++row) {
            const float* levels = s_.layer_.relief.values().row(first_row + row);
            for (int x = 0; x < side_; ++x) {
                const BandRow blend = xs.rows[2 * left + x];
                for (int i = 0; i < blend.count; ++i)
                    widened(row, x) += xs.weights[blend.start + i] * levels[blend.first + i];
            }
        }
        const auto floor = static_cast<float>(s_.plan_.lowest / s_.layer_.step.si());
        const auto top_slice = static_cast<float>(std::max(0, s_.plan_.slices - 1));
        std::vector<float> heights(side_);
        for (int y = 0; y < side_; ++y) {
            const BandRow blend = ys.rows[2 * top + y];
            loops::combine_rows(widened.row(blend.first - first_row), &ys.weights[blend.start], blend.count,
                                heights.data(), side_);
            float* surface = surface_.row(y);
            for (int x = 0; x < side_; ++x) {
                const float height = (heights[x] - floor) * s_.slices_per_level_;
                surface[x] = std::min(static_cast<float>(static_cast<int>(height + 1e-4F)), top_slice);
                heights[x] = height - surface[x];
            }
            loops::phasors(heights.data(), s_.slice_phase_, partial_.row(y), side_);
            const Complex per_chord = s_.per_chord_;
            for (Complex& value : std::span(partial_.row(y), side_)) value = (value - 1.0F) * per_chord;
        }
    }

    PerAxis<int> corner() const { return corner_; }

    /// A plane wave, in the direction that `incidence` has at the tile's middle. `leave` divides by it.
    void enter(const Incidence& incidence) {
        const int half = side_ / 2;
        PerAxis<int> bins{};
        for (const int axis : {y_axis, x_axis}) {
            const double cells = axis == y_axis ? s_.cells_.rows : s_.cells_.columns;
            const double middle =
                (corner_[axis] + std::min<double>(cells, corner_[axis] + half - s_.margin_)) / cells - 1;
            const double sine =
                std::clamp(incidence.at_centre[axis] + middle * incidence.more_at_edge[axis], -0.7, 0.7);
            bins[axis] = std::clamp(static_cast<int>(std::lround(sine / s_.bin_sine_)), -half / 4, half / 4);
            unwinding_[axis].resize(half);
            for (int cell = 0; cell < half; ++cell)
                unwinding_[axis][cell] = std::polar(1.0, -2 * pi * bins[axis] * cell / half);
        }
        const auto at = [&](const Buffer<Complex>& values, int count) -> Complex& {
            return values.row((bins[y_axis] + count) % count)[(bins[x_axis] + count) % count];
        };
        clear(spectrum_);
        const double cell_mean = sinc(1.0 * bins[y_axis] / half) * sinc(1.0 * bins[x_axis] / half);
        at(spectrum_, side_) = at(s_.entry_, half) * static_cast<float>(cell_mean * half * half);
    }

    void enter(const Field& arriving) {
        clear(spectrum_);
        clear(cells_);
        for_each_cell(0, [&](Complex& cell, int y, int x) { cell = arriving(y, x); });
        s_.cells_forward_(cells_, cells_, scratch_);
        for_each_frequency(s_.entry_, [](Complex& cell, Complex& sample, Complex weight) { sample = cell * weight; });
    }

    /// Keeps in `at_surface`, if given, what each sample's own surface slice multiplies by w.
    ///
    /// Each strip is transformed, weighted and transformed back while it is in the first cache. That leaves the
    /// spectrum transposed on the way, which the slices' symmetry allows.
    void cross(const Buffer<Complex>* at_surface = nullptr) {
        transpose_spectrum();
        for (int step = 0;; ++step) {
            for (int kx = 0; kx < side_; ++kx) {
                if (step > 0 && kx % strip == 0) s_.forward_.strip_to_rows(local_, kx, rows_);
                Complex* row = rows_.row(kx % strip);
                if (step > 0) {
                    loops::advance(spectrum_.row(kx), s_.through_air_.row(kx), s_.glass_less_air_.row(kx), row, side_);
                } else {
                    loops::multiply(spectrum_.row(kx), s_.glass_less_air_.row(kx), row, side_);
                }
                if (step < steps()) s_.inverse_.along_row(row, scratch_.row(kx));
            }
            if (step == steps()) return transpose_spectrum();
            const float slice = slice_at(step);
            for (int y = 0; y < side_; ++y) {
                if (y % strip == 0) s_.inverse_.strip_to_rows(scratch_, y, rows_);
                Complex* row = rows_.row(y % strip);
                for (int x = 0; at_surface != nullptr && x < side_; ++x) {
                    if (surface_.row(y)[x] == slice) at_surface->row(y)[x] = row[x];
                }
                loops::keep_below(surface_.row(y), slice, partial_.row(y), row, side_);
                s_.forward_.along_row(row, local_.row(y));
            }
        }
    }

    void leave(Field& leaving) {
        clear(cells_);
        for_each_frequency(s_.exit_, [](Complex& cell, Complex& sample, Complex weight) { cell = sample * weight; });
        s_.cells_inverse_(cells_, cells_, scratch_);
        unwind();
        for_each_cell(s_.margin_ / 2, [&](Complex& cell, int y, int x) { leaving(y, x) = cell; });
    }

    /// The transpose of `leave` and `cross`, where a transform is its own. Gives derivatives by the samples' levels.
    Image back(const Incidence& incidence, const Field& by_transmission) {
        const Buffer<Complex> at_surface = s_.forward_.allocate();
        enter(incidence);
        cross(&at_surface);
        clear(cells_);
        clear(spectrum_);
        for_each_cell(s_.margin_ / 2, [&](Complex& cell, int y, int x) { cell = by_transmission(y, x); });
        unwind();
        s_.cells_inverse_(cells_, cells_, scratch_);
        for_each_frequency(s_.exit_, [](Complex& cell, Complex& sample, Complex weight) { sample = cell * weight; });
        Image by_level({side_, spectrum_.columns});
        const Complex rate(0, s_.slice_phase_ * s_.slices_per_level_);
        for (int step = steps(); step-- > 0;) {
            const float slice = slice_at(step);
            s_.forward_(spectrum_, local_, scratch_);
            at_surface_of(slice, [&](int i) {
                const Complex by_weight = local_.data()[i] * at_surface.data()[i];
                by_level.data()[i] = (by_weight * rate * (partial_.data()[i] + s_.per_chord_)).real();
            });
            weigh(slice);
            s_.inverse_(local_, local_, scratch_);
            multiply(local_, s_.glass_less_air_, local_);
            loops::add_product(spectrum_.data(), s_.through_air_.data(), local_.data(), count());
            std::swap(spectrum_, local_);
        }
        return by_level;
    }

    /// The transpose of the blending in `move_to`.
    Patch on_features(const Image& by_level) const {
        const auto& [ys, xs] = s_.to_samples_;
        const auto [top, rows] = features_along(y_axis);
        const auto [left, columns] = features_along(x_axis);
        Patch patch{top, left, Image({rows, columns})};
        for (int y = 0; y < side_; ++y) {
            const BandRow down = ys.rows[2 * corner_[y_axis] + y];
            for (int j = 0; j < down.count; ++j) {
                float* sums = patch.values.row(down.first + j - top);
                for (int x = 0; x < side_; ++x) {
                    const BandRow across = xs.rows[2 * corner_[x_axis] + x];
                    const float share = ys.weights[down.start + j] * by_level(y, x);
                    for (int i = 0; i < across.count; ++i)
                        sums[across.first + i - left] += xs.weights[across.start + i] * share;
                }
            }
        }
        return patch;
    }

private:
    static constexpr int strip = PlaneTransform::strip;

    void transpose_spectrum() {
        loops::transpose(spectrum_.data(), spectrum_.columns, side_, side_, scratch_.data(), scratch_.columns);
        std::swap(spectrum_, scratch_);
    }

    /// The first feature that the tile blends, and how many.
    std::pair<int, int> features_along(int axis) const {
        const BandRow* rows = &s_.to_samples_[axis].rows[2 * corner_[axis]];
        return {rows[0].first, rows[side_ - 1].first + rows[side_ - 1].count - rows[0].first};
    }

    /// A thin relief is one slice of no depth.
    int steps() const { return std::max(1, s_.plan_.slices); }
    float slice_at(int step) const { return static_cast<float>(s_.from_air_ ? steps() - 1 - step : step); }
    int count() const { return static_cast<int>(spectrum_.size()); }
    static void clear(const Buffer<Complex>& values) { std::fill_n(values.data(), values.size(), Complex()); }
    void multiply(const Buffer<Complex>& a, const Buffer<Complex>& b, const Buffer<Complex>& product) const {
        loops::multiply(a.data(), b.data(), product.data(), count());
    }

    void unwind() const {
        const auto& [down, across] = unwinding_;
        for (int y = 0; y < std::ssize(down); ++y) {
            for (int x = 0; x < std::ssize(across); ++x) cells_.row(y)[x] *= down[y] * across[x];
        }
    }

    void weigh(float slice) const {
        for (int y = 0; y < side_; ++y)
            loops::keep_below(surface_.row(y), slice, partial_.row(y), local_.row(y), side_);
    }

    template <class Visit>
    void at_surface_of(float slice, Visit visit) const {
        for (int y = 0; y < side_; ++y) {
            for (int i = y * surface_.columns, end = i + side_; i < end; ++i) {
                if (surface_.data()[i] == slice) visit(i);
            }
        }
    }

    /// Those on the layer, and at least `inset` from the tile's edge, each with its place on the layer.
    template <class Visit>
    void for_each_cell(int inset, Visit visit) const {
        const int top = corner_[y_axis] - s_.margin_ / 2;
        const int left = corner_[x_axis] - s_.margin_ / 2;
        for (int y = std::max(inset, -top); y < std::min(side_ / 2 - inset, s_.cells_.rows - top); ++y) {
            for (int x = std::max(inset, -left); x < std::min(side_ / 2 - inset, s_.cells_.columns - left); ++x)
                visit(cells_.row(y)[x], top + y, left + x);
        }
    }

    template <class Visit>
    void for_each_frequency(const Buffer<Complex>& weights, Visit visit) const {
        const int half = side_ / 2;
        const auto wide = [&](int bin) { return bin < half / 2 ? bin : bin + half; };
        for (int y = 0; y < half; ++y) {
            for (int x = 0; x < half; ++x) visit(cells_.row(y)[x], spectrum_.row(wide(y))[wide(x)], weights.row(y)[x]);
        }
    }

    const Slices& s_;
    int side_;
    PerAxis<int> corner_{};
    PerAxis<std::vector<Complex>> unwinding_;  ///< One over the plane wave that entered, if one did.
    Buffer<Complex> spectrum_;
    Buffer<Complex> local_;
    Buffer<Complex> scratch_;
    Buffer<Complex> rows_;     ///< One strip.
    Buffer<Complex> partial_;  ///< w in each sample's surface slice.
    Buffer<Complex> cells_;
    Buffer<float> surface_;  ///< The number of that slice, from the bottom.
};

Slices::Slices(const Layer& layer, const ReliefPlan& plan, Length wavelength, bool from_air)
    : layer_(layer),
      plan_(plan),
      from_air_(from_air),
      cells_(plan.cells(layer.relief.shape())),
      margin_(margin_for(layer, plan, wavelength)),
      side_(side_for(cells_, margin_)),
      forward_(side_, Transform::forward),
      inverse_(side_, Transform::backward),
      cells_forward_(side_ / 2, Transform::forward),
      cells_inverse_(side_ / 2, Transform::backward) {
    const auto blend = [&](int features) {
        return blend_of_features(features, plan.samples, layer.rounding / layer.pitch, -margin_,
                                 features * plan.samples + side_);
    };
    bin_sine_ = wavelength / layer.pitch * plan.samples / side_;
    to_samples_ = {blend(layer.relief.shape().rows), blend(layer.relief.shape().columns)};
    slices_per_level_ = static_cast<float>(layer.step.si() / (plan.slices > 0 ? plan.slice_depth : plan.depth));
    slice_phase_ = static_cast<float>(layer.radians_per_unit(wavelength)) / slices_per_level_;
    per_chord_ = plan.slices > 0 ? 1.0F / (std::polar(1.0F, slice_phase_) - 1.0F) : 1;
    tabulate(wavelength);
}

Slices slices_of(const Path& path, int layer) {
    return {path.basis.design.layer(layer), path.reliefs[layer], path.basis.wavelength, path.arrives_from_air(layer)};
}

void Slices::tabulate(Length wavelength) {
    const double air = 1 / wavelength.si();
    const double glass = layer_.material.index(wavelength) * air;
    const double step = plan_.samples / layer_.pitch.si() / side_;
    // Evanescent waves decay whichever way they are taken. The floor keeps out subnormal numbers, which are slow.
    const auto across = [&](double length, double cutoff, int ky, int kx) {
        const double squared = cutoff * cutoff - step * step * (ky * ky + kx * kx);
        const double turns = length * std::sqrt(std::abs(squared));
        return squared > 0 ? std::polar(1.0, 2 * pi * turns) : std::exp(-2 * pi * std::min(std::abs(turns), 2.0));
    };
    const bool is_thin = plan_.slices == 0;
    const double samples = static_cast<double>(side_) * side_;
    through_air_ = forward_.allocate();
    glass_less_air_ = forward_.allocate();
    for (int y = 0; y < side_; ++y) {
        for (int x = 0; x < side_; ++x) {
            const int ky = frequency_of(y, side_);
            const int kx = frequency_of(x, side_);
            const auto in_air = across(plan_.slice_depth, air, ky, kx);
            through_air_.row(y)[x] = in_air;
            glass_less_air_.row(y)[x] = (is_thin ? 1.0 : across(plan_.slice_depth, glass, ky, kx) - in_air) / samples;
        }
    }

    const int half = side_ / 2;
    // A thin relief's samples turn flat as its rounding vanishes, so that it ends as flat features.
    const double flatness = is_thin ? std::exp(-6 * std::pow(layer_.rounding / layer_.pitch * plan_.samples, 2)) : 0;
    const double below = is_thin ? 0 : plan_.depth / 2;
    const double above = plan_.slices * plan_.slice_depth - below;
    entry_ = cells_forward_.allocate();
    exit_ = cells_forward_.allocate();
    for (int y = 0; y < half; ++y) {
        for (int x = 0; x < half; ++x) {
            if (y == half / 2 || x == half / 2) continue;
            const int ky = frequency_of(y, half);
            const int kx = frequency_of(x, half);
            const auto flat = [&](double count) { return sinc(ky / count) * sinc(kx / count); };
            // A cell's centre lies half a sample past that of its first sample.
            const auto to_centres = std::polar(1.0, pi * (ky + kx) / side_);
            const auto air_side = across(-above, air, ky, kx);
            const auto glass_side = across(-below, glass, ky, kx);
            entry_.row(y)[x] = (from_air_ ? air_side : glass_side) * 4.0 / to_centres / flat(half);

            exit_.row(y)[x] = (from_air_ ? glass_side : air_side) * to_centres * std::lerp(1.0, flat(side_), flatness) /
                              (flat(half) * samples);
        }
    }
}

void Slices::for_each_tile(const std::function<void(Tile&)>& work) const {
    const int stride = side_ / 2 - margin_;
    const int across = (cells_.columns + stride - 1) / stride;
    const int tiles = across * ((cells_.rows + stride - 1) / stride);
    parallel_ranges(tiles, SIZE_MAX, [&](int begin, int end) {
        Tile tile(*this);
        for (int index = begin; index < end; ++index) {
            tile.move_to(index / across * stride, index % across * stride);
            work(tile);
        }
    });
}

template <class Light>
Field Slices::crossed(const Light& arriving) const {
    Field leaving(cells_);
    for_each_tile([&](Tile& tile) {
        tile.enter(arriving);
        tile.cross();
        tile.leave(leaving);
    });
    return leaving;
}

Field Slices::transmission(const Incidence& incidence) const { return crossed(incidence); }
Field Slices::cross(const Field& arriving) const { return crossed(arriving); }

Image Slices::relief_gradient(const Incidence& incidence, const Field& by_transmission) const {
    std::map<PerAxis<int>, Patch> patches;
    std::mutex adding;
    for_each_tile([&](Tile& tile) {
        Patch patch = tile.on_features(tile.back(incidence, by_transmission));
        const std::scoped_lock lock(adding);
        patches[tile.corner()] = std::move(patch);
    });
    // Tiles overlap, and only a sum in a fixed order rounds the same way every time.
    Image sum(layer_.relief.shape());
    for (const auto& [corner, patch] : patches) {
        for (int y = 0; y < patch.values.rows(); ++y) {
            for (int x = 0; x < patch.values.columns(); ++x) sum(patch.top + y, patch.left + x) += patch.values(y, x);
        }
    }
    return sum;
}

}  // namespace lightbench::twin

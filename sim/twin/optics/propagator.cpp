#include "sim/twin/optics/propagator.hpp"

#include <algorithm>
#include <tuple>
#include <utility>

#include "common/metrics.hpp"
#include "sim/twin/optics/elements.hpp"
#include "sim/twin/optics/interpolation.hpp"
#include "sim/twin/optics/slices.hpp"
#include "sim/twin/optics/windowed_kernel.hpp"

namespace lightbench::twin {
namespace {

using std::numbers::pi;

void add_to_key(Key& key, const Grid& grid, const Cells& cells) {
    key.add(grid.count, grid.spacing, fingerprint_of<double>(grid.carriers), fingerprint_of<double>(cells.edges));
}

bool have_same_grids(const Layout& a, const Layout& b) {
    const auto samples = [](const PerAxis<Grid>& grids) {
        const auto& [y, x] = grids;
        return std::tie(y.count, y.spacing, y.carriers, x.count, x.spacing, x.carriers);
    };
    return std::ranges::equal(a.grids, b.grids, {}, samples, samples);
}

/// A sheet's own values, on the cells of its screen.
Field on_cells_of_screen(const Sheet& sheet, const Field& own) {
    const auto& [rows, columns] = sheet.features;
    Field values({static_cast<int>(rows.size()), static_cast<int>(columns.size())});
    for_each_cell(sheet, [&](int y, int x, int row, int column) { values(y, x) = own(row, column); });
    return values;
}

}  // namespace

Propagator::Propagator(Path path, std::shared_ptr<const Layout> layout, Backend& backend, SharedCache& cache,
                       const Transmissions& transmissions)
    : path_(std::move(path)),
      layout_(std::move(layout)),
      backend_(backend),
      cache_(cache),
      transmissions_(transmissions),
      by_phase_(path_.design.layer_count()) {
    if (path_.is_dark) return;
    for (std::size_t screen = 0; screen < path_.screens.size() && !path_.design.elements.empty(); ++screen)
        adapt_cells(path_.screens[screen], path_.spaces.empty() ? nullptr : &layout_->grids[screen]);
    if (!path_.screens[0].is_one_sheet()) {
        touching_input_ = shared(cache_, backend_, screen_key(0), path_.screens[0].shape().size(),
                                 [&] { return through_stops(0, layer_transmission(0)); });
    }
    for (std::size_t space = 0; space < path_.spaces.size(); ++space) {
        Fields& couplers = couplers_.emplace_back();
        for (const Coupling& coupling : couplings_at(space)) couplers.push_back(sampled_screen(space, &coupling));
        const bool is_plain = couplers.empty() && !path_.is_sliced(space);
        screens_.push_back(space == 0 ? through_lenses(0, sampled_beam())
                           : is_plain ? sampled_screen(space)
                                      : Buffer<Complex>());
        convolutions_.push_back(convolution(space, false));
    }
    to_pixels_ = {sensor_band(y_axis, Towards::cells), sensor_band(x_axis, Towards::cells)};
    backend_.finish();
}

BandBuffer<Complex> Propagator::band(const Grid& grid, const Cells& cells, double unit, Towards towards) const {
    Key key("band", unit, towards);
    add_to_key(key, grid, cells);
    return shared(cache_, backend_, key, grid.count + cells.count() * 3 * Grid::taps, [&] {
        const auto integrals = cell_integrals<Complex>(grid, cells, unit);
        return (towards == Towards::cells ? integrals : integrals.transposed()).uploaded(backend_);
    });
}

Buffer<Complex> Propagator::resample_screen(std::size_t screen, const Buffer<Complex>& values, Towards towards) const {
    if (screen == 0 && (path_.spaces.empty() || layout_->on_input_pixels)) return values;
    const auto along = [&](int axis) {
        const Grid& grid = layout_->grids[screen][axis];
        return band(grid, path_.screens[screen].cells[axis], grid.spacing, towards);
    };
    const PerAxis<BandBuffer<Complex>> bands{along(y_axis), along(x_axis)};
    auto result = backend_.resample(bands[y_axis], bands[x_axis], values);
    backend_.finish();
    return result;
}

BandBuffer<float> Propagator::sensor_band(int axis, Towards towards, int pass) const {
    const double pitch = path_.pixel_pitch;
    const auto oriented = [&](const Band<float>& band) {
        return (towards == Towards::cells ? band : band.transposed()).uploaded(backend_);
    };
    if (path_.spaces.empty()) return oriented(cell_overlaps(path_.screens[0].cells[axis], path_.pixels[axis], pitch));
    const Grid& grid = layout_->grids.back()[axis];
    const double blur = path_.blur;
    const int passes = axis == y_axis ? layout_->sensor_passes : 1;
    Key key("sensor band", pitch, blur, towards, pass, passes);
    add_to_key(key, grid, path_.pixels[axis]);
    const double reach = pitch / grid.spacing + 4 * Grid::taps + 8 * blur / grid.spacing;
    return shared(cache_, backend_, key, static_cast<std::size_t>(reach) * path_.pixels[axis].count(), [&] {
        const auto sharp = cell_integrals<float>(grid, path_.pixels[axis], pitch);
        return oriented((blur == 0 ? sharp : blurred(sharp, blur / grid.spacing)).thinned(pass, passes));
    });
}

template <class T>
Buffer<T> Propagator::turned(std::size_t plane, const Buffer<T>& values, Angle angle) const {
    return angle == Angle() || !values.memory ? values : on_turned_axes(backend_, values, layout_->grids[plane], angle);
}

Buffer<Complex> Propagator::through_slices(std::size_t screen, const Buffer<Complex>& arriving) const {
    const auto means = [&](int axis) {
        const Grid& grid = layout_->grids[screen][axis];
        const Cells& cells = path_.screens[screen].cells[axis];
        return band({grid.count, grid.spacing}, cells, cells.edges[1] - cells.edges[0], Towards::cells);
    };
    const Field on_cells = downloaded(backend_, backend_.resample(means(y_axis), means(x_axis), arriving));
    const Field leaving = slices_of(path_, path_.screens[screen].sheets[0].layer).cross(on_cells);
    return resample_screen(screen, uploaded(backend_, leaving), Towards::samples);
}

Buffer<Complex> Propagator::sampled_beam() const {
    const Illumination& beam = path_.design.illumination;
    if (beam == Illumination()) return {};
    const auto& [y, x] = layout_->grids[0];
    const PerAxis<double> centre{path_.screens[0].cells[y_axis].centre, path_.screens[0].cells[x_axis].centre};
    const Key key("beam", beam, path_.wavelength, centre, y.count, y.spacing, x.count, x.spacing);
    return shared(cache_, backend_, key, Shape{y.count, x.count}.size(), [&] {
        const auto along = [&](int axis, Angle tilt) {
            const Grid& grid = layout_->grids[0][axis];
            Band<Complex> column{1};
            for (int sample = 0; sample < grid.count; ++sample) {
                const double at = centre[axis] + grid.first() + sample * grid.spacing;
                const double path = at * (std::sin(tilt.si()) + beam.curvature.si() * at / 2);
                // The floor keeps subnormal numbers, which are slow, out of the transforms.
                const double size = std::exp(-std::min(beam.falloff.si() * at * at, 15.0));
                column.rows.push_back({0, 1, sample});
                column.weights.emplace_back(std::polar(size, 2 * pi * path / path_.wavelength.si()));
            }
            return column.uploaded(backend_);
        };
        const PerAxis<BandBuffer<Complex>> profiles{along(y_axis, beam.tilt_y), along(x_axis, beam.tilt_x)};
        const auto one = uploaded(backend_, Field({1, 1}, 1));
        auto product = backend_.resample(profiles[y_axis], profiles[x_axis], one);
        backend_.finish();
        return product;
    });
}

/// It is its own transpose.
void Propagator::add_background(Image& image) const {
    const double share = path_.design.output.background.si();
    if (share == 0) return;
    const auto stray = static_cast<float>(share * sum_of(image.values()) / static_cast<double>(image.size()));
    for (float& value : image.values()) value += stray;
}

Buffer<Complex> Propagator::layer_transmission(std::size_t screen) const {
    const Shape cells = path_.screens[screen].shape();
    Buffer<Complex> product;
    for (const Sheet& sheet : path_.screens[screen].sheets) {
        if (sheet.layer == Sheet::input) continue;
        auto values = transmissions_.of(path_, sheet.layer);
        if (!sheet.fills_screen(path_.cells_of_layer(sheet.layer)))
            values = uploaded(backend_, on_cells_of_screen(sheet, downloaded(backend_, values)));
        product = product.memory ? backend_.product(product, values) : values;
        backend_.finish();
    }
    return product.memory ? product : uploaded(backend_, Field(cells, 1));
}

Key Propagator::screen_key(std::size_t screen) const {
    Key key("screen");
    for (const Cells& cells : path_.screens[screen].cells) key.add(fingerprint_of<double>(cells.edges));
    for (const Sheet& sheet : path_.screens[screen].sheets) {
        if (sheet.layer == Sheet::input) continue;
        key.add(Transmissions::fingerprint(path_, sheet.layer), fingerprint_of<int>(sheet.features[y_axis]),
                fingerprint_of<int>(sheet.features[x_axis]));
    }
    add_elements_to_key(key, path_, path_.screens[screen]);
    return key;
}

Buffer<Complex> Propagator::sampled_screen(std::size_t screen, const Coupling* coupling) const {
    Key key = screen_key(screen);
    if (coupling != nullptr) key.add(coupling->plus, coupling->minus, coupling->plain);
    for (const Grid& grid : layout_->grids[screen])
        key.add(grid.count, grid.spacing, fingerprint_of<double>(grid.carriers), grid.taper);
    const auto& [y, x] = layout_->grids[screen];
    return shared(cache_, backend_, key, Shape{y.count, x.count}.size(), [&] {
        const auto cells = coupling != nullptr ? coupled_transmission(screen, *coupling) : layer_transmission(screen);
        return through_lenses(screen, resample_screen(screen, through_stops(screen, cells), Towards::samples));
    });
}

ConvolutionAxis Propagator::convolution_axis(std::size_t space, int axis, bool transposed, int pass) const {
    const Crossing& crossing = layout_->crossings[space][axis];
    const Grid& from = layout_->grids[space][axis];
    const Grid& to = layout_->grids[space + 1][axis];
    const Cells& next = space + 1 < path_.screens.size() ? path_.screens[space + 1].cells[axis] : path_.pixels[axis];
    const int passes = axis == y_axis && is_crossed_in_passes(space) ? layout_->sensor_passes : 1;
    const int out_period = crossing.out_period / passes;
    const int out_count = (to.count - pass + passes - 1) / passes;
    const double first = to.first() + pass * to.spacing;
    // Each grid moves with its plane, so an offset is only a tilt of the spectrum.
    const double shift =
        (transposed ? -1 : 1) * (next.centre + first - path_.screens[space].cells[axis].centre - from.first());
    const double pixel = space == 0 && layout_->on_input_pixels ? from.spacing : 0;
    const int half = crossing.half_band;
    const Key key("weights", half, crossing.in_period, crossing.law.frequency_step, crossing.band_limit, shift, pixel);
    const auto buffer = shared(cache_, backend_, key, 2 * half + 1, [&] {
        std::vector<Complex> weights(2 * half + 1);
        for (int k = 0; k <= half; ++k) {
            const double frequency = k * crossing.law.frequency_step;
            const double angle = pi * frequency * pixel;
            const double size = (angle == 0 ? 1 : std::sin(angle) / angle) / crossing.in_period *
                                TransferLaw::smooth_step(static_cast<float>(5 * (1 - frequency / crossing.band_limit)));
            weights[half + k] = size * std::polar(1.0, 2 * pi * frequency * shift);
            weights[half - k] = std::conj(weights[half + k]);
        }
        return backend_.upload(weights.data(), 1, 2 * half + 1);
    });
    return transposed ? ConvolutionAxis{out_period, crossing.in_period, from.count, half, buffer}
                      : ConvolutionAxis{crossing.in_period, out_period, out_count, half, buffer};
}

Convolution Propagator::convolution(std::size_t space, bool transposed, int pass) const {
    const auto& y = layout_->crossings[space][y_axis];
    const auto& x = layout_->crossings[space][x_axis];
    TransferLaw law{path_.spaces[space], y.law, x.law};
    if (space + 1 == path_.spaces.size() && std::isfinite(layout_->pupil)) {
        // The rim is one step wide, so that each frequency passes by about the share of its step that lies within.
        law.pupil_slope = 1 / (layout_->pupil * (y.law.frequency_step + x.law.frequency_step));
        law.pupil_level = 0.5 + law.pupil_slope * layout_->pupil * layout_->pupil;
    }
    Convolution result{
        convolution_axis(space, y_axis, transposed, pass), convolution_axis(space, x_axis, transposed, 0), {}, law};
    if (transposed) {
        result.transfer = convolutions_[space].transfer;
    } else if (!is_crossed_in_passes(space)) {
        const Shape quadrant{y.half_band + 1, x.half_band + 1};
        const Key key("transfer", law, quadrant, y.kernel_samples, x.kernel_samples);
        result.transfer = shared(cache_, backend_, key, quadrant.size(), [&] {
            if (y.kernel_samples == 0) return backend_.tabulate(law, quadrant.rows, quadrant.columns);
            return backend_.tabulate(uploaded(backend_, windowed_transfer(law.space.slabs[0], {y, x})));
        });
    }
    return result;
}

Buffer<Complex> Propagator::source(const Field& input) const {
    const Sheet& sheet = path_.screens[0].sheets[0];
    const auto values = sheet.fills_screen(input.shape()) ? uploaded(backend_, input)
                                                          : uploaded(backend_, on_cells_of_screen(sheet, input));
    return touching_input_.memory ? backend_.product(values, touching_input_) : values;
}

Image Propagator::forward(const Field& input, Trace* trace) const {
    if (trace) *trace = {input};
    if (path_.is_dark) return Image(path_.design.output.pixels);
    return forward_from(0, {resample_screen(0, source(input), Towards::samples)}, trace);
}

/// Both have their buffers from one cache, so the same values are in the same memory.
bool Propagator::crosses_like(const Propagator& other, std::size_t space) const {
    const auto parts = [&](const Propagator& of) {
        const auto& [y, x, transfer, law] = of.convolutions_[space];
        const Angle next_turn = space + 1 < of.screens_.size() ? of.path_.screens[space + 1].turn : Angle();
        return std::tuple(of.screens_[space].memory, y.weights.memory, x.weights.memory, transfer.memory, next_turn);
    };
    return couplers_[space].empty() && !is_crossed_in_passes(space) &&
           path_.design.relief_model != ReliefOptics::slices && parts(*this) == parts(other);
}

Image Propagator::forward_beside(const Propagator& other, const Trace& trace) const {
    const bool starts_alike = have_same_grids(*layout_, *other.layout_) &&
                              convolutions_.size() == other.convolutions_.size() && !touching_input_.memory &&
                              !other.touching_input_.memory;
    std::size_t alike = 0;
    while (starts_alike && alike < convolutions_.size() && crosses_like(other, alike)) ++alike;
    return alike == 0 ? forward(trace.input) : forward_from(alike, trace.arriving[alike - 1], nullptr);
}

Image Propagator::forward_from(std::size_t space, Fields fields, Trace* trace) const {
    for (; space < convolutions_.size(); ++space) {
        if (!couplers_[space].empty()) fields = mixed(space, fields, &Coupling::from, &Coupling::to);
        const std::size_t next = space + 1;
        for (auto& field : fields) {
            if (is_crossed_in_passes(space)) break;
            field = backend_.convolve(convolutions_[space], field, screens_[space]);
            if (next == convolutions_.size()) continue;
            field = turned(next, field, path_.screens[next].turn);
            if (path_.is_sliced(next)) field = through_slices(next, field);
        }
        if (trace) trace->arriving.push_back(fields);
    }
    if (trace && convolutions_.empty()) trace->arriving.push_back(fields);
    const auto sensed = [&](const Buffer<Complex>& field) {
        if (layout_->sensor_passes > 1) return sensed_in_passes(field);
        const auto intensity = turned(convolutions_.size(), backend_.squared_magnitude(field), path_.sensor_turn);
        return downloaded(backend_, backend_.resample(to_pixels_[y_axis], to_pixels_[x_axis], intensity));
    };
    Image image = sensed(fields[0]);
    if (fields.size() > 1) add_scaled(image, sensed(fields[1]), 1);
    if (path_.transmission != 1) {
        for (float& value : image.values()) value *= static_cast<float>(path_.transmission);
    }
    add_background(image);
    return image;
}

void Propagator::backward(const Trace& trace, const Image& output_gradient, Field* input_gradient) {
    if (input_gradient) *input_gradient = Field(trace.input.shape());
    if (path_.is_dark) return;
    if (path_.design.relief_model == ReliefOptics::slices)
        throw Error(Cause::bad_input, "'relief: slices' has no gradients", "Use thick or thin reliefs for this");
    if (screen_gradients_.empty()) {
        for (std::size_t screen = 0; screen < path_.screens.size(); ++screen)
            screen_gradients_.emplace_back(std::max<std::size_t>(1, couplings_at(screen).size()));
        for (std::size_t space = 0; space < convolutions_.size(); ++space) {
            transposed_convolutions_.push_back(convolution(space, true));
        }
        from_pixels_ = {sensor_band(y_axis, Towards::samples), sensor_band(x_axis, Towards::samples)};
    }

    Image doubled = output_gradient;  // d|u|^2 = Re(2 conj(u) du).
    for (float& value : doubled.values()) value *= static_cast<float>(2 * path_.transmission);
    add_background(doubled);
    const auto by_pixel = uploaded(backend_, doubled);
    Fields gradients = trace.arriving.back();
    if (layout_->sensor_passes == 1) {
        const auto on_samples = backend_.resample(from_pixels_[y_axis], from_pixels_[x_axis], by_pixel);
        const auto weights = turned(convolutions_.size(), on_samples, -path_.sensor_turn);
        for (auto& gradient : gradients) gradient = backend_.weighted_conjugate(weights, gradient);
    }

    const std::size_t first_space = input_gradient || touching_input_.memory ? 0 : 1;
    for (std::size_t space = convolutions_.size(); space-- > first_space;) {
        const bool ends_at_screen = space + 1 < screens_.size();
        if (ends_at_screen && !couplers_[space + 1].empty())
            gradients = mixed(space + 1, gradients, &Coupling::to, &Coupling::from);
        for (auto& gradient : gradients) {
            if (!gradient.memory) continue;
            auto screen = ends_at_screen ? screens_[space + 1] : Buffer<Complex>();
            if (ends_at_screen && path_.screens[space + 1].turn != Angle()) {
                if (screen.memory) gradient = backend_.product(gradient, std::exchange(screen, {}));
                gradient = turned(space + 1, gradient, -path_.screens[space + 1].turn);
            }
            gradient = is_crossed_in_passes(space)
                           ? back_in_passes(gradient, by_pixel)
                           : backend_.convolve(transposed_convolutions_[space], gradient, screen);
        }
        if (space > 0) add_screen_gradients(space, trace.arriving[space - 1], gradients);
    }
    if (first_space > 0) return;

    if (!screens_.empty() && screens_[0].memory) gradients[0] = backend_.product(gradients[0], screens_[0]);
    auto gradient = resample_screen(0, gradients[0], Towards::cells);
    if (touching_input_.memory) add_relief_gradients(0, source(trace.input), gradient);
    if (!input_gradient) return;
    if (touching_input_.memory) gradient = backend_.product(gradient, touching_input_);
    const Field on_cells = downloaded(backend_, gradient);
    for_each_cell(path_.screens[0].sheets[0],
                  [&](int y, int x, int row, int column) { (*input_gradient)(row, column) += on_cells(y, x); });
}

void Propagator::add_relief_gradients(std::size_t screen, const Buffer<Complex>& values,
                                      const Buffer<Complex>& gradient) {
    Field on_screen;
    for (const Sheet& sheet : path_.screens[screen].sheets) {
        if (sheet.layer == Sheet::input) continue;
        Buffer<Complex>& total = by_phase_[sheet.layer];
        if (sheet.fills_screen(path_.cells_of_layer(sheet.layer))) {
            backend_.add_product(total, values, gradient);
            continue;
        }
        if (on_screen.empty()) on_screen = downloaded(backend_, backend_.product(values, gradient));
        Field sum = total.memory ? downloaded(backend_, total) : Field(path_.cells_of_layer(sheet.layer));
        for_each_cell(sheet, [&](int y, int x, int row, int column) { sum(row, column) += on_screen(y, x); });
        total = uploaded(backend_, sum);
    }
}

std::vector<Image> Propagator::relief_gradients() {
    for (std::size_t screen = 1; screen < screen_gradients_.size(); ++screen) {
        const auto couplings = couplings_at(screen);
        for (std::size_t index = 0; index < screen_gradients_[screen].size(); ++index) {
            const auto at_samples = std::exchange(screen_gradients_[screen][index], {});
            if (!at_samples.memory || path_.screens[screen].sheets.empty()) continue;
            // The phase turns a coupling's two converted parts opposite ways.
            const auto turning =
                couplings.empty()
                    ? layer_transmission(screen)
                    : coupled_transmission(screen, {.plus = couplings[index].plus, .minus = -couplings[index].minus});
            add_relief_gradients(screen, through_stops(screen, turning),
                                 resample_screen(screen, through_lenses(screen, at_samples), Towards::cells));
        }
    }
    std::vector<Image> gradients;
    gradients.reserve(by_phase_.size());
    for (int layer = 0; layer < std::ssize(by_phase_); ++layer)
        gradients.push_back(transmissions_.relief_gradient(path_, layer, std::exchange(by_phase_[layer], {})));
    return gradients;
}

}  // namespace lightbench::twin

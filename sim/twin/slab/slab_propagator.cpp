#include "sim/twin/slab/slab_propagator.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "sim/twin/backend/loops.hpp"
#include "sim/twin/optics/solver.hpp"
#include "sim/twin/parallel.hpp"

namespace lightbench::twin {
namespace {

using std::numbers::pi;

constexpr double mode_reach = 4;  ///< In waists.
constexpr int most_wavelengths = 2000;
constexpr double most_samples = 1e8;

/// The integral of the samples against each row of `band`.
Samples gathered(const Band<float>& band, const Samples& samples) {
    Samples sums;
    sums.reserve(band.rows.size());
    for (const auto& [first, count, start] : band.rows) {
        Complex sum;
        for (int tap = 0; tap < count; ++tap) sum += band.weights[start + tap] * samples[first + tap];
        sums.push_back(sum);
    }
    return sums;
}

/// The transpose.
Samples scattered(const Band<float>& band, std::span<const Complex> values) {
    Samples samples(band.inputs);
    for (std::size_t index = 0; index < values.size(); ++index) {
        const auto [first, count, start] = band.rows[index];
        for (int tap = 0; tap < count; ++tap) samples[first + tap] += band.weights[start + tap] * values[index];
    }
    return samples;
}

Samples product(const Samples& a, const Samples& b) {
    Samples result(a.size());
    loops::multiply(a.data(), b.data(), result.data(), static_cast<int>(a.size()));
    return result;
}

Samples at_ports(const Field& transfer, const Field& input) {
    Samples amplitudes(transfer.rows());
    for (int port = 0; port < transfer.rows(); ++port) {
        Complex sum;
        for (int coupler = 0; coupler < transfer.columns(); ++coupler)
            sum += transfer(port, coupler) * input.data()[coupler];
        amplitudes[port] = sum;
    }
    return amplitudes;
}

Image powers_of(const Samples& amplitudes) {
    Image powers({1, static_cast<int>(amplitudes.size())});
    loops::squared_magnitude(amplitudes.data(), powers.data(), powers.columns());
    return powers;
}

/// The input, the layers and the output, as lines across the slab.
struct Span {
    Length centre;
    Length width;
};

std::vector<Span> spans_of(const Design& design) {
    const auto of_modes = [](const auto& plane, Length waist) {
        return Span{plane.offset.x, (plane.pixels.size() - 1.0) * plane.pitch + 2 * mode_reach * waist};
    };
    std::vector spans{of_modes(design.input, design.slab->input_waist)};
    for (int index = 0; index < design.layer_count(); ++index) {
        const Layer& layer = design.layer(index);
        spans.push_back({layer.offset.x, layer.relief.shape().columns * layer.pitch});
    }
    spans.push_back(of_modes(design.output, design.slab->output_waist));
    return spans;
}

/// A row meets the product of the light that arrives and the light that the ports accept, which has twice the band of
/// either. Spacings come from a short list, so that nearby wavelengths share their grids.
double spacing_for(const Slab& slab, double wavenumber) {
    const double most = std::min({pi / (2 * wavenumber), slab.input_waist.si() / 2, slab.output_waist.si() / 2});
    return std::exp2(std::floor(8 * std::log2(most)) / 8);
}

double half_sine_of(const Slab& slab) {
    return slab.half_amplitude_at ? std::sin(slab.half_amplitude_at->si()) : HUGE_VAL;
}

/// It also keeps the length of each transform within FFTW's `int`.
void check_size(const Design& design, double wavenumber, double spacing, DataSize limit) {
    const double margins = 2 * SlabCrossing::margin(wavenumber, half_sine_of(*design.slab), spacing);
    double samples = design.layer_count() * margins;
    for (const Span& span : spans_of(design)) samples += span.width.si() / spacing + 2 * Grid::taps;
    const auto ports = static_cast<double>(design.output.pixels.size());
    const double bytes =
        sizeof(Complex) * (samples * (ports + 30) + 2 * ports * static_cast<double>(design.input.pixels.size()));
    if (samples <= most_samples && bytes <= limit.si()) return;
    throw Error(Cause::too_large,
                fmt::format("this slab needs {:.2g} samples and about {:.2g} GB, and the limits are {:.2g} and {}",
                            samples, bytes / 1e9, most_samples, to_string(limit)),
                "Make the rows narrower or the ports fewer, or raise the memory limit");
}

/// Enough for a Gauss-Legendre rule to follow the fringe between the longest ray and the shortest.
int wavelengths_for(const Design& design, const Light& light) {
    if (light.bandwidth == Length()) return 1;
    const std::vector<Span> spans = spans_of(design);
    double lag = 0;
    for (int index = 0; index < design.gap_count(); ++index) {
        const Span& from = spans[index];
        const Span& to = spans[index + 1];
        const double gap = design.gap(index).length.si();
        lag += std::hypot(gap, (abs(to.centre - from.centre) + (from.width + to.width) / 2).si()) - gap;
    }
    const auto waves_at = [&](double position) {
        const Length wavelength = wavelength_at(light, position);
        double waves = lag * design.slab->index(wavelength) / wavelength.si();
        for (int index = 0; design.slab->phases_at && index < design.layer_count(); ++index) {
            const auto [lowest, highest] = std::ranges::minmax(design.layer(index).relief.values().values());
            waves += (highest - lowest) / (2 * pi) * (*design.slab->phases_at / wavelength);
        }
        return waves;
    };
    const double count = pi / 2 * std::abs(waves_at(-1) - waves_at(1)) + 3;
    if (count <= most_wavelengths) return static_cast<int>(count);
    throw Error(Cause::too_large, fmt::format("the band would need over {} wavelengths", most_wavelengths),
                "Simulate narrower bands and average them");
}

Key key_of(const Design& design, Length wavelength) {
    const Slab& slab = *design.slab;
    Key key("slab transfer", wavelength, slab.index(wavelength), slab.phases_at.value_or(wavelength),
            slab.half_amplitude_at.value_or(Angle()), slab.input_waist, slab.output_waist);
    key.add(design.input.pixels, design.input.pitch, design.input.offset.x);
    key.add(design.output.pixels, design.output.pitch, design.output.offset.x);
    for (int index = 0; index < design.gap_count(); ++index) key.add(design.gap(index).length);
    for (int index = 0; index < design.layer_count(); ++index) {
        const Layer& layer = design.layer(index);
        key.add(layer.relief.fingerprint(), layer.pitch, layer.offset.x);
    }
    return key;
}

}  // namespace

SlabPropagator::Modes SlabPropagator::modes_of(int count, Length pitch, Length waist, double spacing) {
    const int reach = static_cast<int>(std::ceil(mode_reach * waist.si() / spacing));
    const Grid grid{static_cast<int>((count - 1) * pitch.si() / spacing) + 2 * reach + 4, spacing};
    const double height = std::sqrt(std::sqrt(2 / pi) * spacing / waist.si());
    Band<float> shapes{grid.count};
    for (int mode = 0; mode < count; ++mode) {
        const double centre = ((mode - (count - 1) / 2.0) * pitch.si() - grid.first()) / spacing;
        const int first = static_cast<int>(std::lround(centre)) - reach;
        shapes.rows.push_back({first, 2 * reach + 1, static_cast<int>(shapes.weights.size())});
        for (int sample = first; sample <= first + 2 * reach; ++sample) {
            const double distance = (sample - centre) * spacing / waist.si();
            shapes.weights.push_back(static_cast<float>(height * std::exp(-distance * distance)));
        }
    }
    return {grid, std::move(shapes)};
}

SlabPropagator::Row SlabPropagator::row_of(const Layer& layer, double spacing) {
    const int cells = layer.relief.shape().columns;
    const Grid grid{static_cast<int>(cells * layer.pitch.si() / spacing) + 2 * Grid::taps + 2, spacing};
    return {grid, cell_integrals<float>(grid, Cells::uniform(cells, layer.pitch.si()), spacing)};
}

SlabPropagator::SlabPropagator(const Design& design, Length wavelength, SharedCache& cache, DataSize memory_limit)
    : radians_per_unit_(design.slab->phases_at.value_or(wavelength) / wavelength) {
    const Slab& slab = *design.slab;
    const double wavenumber = 2 * pi * slab.index(wavelength) / wavelength.si();
    const double spacing = spacing_for(slab, wavenumber);
    check_size(design, wavenumber, spacing, memory_limit);
    const std::vector<Span> spans = spans_of(design);
    const auto bytes_for = [&](const Span& span) { return static_cast<std::size_t>(32 * span.width.si() / spacing); };
    const auto modes = [&](const auto& plane, Length waist, const Span& span) {
        const auto count = static_cast<int>(plane.pixels.size());
        return cached(cache, Key("slab modes", count, plane.pitch, waist, spacing), bytes_for(span),
                      [&] { return std::make_shared<const Modes>(modes_of(count, plane.pitch, waist, spacing)); });
    };
    couplers_ = modes(design.input, slab.input_waist, spans.front());
    ports_ = modes(design.output, slab.output_waist, spans.back());

    std::vector counts{couplers_->grid.count};
    for (int index = 0; index < design.layer_count(); ++index) {
        const Layer& layer = design.layer(index);
        const Image& phases = layer.relief.values();
        Shifters& shifters = layers_.emplace_back();
        shifters.row = cached(cache, Key("slab row", phases.shape(), layer.pitch, spacing), bytes_for(spans[index + 1]),
                              [&] { return std::make_shared<const Row>(row_of(layer, spacing)); });
        shifters.by_cell.resize(phases.size());
        loops::phasors(phases.data(), static_cast<float>(radians_per_unit_), shifters.by_cell.data(), phases.columns());
        shifters.sampled = scattered(shifters.row->cells, shifters.by_cell);
        counts.push_back(shifters.row->grid.count);
    }
    counts.push_back(ports_->grid.count);

    for (int index = 0; index < design.gap_count(); ++index) {
        const Length gap = design.gap(index).length;
        if (gap < wavelength) {
            throw Error(Cause::out_of_range,
                        fmt::format("gap {} is shorter than the wavelength, {}", index + 1, to_string(wavelength)),
                        "Lengthen it: rows so close together are not thin");
        }
        const SlabCrossing::Geometry geometry{wavenumber,
                                              gap.si(),
                                              (spans[index + 1].centre - spans[index].centre).si(),
                                              spacing,
                                              index < design.layer_count() ? half_sine_of(slab) : HUGE_VAL,
                                              counts[index],
                                              counts[index + 1]};
        crossings_.emplace_back(geometry, cache);
    }
    find_transfer();
}

void SlabPropagator::find_transfer() {
    const auto ports = static_cast<int>(ports_->shapes.rows.size());
    transfer_ = transfer_gradient_ = Field({ports, static_cast<int>(couplers_->shapes.rows.size())});
    for (Shifters& layer : layers_) layer.from_ports.resize(ports);
    parallel_jobs(ports, [&](int port) {
        Samples lit(ports);
        lit[port] = 1;
        Samples field = crossings_.back().back(scattered(ports_->shapes, lit));
        for (std::size_t index = layers_.size(); index-- > 0;) {
            Shifters& layer = layers_[index];
            layer.from_ports[port] = std::move(field);
            field = crossings_[index].back(product(layer.from_ports[port], layer.sampled));
        }
        std::ranges::copy(gathered(couplers_->shapes, field), transfer_.row(port));
    });
}

Image SlabPropagator::forward(const Field& input, Trace* trace) const {
    const Samples amplitudes = at_ports(transfer_, input);
    if (trace != nullptr) *trace = {input, amplitudes};
    return powers_of(amplitudes);
}

void SlabPropagator::backward(const Trace& trace, const Image& output_gradient) {
    for (int port = 0; port < transfer_.rows(); ++port) {
        const Complex slope = 2 * output_gradient(0, port) * std::conj(trace.at_ports[port]);
        for (int coupler = 0; coupler < transfer_.columns(); ++coupler)
            transfer_gradient_(port, coupler) += slope * trace.input.data()[coupler];
    }
}

std::vector<Image> SlabPropagator::relief_gradients() {
    std::vector<std::vector<Samples>> by_port(transfer_.rows());
    parallel_jobs(transfer_.rows(), [&](int port) {
        Samples field =
            scattered(couplers_->shapes, {transfer_gradient_.row(port), static_cast<std::size_t>(transfer_.columns())});
        for (std::size_t index = 0; index < layers_.size(); ++index) {
            const Shifters& layer = layers_[index];
            field = crossings_[index].onward(field);
            by_port[port].push_back(gathered(layer.row->cells, product(field, layer.from_ports[port])));
            field = product(field, layer.sampled);
        }
    });
    transfer_gradient_ = Field(transfer_.shape());

    std::vector<Image> gradients;
    for (std::size_t index = 0; index < layers_.size(); ++index) {
        const Samples& cells = layers_[index].by_cell;
        Image& gradient = gradients.emplace_back(Shape{1, static_cast<int>(cells.size())});
        for (const auto& of_port : by_port) {
            for (int cell = 0; cell < gradient.columns(); ++cell)
                gradient(0, cell) -=
                    static_cast<float>(radians_per_unit_) * (of_port[index][cell] * cells[cell]).imag();
        }
    }
    return gradients;
}

std::vector<Image> port_powers(const Design& design, std::span<const Field> amplitudes, const Light& light,
                               SharedCache& cache, DataSize memory_limit) {
    if (light.direction == Direction::backward) {
        throw Error(Cause::bad_input, "a slab has no backward direction, and so none of an imager's figures",
                    "Simulate it forward; 'evaluate' gives its own figures");
    }
    std::vector<Image> powers(amplitudes.size(), Image(design.output.pixels));
    const std::size_t bytes = sizeof(Complex) * design.input.pixels.size() * design.output.pixels.size();
    for (const auto [position, weight] : gauss_legendre(wavelengths_for(design, light))) {
        const Length wavelength = wavelength_at(light, position);
        const Field transfer = cached(cache, key_of(design, wavelength), bytes, [&] {
            return Field(SlabPropagator(design, wavelength, cache, memory_limit).transfer());
        });
        for (std::size_t index = 0; index < amplitudes.size(); ++index)
            add_scaled(powers[index], powers_of(at_ports(transfer, amplitudes[index])), weight);
    }
    return powers;
}

}  // namespace lightbench::twin

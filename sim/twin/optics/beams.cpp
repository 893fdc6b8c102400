#include "sim/twin/optics/beams.hpp"

#include <algorithm>

namespace lightbench::twin {
namespace {

using Number = std::complex<double>;

/// An amplitude below this is rounding, and single precision would lose it.
constexpr double negligible = 1e-8;

const Jones left = Polarization{Polarization::Kind::left}.vector();
const Jones right = Polarization{Polarization::Kind::right}.vector();

Number times(const Jones& row, const Jones& column) { return row[0] * column[0] + row[1] * column[1]; }
double intensity_of(const Jones& light) { return std::norm(light[0]) + std::norm(light[1]); }

/// A geometric layer, and the plates between it and the next.
struct Stretch {
    int layer = -1;
    std::vector<const Plate*> plates;

    Jones pass(Jones light, Length wavelength) const {
        for (const Plate* plate : plates) light = plate->pass(light, wavelength);
        return light;
    }
};

/// In the order in which the light meets them. The first has no layer.
std::vector<Stretch> stretches_of(const Design& design, Direction direction) {
    std::vector<Stretch> stretches(1);
    auto plate = design.plates.begin();
    int layers = 0;
    for (int entry = 0; entry <= std::ssize(design.stack); ++entry) {
        for (; plate != design.plates.end() && plate->after <= entry; ++plate)
            stretches.back().plates.push_back(&*plate);
        const auto* layer = entry < std::ssize(design.stack) ? std::get_if<Layer>(&design.stack[entry]) : nullptr;
        if (layer != nullptr && layer->conversion) stretches.push_back({layers});
        if (layer != nullptr) ++layers;
    }
    if (direction == Direction::forward) return stretches;
    // Along x and y, each of these matrices is symmetric, and so the same from either side.
    std::ranges::reverse(stretches);
    for (std::size_t index = stretches.size(); index-- > 0;) {
        std::ranges::reverse(stretches[index].plates);
        stretches[index].layer = index > 0 ? stretches[index - 1].layer : -1;
    }
    return stretches;
}

/// Rows whose products with a Jones vector have the intensity that the plates leave of it. An analyser needs one.
std::vector<Jones> rows_for_sensor(const Stretch& last, Length wavelength) {
    const Jones x = last.pass({1, 0}, wavelength);
    const Jones y = last.pass({0, 1}, wavelength);
    std::vector<Jones> rows{{x[0], y[0]}, {x[1], y[1]}};
    const double total = intensity_of(x) + intensity_of(y);
    if (total < negligible * negligible) return {};
    if (std::abs(x[0] * y[1] - x[1] * y[0]) < negligible * total) {
        const Jones larger = std::ranges::max(rows, {}, intensity_of);
        const double scale = std::sqrt(total / intensity_of(larger));
        return {{scale * larger[0], scale * larger[1]}};
    }
    // Where the plates lose nothing, circular light stays one beam.
    const bool lossless = std::ranges::none_of(last.plates, &Plate::is_polarizer);
    return lossless ? std::vector{right, left} : rows;
}

}  // namespace

Beams::Beams(const Design& design, Length wavelength, Direction direction) : couplings(design.layer_count()) {
    const std::vector<Stretch> stretches = stretches_of(design, direction);
    if (stretches.size() == 1 && design.plates.empty()) return;
    if (!design.polarization) {
        throw Error(Cause::bad_input, "the design acts on polarization, but its input has none",
                    "Give the input a polarization: left, right or an angle");
    }
    Jones source = design.polarization->vector();
    if (direction == Direction::backward) source[1] = std::conj(source[1]);  // Handedness goes with the light.
    std::vector<Jones> beams{stretches[0].pass(source, wavelength)};
    if (stretches.size() == 1) transmission = intensity_of(beams[0]);

    for (std::size_t index = 1; index < stretches.size(); ++index) {
        const Stretch& stretch = stretches[index];
        // A fin is a small wave plate. As rows, `right` picks out left-handed light, and `left` right-handed.
        const double conversion = design.layer(stretch.layer).conversion.value_or(Fraction()).si();
        const Number converted(0, -std::sqrt(conversion));
        const std::vector<Jones> rows =
            index + 1 == stretches.size() ? rows_for_sensor(stretch, wavelength) : std::vector{right, left};
        std::vector<Jones> leaving;
        for (std::size_t row = 0; row < rows.size(); ++row) {
            const std::size_t before = couplings[stretch.layer].size();
            for (int from = 0; from < std::ssize(beams); ++from) {
                const Coupling coupling{from, static_cast<int>(leaving.size()),
                                        converted * times(right, beams[from]) * times(rows[row], right),
                                        converted * times(left, beams[from]) * times(rows[row], left),
                                        std::sqrt(1 - conversion) * times(rows[row], beams[from])};
                if (std::abs(coupling.plus) + std::abs(coupling.minus) + std::abs(coupling.plain) > negligible)
                    couplings[stretch.layer].push_back(coupling);
            }
            if (couplings[stretch.layer].size() > before)
                leaving.push_back(stretch.pass(row == 0 ? left : right, wavelength));
        }
        beams = std::move(leaving);
    }
    if (beams.empty() || transmission < negligible * negligible) transmission = 0;
}

}  // namespace lightbench::twin

#include "sim/twin/study/figures.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "common/metrics.hpp"

namespace lightbench::twin {

double efficiency_per_unit(const Design& design, const Field& amplitude) {
    double power = 0;
    for (const auto value : amplitude.values()) power += std::norm(std::complex<double>(value));
    return (design.slab ? 1 : std::pow(design.output.pitch / design.input.pitch, 2)) / power;
}

bool is_uniform(const Design& design, const Field& amplitude) {
    // Resampling leaves rounding errors, which would pass for a pattern.
    const Image ideal = ideal_image(design, amplitude);
    const auto [least, most] = std::ranges::minmax(ideal.values());
    return most - least <= 1e-5 * most;
}

Figures imager_figures(const Twin& twin, const Design& design, const DataSet& data, Length wavelength,
                       Length bandwidth) {
    // So many outputs at a time keep the memory flat.
    const std::size_t chunk = std::max<std::size_t>(1, (1 << 24) / design.output.pixels.size());
    const std::span amplitudes = data.amplitudes;
    Figures figures{};
    for (const Direction direction : {Direction::forward, Direction::backward}) {
        for (std::size_t first = 0; first < amplitudes.size(); first += chunk) {
            const auto inputs = amplitudes.subspan(first, std::min(chunk, amplitudes.size() - first));
            const auto outputs = twin.simulate_amplitudes(design, inputs, {wavelength, bandwidth, direction});
            for (std::size_t index = 0; index < inputs.size(); ++index) {
                if (!is_uniform(design, inputs[index])) {
                    const Image ideal = ideal_image(design, inputs[index]);
                    const double correlation = pcc(outputs[index].values(), ideal.values()).value_or(NAN);
                    figures[pcc_figure(direction)] +=
                        direction == Direction::forward ? correlation : std::abs(correlation);
                }
                figures[efficiency_figure(direction)] +=
                    sum_of(outputs[index].values()) * efficiency_per_unit(design, inputs[index]);
            }
        }
    }
    const auto scored = std::ranges::count_if(amplitudes, [&](const Field& each) { return !is_uniform(design, each); });
    for (const Figure figure : all_figures) {
        const auto count = static_cast<double>(is_efficiency(figure) ? std::ssize(amplitudes) : scored);
        figures[figure] = count > 0 ? figures[figure] / count : NAN;
    }
    return figures;
}

PortFigures port_figures(const Twin& twin, const Design& design, const DataSet& data, const Light& light,
                         int first_port) {
    std::vector<Image> outputs = twin.simulate_amplitudes(design, data.amplitudes, light);
    int hits = 0;
    double wanted = 0;
    double stray = 0;
    for (std::size_t index = 0; index < outputs.size(); ++index) {
        const int right = first_port + (data.labels.empty() ? 0 : data.labels[index]);
        const double per_unit = efficiency_per_unit(design, data.amplitudes[index]);
        const float power = std::exchange(outputs[index](0, right), 0);
        const float rival = std::ranges::max(outputs[index].values());
        hits += power > rival ? 1 : 0;
        wanted += power * per_unit;
        stray += rival * per_unit;
    }
    const auto count = static_cast<double>(outputs.size());
    return {hits / count, -10 * std::log10(wanted / count), 10 * std::log10(wanted / stray)};
}

}  // namespace lightbench::twin

#include "daemon/experiments/slm/correction.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>

namespace lightbench::daemon::slm {
namespace {

constexpr double turn = 2 * std::numbers::pi;
constexpr int parts_of_wave = 1 << 16;

}  // namespace

Correction::Correction(const Layout& layout, const Findings& findings)
    : levels_(layout.levels), flattening_(layout.pixels), best_level_(parts_of_wave) {
    const std::vector<float>& response = findings.modulator.response;
    // One wave in the middle of the response is used. Neighbours that were a wave apart would suffer from crosstalk.
    const auto [least, most] = std::ranges::minmax(response);
    const double start = (least + most - turn) / 2;
    for (int part = 0; part < parts_of_wave; ++part) {
        const double phase = start + turn * part / parts_of_wave;
        const auto best = std::ranges::min_element(response, {}, [&](float own) { return std::abs(own - phase); });
        best_level_[part] = static_cast<std::uint8_t>(best - response.begin());
    }
    // Half a wave keeps an even pattern on a flat modulator away from where the levels wrap round.
    std::ranges::transform(
        CoarseGrid(layout).interpolated(findings.wavefront).values(), flattening_.data(),
        [](float phase) { return static_cast<std::uint16_t>(std::lround((0.5 - phase / turn) * parts_of_wave)); });
}

Levels Correction::applied_to(const Levels& wanted) const {
    Levels levels(wanted.shape());
    std::ranges::transform(wanted.values(), flattening_.values(), levels.data(), [&](int level, int flattening) {
        return best_level_[(level * parts_of_wave / levels_ + flattening) % parts_of_wave];
    });
    return levels;
}

}  // namespace lightbench::daemon::slm

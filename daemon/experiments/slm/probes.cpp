#include "daemon/experiments/slm/probes.hpp"

#include <Eigen/Core>
#include <cmath>
#include <numbers>
#include <random>

namespace lightbench::daemon::slm {
namespace {

constexpr int count = 10;
constexpr double turn = 2 * std::numbers::pi;
/// These are shares of the reach: how far a cloud's middle is from the axis, and its rms width along x or y.
constexpr double ramp = 0.35;
constexpr double spread = 0.2;

/// A sum of plane waves with up to `cycles` across the modulator. Its rms slope along x or y is about 1 a pixel.
Eigen::MatrixXf smooth_noise(const Layout& layout, double cycles, std::mt19937& random) {
    constexpr int waves = 24;
    const auto uniform = [&] { return std::ldexp(random(), -32); };
    const auto [rows, columns] = layout.pixels;
    Eigen::MatrixXf down(rows, 2 * waves);
    Eigen::MatrixXf across(2 * waves, columns);
    for (Eigen::Index wave = 0; wave < waves; ++wave) {
        const double number = turn * cycles * layout.speckle() * (0.5 + 0.5 * uniform());
        const double direction = turn / 2 * (static_cast<double>(wave) + uniform()) / waves;
        const double start = turn * uniform();
        const Eigen::ArrayXd y = Eigen::ArrayXd::LinSpaced(rows, 0, rows - 1) * number * std::sin(direction) + start;
        const Eigen::ArrayXd x = Eigen::ArrayXd::LinSpaced(columns, 0, columns - 1) * number * std::cos(direction);
        const double height = 2 / (number * std::sqrt(waves));
        down.col(2 * wave) = (height * y.cos()).cast<float>();
        down.col(2 * wave + 1) = (height * y.sin()).cast<float>();
        across.row(2 * wave) = x.cos().cast<float>();
        across.row(2 * wave + 1) = -x.sin().cast<float>();
    }
    return down * across;
}

}  // namespace

bool has_stripes(int probe) { return probe % 5 % 2 == 1; }

std::vector<Levels> probes_for(const Layout& layout) {
    // The patterns wrap round over all the levels, so that the response to each of them shows.
    const double levels_a_wave = layout.levels / std::max(1.0, std::round(layout.levels / std::abs(layout.two_pi)));
    const double cycles = std::sqrt(layout.reach() / layout.speckle()) * 0.7;
    std::vector<Levels> probes;
    for (int index = 0; index < count; ++index) {
        std::mt19937 random(index + 1);
        const Eigen::MatrixXf noise = smooth_noise(layout, cycles, random);
        const Eigen::MatrixXf patches = smooth_noise(layout, cycles, random);
        const double slope_x = ramp * std::cos(turn * index / count);
        const double slope_y = ramp * std::sin(turn * index / count);
        const double scale = layout.reach() * levels_a_wave;
        // Probes 1 and 6 have stripes along x, and 3 and 8 along y. Those of the later ones are twice as wide.
        const bool is_striped = has_stripes(index);
        const int width = 1 + index / 5;
        Levels& probe = probes.emplace_back(layout.pixels);
        for (int y = 0; y < probe.rows(); ++y) {
            for (int x = 0; x < probe.columns(); ++x) {
                double level = scale * (slope_x * x + slope_y * y + spread * noise(y, x));
                if (is_striped && patches(y, x) > 0)
                    level += levels_a_wave * ((index % 5 == 1 ? x : y) / width % 2 == 0 ? 0.2 : -0.2);
                const auto whole = static_cast<int>(std::lround(level)) % layout.levels;
                probe(y, x) = static_cast<std::uint8_t>(whole < 0 ? whole + layout.levels : whole);
            }
        }
    }
    return probes;
}

}  // namespace lightbench::daemon::slm

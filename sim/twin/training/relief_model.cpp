#include "sim/twin/training/relief_model.hpp"

#include <algorithm>

#include "sim/twin/backend/cpu.hpp"
#include "sim/twin/backend/loops.hpp"
#include "sim/twin/parallel.hpp"

namespace lightbench::twin {
namespace {

constexpr float pi = std::numbers::pi_v<float>;

/// Linear interpolation from knots `scale` features apart.
Band<float> from_knots(int features, int scale) {
    Band<float> band{(features - 1) / scale + 2};
    const double first = ((band.inputs - 1) * scale - (features - 1)) / 2.0;
    for (int feature = 0; feature < features; ++feature) {
        const double position = (first + feature) / scale;
        const auto fraction = static_cast<float>(position - std::floor(position));
        band.rows.push_back({static_cast<int>(position), 2, 2 * feature});
        band.weights.insert(band.weights.end(), {1 - fraction, fraction});
    }
    return band;
}

Image resampled(const PerAxis<BandBuffer<float>>& bands, const Image& values) {
    Backend& cpu = cpu_backend();
    return downloaded(cpu, cpu.resample(bands[y_axis], bands[x_axis], uploaded(cpu, values)));
}

Image starting_angles(const Layer& layer, const ReliefRules& rules, Draws& draws) {
    Image angles = layer.relief.values();
    const auto [lowest, highest] = std::ranges::minmax(angles.values());
    for (float& value : angles.values()) {
        if (rules.start == ReliefRules::Start::random) {
            value = static_cast<float>(draws.between(-pi, pi));
        } else if (rules.start == ReliefRules::Start::flat || lowest == highest) {
            value = 0;
        } else if (layer.kind == Layer::Kind::phase) {
            value /= pi;
        } else {
            // The sine is level at its ends, so the outermost levels start a little inside them.
            const auto top = static_cast<float>(*rules.levels - 1);
            value = std::asin(2 * std::clamp(value, 0.1F, top - 0.1F) / top - 1);
        }
    }
    return angles;
}

}  // namespace

ReliefModel::ReliefModel(const Layer& layer, const ReliefRules& rules, Draws& draws)
    : kind_(layer.kind), levels_(rules.levels), slopes_(layer.relief.shape(), pi) {
    for (const int scale : rules.scales) {
        Map& map = maps_.emplace_back(Map{scale});
        if (scale == 1) {
            map.values = starting_angles(layer, rules, draws);
        } else {
            const auto y = from_knots(slopes_.rows(), scale);
            const auto x = from_knots(slopes_.columns(), scale);
            map.values = Image({y.inputs, x.inputs});
            map.to_features = {y.uploaded(cpu_backend()), x.uploaded(cpu_backend())};
            map.from_features = {y.transposed().uploaded(cpu_backend()), x.transposed().uploaded(cpu_backend())};
        }
        map.mean = map.mean_square = Image(map.values.shape());
    }
}

Relief ReliefModel::relief(bool quantised) {
    Image values(slopes_.shape());
    for (const Map& map : maps_)
        add_scaled(values, map.scale == 1 ? map.values : resampled(map.to_features, map.values), 1);
    const auto levels = static_cast<float>(levels_.value_or(0));
    parallel_ranges(values.rows(), values.columns(), [&](int begin, int end) {
        std::vector<Complex> turns(values.columns());
        for (int y = begin; y < end; ++y) {
            if (kind_ == Layer::Kind::levels) loops::phasors(values.row(y), 1, turns.data(), values.columns());
            for (int x = 0; x < values.columns(); ++x) {
                float& value = values(y, x);
                if (kind_ == Layer::Kind::levels) {
                    value = (levels - 1) / 2 * (1 + turns[x].imag());
                    slopes_(y, x) = (levels - 1) / 2 * turns[x].real();
                    if (quantised) value = std::max(0.0F, std::rint(value));
                } else {
                    const float waves = quantised && levels_ ? std::rint(value / 2 * levels) / levels : value / 2;
                    value = 2 * pi * (waves - std::floor(waves));
                }
            }
        }
    });
    return Relief(std::move(values));
}

void ReliefModel::descend(const Image& gradient, double learning_rate, int step) {
    constexpr float mean_decay = 0.9F;
    constexpr float square_decay = 0.999F;
    constexpr float tiny = 1e-15F;  // A feature's share of any loss is small.
    const auto rate = static_cast<float>(learning_rate * std::sqrt(1 - std::pow(square_decay, step)) /
                                         (1 - std::pow(mean_decay, step)));

    Image by_angle = gradient;
    for (std::size_t i = 0; i < by_angle.size(); ++i) by_angle.data()[i] *= slopes_.data()[i];
    for (Map& map : maps_) {
        const Image by_knot = map.scale == 1 ? by_angle : resampled(map.from_features, by_angle);
        parallel_ranges(by_knot.rows(), by_knot.columns(), [&](int begin, int end) {
            for (int y = begin; y < end; ++y) {
                for (int x = 0; x < by_knot.columns(); ++x) {
                    const float slope = by_knot(y, x);
                    map.mean(y, x) += (1 - mean_decay) * (slope - map.mean(y, x));
                    map.mean_square(y, x) += (1 - square_decay) * (slope * slope - map.mean_square(y, x));
                    map.values(y, x) -= rate * map.mean(y, x) / (std::sqrt(map.mean_square(y, x)) + tiny);
                }
            }
        });
    }
}

std::vector<std::span<std::byte>> ReliefModel::state() {
    std::vector<std::span<std::byte>> parts;
    for (Map& map : maps_) {
        for (Image* image : {&map.values, &map.mean, &map.mean_square})
            parts.push_back(std::as_writable_bytes(image->values()));
    }
    return parts;
}

}  // namespace lightbench::twin

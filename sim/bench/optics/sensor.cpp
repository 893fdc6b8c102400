#include "sim/bench/optics/sensor.hpp"

#include <algorithm>
#include <cmath>

namespace lightbench::virtual_bench {
namespace {

constexpr float usual_dark_current = 5;
constexpr float least_hot_current = 2e4;
constexpr float most_hot_current = 2e5;

/// 0 to 3 for R, G1, G2, B.
int colour_at(Mosaic mosaic, int y, int x) {
    const int red_row = mosaic == Mosaic::gbrg || mosaic == Mosaic::bggr ? 1 : 0;
    const int red_column = mosaic == Mosaic::grbg || mosaic == Mosaic::bggr ? 1 : 0;
    return 2 * ((y + red_row) % 2) + (x + red_column) % 2;
}

}  // namespace

SensorModel read_sensor_model(const yaml::Node& camera) {
    camera.allow_keys({"pixels", "pitch", "mosaic", "bits", "gain", "read_noise", "readout"});
    const auto sides = camera["pixels"].items(2);
    const auto mosaic = camera.find("mosaic");
    const auto bits = camera.find("bits");
    const SensorModel model{{{static_cast<int>(sides[0].integer(2, 8192)), static_cast<int>(sides[1].integer(2, 8192))},
                             mosaic ? mosaic->blame([&] { return parse_mosaic(mosaic->text()); }) : Mosaic::rggb,
                             bits ? static_cast<int>(bits->integer(8, 16)) : 12,
                             camera["pitch"].as<Length>()},
                            camera.get("gain", 0.5),
                            camera.get("read_noise", 3.0),
                            camera.get("readout", 20_ms)};
    if (model.format.pitch <= 0_um || model.gain <= 0 || model.read_noise < 0 || model.readout < 0_s) {
        camera.fail("pitch and gain must be positive, and noise and readout not negative", "Correct the camera");
    }
    return model;
}

Sensor::Sensor(const SensorModel& model, const HiddenErrors& hidden, std::uint64_t seed)
    : model_(model),
      hidden_(hidden),
      random_(seed),
      gains_(model.format.shape),
      dark_current_(model.format.shape, usual_dark_current) {
    std::normal_distribution<float> normal;
    for (float& gain : gains_.values()) gain = 1 + static_cast<float>(hidden.pixel_gains.si()) * normal(random_);
    std::uniform_real_distribution<float> hot(least_hot_current, most_hot_current);
    for (int count = 0; count < hidden.hot_pixels; ++count) {
        const float current = hot(random_);
        dark_current_.values()[random_() % dark_current_.size()] = current;
    }
    for (int count = 0; count < hidden.frame_lag; ++count) pipeline_.push_back(read_out(Image(model.format.shape), 1));
}

RawImage Sensor::expose(const std::vector<Illumination>& light, Duration exposure, double gain) {
    pipeline_.push_back(read_out(electrons(light, exposure), gain));
    RawImage frame = std::move(pipeline_.front());
    pipeline_.pop_front();
    return frame;
}

Image Sensor::electrons(const std::vector<Illumination>& light, Duration exposure) const {
    const Mosaic mosaic = model_.format.mosaic;
    Image total = dark_current_;
    for (float& value : total.values()) value *= static_cast<float>(exposure.si());
    for (const Illumination& part : light) {
        std::array<float, 4> yield{};
        for (int colour = 0; colour < 4; ++colour) {
            const double efficiency = mosaic == Mosaic::mono ? 0.7 : hidden_.colours.at(colour).at(part.wavelength);
            yield.at(colour) = static_cast<float>(part.photons * exposure.si() * efficiency);
        }
        for (int y = 0; y < total.rows(); ++y) {
            const std::array<float, 2> pair{yield.at(colour_at(mosaic, y, 0)), yield.at(colour_at(mosaic, y, 1))};
            for (int x = 0; x < total.columns(); ++x)
                total(y, x) += pair[x % 2] * gains_(y, x) * (*part.intensity)(y, x);
        }
    }
    return total;
}

RawImage Sensor::read_out(const Image& electrons, double gain) {
    const double white = std::min(hidden_.clip_level.value_or(65535), std::exp2(model_.format.bits) - 1);
    const double read_variance = model_.read_noise * model_.read_noise;
    // Shot noise is drawn as a Gaussian with the Poisson variance.
    std::normal_distribution<float> normal;
    RawImage frame(electrons.shape());
    std::ranges::transform(electrons.values(), frame.data(), [&](float signal) {
        const double noisy = signal + std::sqrt(std::max(signal, 0.0F) + read_variance) * normal(random_);
        return static_cast<std::uint16_t>(
            std::lrint(std::clamp(hidden_.dark_level + gain * model_.gain * noisy, 0.0, white)));
    });
    return frame;
}

}  // namespace lightbench::virtual_bench

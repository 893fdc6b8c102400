#include "sim/bench/optics/sensor.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "common/metrics.hpp"

namespace lightbench::virtual_bench {
namespace {

constexpr int count_of_normals = 1 << 19;
constexpr float usual_dark_current = 5;
constexpr float least_hot_current = 2e4;
constexpr float most_hot_current = 2e5;

/// 0 to 3 for R, G1, G2, B.
int colour_at(Mosaic mosaic, int y, int x) {
    const int red_row = mosaic == Mosaic::gbrg || mosaic == Mosaic::bggr ? 1 : 0;
    const int red_column = mosaic == Mosaic::grbg || mosaic == Mosaic::bggr ? 1 : 0;
    return 2 * ((y + red_row) % 2) + (x + red_column) % 2;
}

struct Readout {
    float read_variance;
    float gain;
    float black;
    float white;
};

/// Shot noise is drawn as a Gaussian with the Poisson variance.
void read_out(Readout readout, std::span<const float> electrons, const float* normals, std::uint16_t* counts) {
    for (std::size_t x = 0; x < electrons.size(); ++x) {
        const float noisy = electrons[x] + std::sqrt(std::max(electrons[x], 0.0F) + readout.read_variance) * normals[x];
        const float level = readout.black + readout.gain * noisy;
        // NOLINTNEXTLINE(bugprone-incorrect-roundings): the level is never negative, and lround is not vectorized.
        counts[x] = static_cast<std::uint16_t>(std::min(std::max(level, 0.0F), readout.white) + 0.5F);
    }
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
    : model_(model), hidden_(hidden), random_(seed), normals_(count_of_normals), gains_(model.format.shape) {
    std::normal_distribution<float> normal;
    std::ranges::generate(normals_, [&] { return normal(random_); });
    // Every frame would share any chance error in their mean and variance.
    const double mean = sum_of(normals_) / count_of_normals;
    const double spread = std::sqrt(
        std::inner_product(normals_.begin(), normals_.end(), normals_.begin(), 0.0) / count_of_normals - mean * mean);
    for (float& value : normals_) value = static_cast<float>((value - mean) / spread);

    const auto unevenness = static_cast<float>(hidden.pixel_gains.si());
    for (int y = 0; y < gains_.rows(); ++y) {
        const float* drawn = normals();
        std::transform(drawn, drawn + gains_.columns(), gains_.row(y),
                       [&](float value) { return 1 + unevenness * value; });
    }
    std::uniform_real_distribution<float> hot(least_hot_current, most_hot_current);
    for (int count = 0; count < hidden.hot_pixels; ++count) {
        const auto pixel = static_cast<int>(random_() % gains_.size());
        hot_pixels_[{pixel / gains_.columns(), pixel % gains_.columns()}] = hot(random_);
    }
    for (int count = 0; count < hidden.frame_lag; ++count) pipeline_.push_back(take({}, 0_s, 1));
}

const float* Sensor::normals() { return normals_.data() + random_() % (normals_.size() - gains_.columns()); }

RawImage Sensor::expose(const std::vector<Illumination>& light, Duration exposure, double gain) {
    pipeline_.push_back(take(light, exposure, gain));
    RawImage frame = std::move(pipeline_.front());
    pipeline_.pop_front();
    return frame;
}

void Sensor::add_light(const Illumination& part, Duration exposure, int y, std::vector<float>& electrons) const {
    const Mosaic mosaic = model_.format.mosaic;
    const auto yield_at = [&](int x) {
        const double efficiency =
            mosaic == Mosaic::mono ? 0.7 : hidden_.colours.at(colour_at(mosaic, y, x)).at(part.wavelength);
        return static_cast<float>(part.photons * exposure.si() * efficiency);
    };
    const std::array yields{yield_at(0), yield_at(1)};
    const auto& [patch, top, left, even] = *part.intensity;
    const int columns = gains_.columns();
    const float* gains = gains_.row(y);
    float* sums = electrons.data();
    if (even > 0) {
        const float at_even = yields[0] * even;
        const float at_odd = yields[1] * even;
        for (int x = 0; x < columns; ++x) sums[x] += (x % 2 == 0 ? at_even : at_odd) * gains[x];
    }
    if (y < top || y >= top + patch.rows()) return;
    for (int x = std::max(left, 0); x < std::min(left + patch.columns(), columns); ++x)
        sums[x] += yields[x % 2] * gains[x] * patch(y - top, x - left);
}

RawImage Sensor::take(const std::vector<Illumination>& light, Duration exposure, double gain) {
    const auto seconds = static_cast<float>(exposure.si());
    const Readout readout{
        static_cast<float>(model_.read_noise * model_.read_noise), static_cast<float>(gain * model_.gain),
        static_cast<float>(hidden_.dark_level),
        static_cast<float>(std::min(hidden_.clip_level.value_or(65535), std::exp2(model_.format.bits) - 1))};
    RawImage frame(model_.format.shape);
    std::vector<float> electrons(frame.columns());
    auto hot = hot_pixels_.begin();
    for (int y = 0; y < frame.rows(); ++y) {
        std::ranges::fill(electrons, usual_dark_current * seconds);
        for (; hot != hot_pixels_.end() && hot->first.first == y; ++hot)
            electrons[hot->first.second] = hot->second * seconds;
        for (const Illumination& part : light) add_light(part, exposure, y, electrons);
        read_out(readout, electrons, normals(), frame.row(y));
    }
    return frame;
}

}  // namespace lightbench::virtual_bench

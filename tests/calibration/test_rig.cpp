#include "tests/calibration/test_rig.hpp"

#include <algorithm>
#include <cmath>

#include "calibration/adjustments.hpp"
#include "calibration/exposure.hpp"

namespace lightbench::calibration {
namespace {

Image drawn(std::initializer_list<std::string_view> rows) {
    Image image({12, 12});
    int y = 1;
    for (const std::string_view row : rows) {
        for (int x = 0; x < 20; ++x) image(y + x / 10, 1 + x % 10) = row[x % 10] == '#' ? 1 : 0;
        y += 2;
    }
    return image;
}

twin::Layer rough_layer(unsigned seed) {
    std::mt19937 random(seed);
    std::uniform_real_distribution<double> uniform(-1, 1);
    Image levels({64, 64}, 8);
    for (int wave = 0; wave < 30; ++wave) {
        const std::array shape{uniform(random) * 0.7, uniform(random) * 0.7, uniform(random) * 3};
        for (int y = 0; y < 64; ++y) {
            for (int x = 0; x < 64; ++x) levels(y, x) += 0.7F * std::sin(shape[0] * x + shape[1] * y + shape[2]);
        }
    }
    for (float& level : levels.values()) level = std::clamp(std::round(level), 0.0F, 15.0F);
    return {.relief = twin::Relief(levels),
            .pitch = 1.6_um,
            .step = 110_nm,
            .material = twin::Material::named("fused-silica")};
}

Planes filter_response(Length line) {
    const auto band = [&](Length centre, Length width) {
        return 0.03 + std::exp(-std::pow((line - centre) / width, 2));
    };
    return {band(610_nm, 45_nm), band(530_nm, 60_nm), 0.98 * band(530_nm, 60_nm), band(460_nm, 40_nm)};
}

}  // namespace

TestRig::TestRig(Mosaic mosaic) : true_mosaic(mosaic), response(filter_response) {
    optics.design = {{{12, 12}, 8_um},
                     {twin::Gap{200_um}, rough_layer(1), twin::Gap{300_um, twin::Material::named("fused-silica")},
                      rough_layer(2), twin::Gap{200_um}},
                     {{12, 12}, 8_um}};
    optics.sensor = {{128, 140}, mosaic, 12, 1.12_um};
    optics.objects = {{"F", drawn({" ######## ", " ###      ", " ######   ", " ###      ", " ###      "})},
                      {"4", drawn({" ##   ##  ", " ##   ##  ", " #########", "      ##  ", "      ##  "})},
                      {"J", drawn({"    ##### ", "      ##  ", "      ##  ", "##    ##  ", " ######   "})}};
    optics.calibration_object = std::string("F");
    optics.can_turn = optics.can_take_out = true;
    true_design = optics.design;
    true_placement.offset = {4.3_um, -2.9_um};
}

Image TestRig::rates_for(const Shot& shot) {
    const Scene& scene = shot.scene;
    twin::Design design = scene.backward ? twin::turned_round(true_design) : true_design;
    if (place) place(scene, shot.trim.value_or(trim_for(optics, records, scene)), design);
    if (!scene.device_in) design = twin::without_device(design);
    const Shape shape = optics.sensor.shape;
    design.output.pixels = true_placement.orientation.transposed ? Shape{shape.columns, shape.rows} : shape;
    design.output.pitch = optics.sensor.pitch;
    design.output.offset = true_placement.offset;
    design.output.rotation = true_placement.rotation;
    double scale = brightness;
    if (shot.settings.contains(optics.polarizer)) {
        scale *= polarizer_leak + std::pow(std::cos(shot.settings.at(optics.polarizer) - polarizer_zero.si()), 2);
    }
    Image rates(shape);
    for (const SpectralLine& line : scene.lines) {
        Image object = optics.objects.at(scene.object);
        if (shot.pattern) std::ranges::copy(shot.pattern->values(), object.data());
        const Image light = diffuser_by_hand ? Image(shape, 0.3F)
                                             : true_placement.orientation.as_framed(twin.simulate(
                                                   design, object, {line.wavelength + tuning, optics.bandwidth}));
        const Planes gains = true_mosaic == Mosaic::mono ? Planes{1, 1, 1, 1} : response(line.wavelength);
        for (int y = 0; y < shape.rows; ++y) {
            for (int x = 0; x < shape.columns; ++x)
                rates(y, x) += scale * line.amplitude.si() * gains[plane_at(true_mosaic, y, x)] * light(y, x);
        }
    }
    for (std::size_t i = 0; i < pixel_gains.size(); ++i) rates.data()[i] *= pixel_gains.data()[i];
    for (float& rate : rates.values()) rate += dark_current;
    for (const auto& [y, x] : hot_pixels) rates(y, x) += 3e5;
    return rates;
}

Frame TestRig::expose(const Image& rates, Duration exposure) {
    constexpr double counts_per_electron = 0.4;
    std::normal_distribution<double> normal;
    auto pixels = std::make_shared<RawImage>(rates.shape());
    for (std::size_t i = 0; i < rates.size(); ++i) {
        const double signal = std::max(0.0, rates.data()[i] * exposure.si());
        const double noise = std::sqrt(read_noise * read_noise + counts_per_electron * signal) * normal(random_);
        pixels->data()[i] = std::clamp<long>(std::lround(black + signal + noise), 0, ceiling);
    }
    return {pixels, exposure};
}

std::vector<Frame> TestRig::measure(const Shot& shot) {
    ++shots;
    const Image rates = rates_for(shot);
    const auto next = [&](Duration exposure, int discarded) {
        for (int count = 0; count <= discarded || std::ssize(stale_) <= lag; ++count)
            stale_.push_back(expose(rates, exposure));
        stale_.erase(stale_.begin(), stale_.end() - lag - 1);
        return stale_.front();
    };
    const int discarded = shot.lag.value_or(frame_lag(records));
    std::vector<Frame> frames{next(shot.exposure.value_or(10_ms), discarded)};
    for (int attempt = 0; attempt < 8 && !shot.exposure; ++attempt) {
        const auto better = better_exposure(frames[0], optics.sensor);
        if (!better) break;
        frames[0] = next(std::clamp(*better, optics.shortest_exposure, optics.longest_exposure), discarded);
    }
    while (std::ssize(frames) < shot.frames) frames.push_back(next(frames[0].exposure, 0));
    return frames;
}

double TestRig::read(const Shot& shot, const std::string& parameter) {
    const auto [wavelength, amplitude] = shot.scene.lines.at(0);
    return parameter == optics.spectrometer
               ? (wavelength + tuning).si()
               : std::pow(std::sin(amplitude.si()), 2) * (wavelength - 400_nm).si() + meter_background;
}

void TestRig::rest(const std::string& instruction) {
    if (!instruction.empty()) diffuser_by_hand = instruction.starts_with("Put");
}

Context TestRig::context() {
    return {
        optics, {{"camera.serial", "1"}, {"camera.region", "whole"}, {"camera.gain", "1"}}, records, wavelengths, twin};
}

void TestRig::calibrate(std::initializer_list<std::string_view> names) {
    for (const std::string_view name : names) {
        const Procedure& procedure = *std::ranges::find(all_procedures(), name, &Procedure::name);
        for (const Record& record : procedure.run(context(), *this))
            records[record.subject] = std::make_shared<Record>(record);
    }
}

std::map<std::string, double> TestRig::scores(const Scene& believed, const Scene& truth) {
    const Comparer comparer(optics, records, twin);
    Scene bare = believed;
    bare.device_in = false;
    const Signals reference = comparer.signals(bare, measure({bare}), {});
    const Comparison comparison = comparer.compare(believed, measure({truth}), {}, reference);
    return {comparison.scores.begin(), comparison.scores.end()};
}

}  // namespace lightbench::calibration

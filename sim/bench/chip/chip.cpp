#include "sim/bench/chip/chip.hpp"

#include <algorithm>
#include <cmath>

#include "sim/twin/backend/cpu.hpp"
#include "sim/twin/optics/interpolation.hpp"

namespace lightbench::virtual_bench {
namespace {

constexpr int lines_a_pulse = 15;
constexpr double mode_reach = 3;           ///< In waists.
constexpr double least_collection = 1e-9;  ///< A port that the fibre takes less from is not simulated.
constexpr double coupler_side_in_waists = 2.5;
constexpr float coupler_darkness = 0.7F;
constexpr double photons_a_joule = 2e11;  ///< On a camera's pixel, for the light on one coupler.

const Emulator& stage_named(const yaml::Node& name, const Instruments& instruments) {
    const Emulator& stage = instruments(name);
    if (stage.positions().size() < 2) name.fail(name.text() + " has no x and y", "Name another instrument");
    return stage;
}

twin::Offset position_of(const Emulator& stage) {
    const std::vector<double> axes = stage.positions();
    return {Length::from_si(axes[0]), Length::from_si(axes[1])};
}

/// Along one axis, the share of a coupler's mode that each mirror from `first` on fills.
struct Overlap {
    Overlap(Length centre, int mirrors, const ChipFile& file) {
        const double middle = centre / file.mirror_pitch + mirrors / 2.0;
        const double waist = file.coupler_waist / file.mirror_pitch;
        const auto edge = [&](double side) {
            return static_cast<int>(std::clamp(middle + side * mode_reach * waist, 0.0, 1.0 * mirrors));
        };
        first = edge(-1);
        for (int mirror = first; mirror < edge(1); ++mirror)
            shares.push_back((std::erf((mirror + 1 - middle) / waist) - std::erf((mirror - middle) / waist)) / 2);
    }

    int first;
    std::vector<double> shares;
};

}  // namespace

Chip::Chip(const yaml::Node& root, const Instruments& instruments, std::uint64_t seed)
    : file_(root, seed),
      laser_(&instruments(root["chip"]["laser"])),
      projector_(&instruments(root["chip"]["projector"])),
      stage_(&stage_named(root["chip"]["stage"], instruments)),
      fibre_(&stage_named(root["chip"]["fibre"], instruments)),
      random_(seed),
      twin_({.processor = twin::Processor::cpu}) {
    if (file_.pulses) shutter_ = &instruments(root["chip"]["pulses"]["shutter"]);
}

ChipScene Chip::look() const {
    ChipScene scene{.mirrors = projector_->mirrors(std::nullopt), .stage = position_of(*stage_)};
    for (const SpectralLine& line : laser_->lines()) {
        if (laser_->output() > 0) scene.lines.push_back({line.wavelength, file_.brightness * laser_->output()});
    }
    for (int line = 0; shutter_ != nullptr && shutter_->output() > 0 && line < lines_a_pulse; ++line) {
        const auto& [wavelength, bandwidth, brightness] = *file_.pulses;
        scene.lines.push_back(
            {wavelength + bandwidth * ((line + 0.5) / lines_a_pulse - 0.5), brightness / lines_a_pulse});
    }
    return scene;
}

twin::Offset Chip::place_of(const Structure& structure, Length along, const ChipScene& scene) const {
    // A structure that the stage moves further to reach lies the other way on the chip.
    const twin::Offset& origin = file_.structures.front().at;
    const Length x = origin.x - structure.at.x + along;
    const Length y = origin.y - structure.at.y;
    const double cosine = std::cos(file_.chip_rotation.si());
    const double sine = std::sin(file_.chip_rotation.si());
    return {x * cosine - y * sine + scene.stage.x - origin.x + file_.chip_offset.x,
            x * sine + y * cosine + scene.stage.y - origin.y + file_.chip_offset.y};
}

Field Chip::launched_into(const Structure& structure, const ChipScene& scene) const {
    const Array2<std::uint8_t>& mirrors = *scene.mirrors;
    const double leak = std::sqrt(file_.mirror_leak.si());
    Field field(structure.design ? structure.design->input.pixels : Shape{1, 1});
    for (std::size_t coupler = 0; coupler < field.size(); ++coupler) {
        const twin::Offset place = place_of(structure, structure.couplers[coupler], scene);
        const Overlap across(place.x, mirrors.columns(), file_);
        const Overlap down(place.y, mirrors.rows(), file_);
        double amplitude = 0;
        for (int y = 0; y < std::ssize(down.shares); ++y) {
            const std::uint8_t* row = mirrors.row(down.first + y) + across.first;
            for (int x = 0; x < std::ssize(across.shares); ++x)
                amplitude += down.shares[y] * across.shares[x] * (row[x] != 0 ? 1 : leak);
        }
        field.data()[coupler] = static_cast<float>(amplitude) * structure.coupler_gains[coupler];
    }
    return field;
}

Power Chip::collected_from(const Structure& structure, const ChipScene& scene) const {
    const twin::Offset fibre = position_of(*fibre_);
    std::vector<double> shares;
    for (std::size_t port = 0; port < structure.ports.size(); ++port) {
        const twin::Offset place = place_of(structure, structure.ports[port], scene);
        const double x = (fibre.x - file_.fibre_origin.x + file_.fibre_offset.x - place.x) / file_.fibre_spot;
        const double y = (fibre.y - file_.fibre_origin.y + file_.fibre_offset.y - place.y) / file_.fibre_spot;
        shares.push_back(structure.port_gains[port] * std::exp(-x * x - y * y));
    }
    if (std::ranges::max(shares) < least_collection) return {};
    const Field input = launched_into(structure, scene);
    Power total;
    for (const auto& [wavelength, power] : scene.lines) {
        const Image at_ports = structure.design ? twin_.simulate(*structure.design, input, {wavelength})
                                                : Image({1, 1}, std::norm(input(0, 0)));
        for (std::size_t port = 0; port < shares.size(); ++port)
            total += power * std::pow(file_.grating.at(wavelength), 2) * shares[port] * at_ports.data()[port];
    }
    return total;
}

Power Chip::read_meter() {
    const ChipScene scene = look();
    Power total;
    for (const Structure& structure : file_.structures) {
        if (scene.mirrors) total += collected_from(structure, scene);
    }
    const double noise = file_.meter_noise.si() * std::normal_distribution()(random_);
    return (total * hidden().drift_after(now() - started_) + file_.meter_offset) * (1 + noise);
}

std::vector<Illumination> ChipView::illuminate(const ChipScene& scene) const {
    if (!scene.mirrors || scene.lines.empty()) return {};
    const double pixel = sensor_.pitch.si() / file().magnification;
    const auto onto_pixels = [&](int pixels, const twin::Cells& cells) {
        return twin::cell_overlaps(cells, twin::Cells::uniform(pixels, pixel), pixel).uploaded(twin::cpu_backend());
    };
    const auto imaged = [&](const Image& cells, Length pitch, const twin::Offset& centre) {
        twin::Backend& cpu = twin::cpu_backend();
        const auto down =
            onto_pixels(sensor_.shape.rows, twin::Cells::uniform(cells.rows(), pitch.si(), centre.y.si()));
        const auto across =
            onto_pixels(sensor_.shape.columns, twin::Cells::uniform(cells.columns(), pitch.si(), centre.x.si()));
        return twin::downloaded(cpu, cpu.resample(down, across, twin::uploaded(cpu, cells)));
    };
    Image lit(scene.mirrors->shape());
    const auto leak = static_cast<float>(file().mirror_leak.si());
    std::ranges::transform(scene.mirrors->values(), lit.data(), [&](std::uint8_t on) { return on != 0 ? 1 : leak; });
    Image image = imaged(lit, file().mirror_pitch, {});

    const double half_side = file().coupler_waist.si() * coupler_side_in_waists / 2 / pixel;
    const auto covered = [&](int index, double centre) {
        return static_cast<float>(std::min(index + 1.0, centre + half_side) -
                                  std::max(1.0 * index, centre - half_side));
    };
    for (const Structure& structure : file().structures) {
        for (const Length coupler : structure.couplers) {
            const twin::Offset place = place_of(structure, coupler, scene);
            const double column = place.x.si() / pixel + image.columns() / 2.0;
            const double row = place.y.si() / pixel + image.rows() / 2.0;
            for (int y = static_cast<int>(std::max(0.0, row - half_side));
                 y < std::min(1.0 * image.rows(), row + half_side); ++y) {
                for (int x = static_cast<int>(std::max(0.0, column - half_side));
                     x < std::min(1.0 * image.columns(), column + half_side); ++x)
                    image(y, x) *= 1 - coupler_darkness * covered(y, row) * covered(x, column);
            }
        }
    }
    Power total;
    for (const ChipScene::Line& line : scene.lines) total += line.power;
    return {{scene.lines.front().wavelength, photons_a_joule * total.si(),
             std::make_shared<Rendering>(Rendering{std::move(image)})}};
}

}  // namespace lightbench::virtual_bench

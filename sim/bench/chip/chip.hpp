#pragma once

#include <random>

#include "sim/bench/chip/chip_file.hpp"
#include "sim/bench/optics/light_path.hpp"

namespace lightbench::virtual_bench {

/// What lights a chip at one moment.
struct ChipScene {
    struct Line {
        Length wavelength;
        Power power;  ///< On one fully lit coupler.

        bool operator==(const Line&) const = default;
    };

    std::vector<Line> lines;
    std::shared_ptr<const Array2<std::uint8_t>> mirrors;  ///< Null when they are parked or stopped.
    twin::Offset stage;

    bool operator==(const ChipScene&) const = default;
};

/// Laser, projector, chip and fibre, joined through the emulators' true state. Positions are in the chip's plane, from
/// the middle of the projector's image.
class Chip {
public:
    Chip(const yaml::Node& root, const Instruments& instruments, std::uint64_t seed);

    const ChipFile& file() const { return file_; }
    const HiddenErrors& hidden() const { return file_.errors; }
    /// Reads the emulators, so nothing else may run meanwhile.
    ChipScene look() const;
    /// Likewise: what the meter at the fibre's far end reads.
    Power read_meter();

    /// Where a point of a structure lies, `along` its own x.
    twin::Offset place_of(const Structure& structure, Length along, const ChipScene& scene) const;

private:
    Field launched_into(const Structure& structure, const ChipScene& scene) const;
    Power collected_from(const Structure& structure, const ChipScene& scene) const;

    ChipFile file_;
    const Emulator* laser_;
    const Emulator* shutter_ = nullptr;
    const Emulator* projector_;
    const Emulator* stage_;
    const Emulator* fibre_;
    Duration started_ = now();
    std::mt19937 random_;
    twin::Twin twin_;
};

/// What a camera sees of a chip: the projector's image, reflected by the surface and hardly by the couplers.
class ChipView : public Chip {
public:
    ChipView(const yaml::Node& root, const Instruments& instruments, const SensorFormat& sensor, std::uint64_t seed)
        : Chip(root, instruments, seed), sensor_(sensor) {}

    std::vector<Illumination> illuminate(const ChipScene& scene) const;

private:
    SensorFormat sensor_;
};

}  // namespace lightbench::virtual_bench

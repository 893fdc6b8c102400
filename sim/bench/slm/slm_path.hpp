#pragma once

#include "sim/bench/optics/light_path.hpp"
#include "sim/bench/slm/slm.hpp"
#include "sim/twin/modulator.hpp"

namespace lightbench::virtual_bench {

struct SlmScene {
    std::vector<SpectralLine> lines;  ///< Each amplitude is a share of the source's full power. None in the dark.
    std::shared_ptr<const Array2<std::uint8_t>> pattern;

    bool operator==(const SlmScene&) const = default;
};

/// A Gaussian beam on a phase modulator, and a lens with the camera in its focal plane.
class SlmPath {
public:
    SlmPath(const yaml::Node& root, const Instruments& instruments, const SensorFormat& sensor, std::uint64_t seed,
            const Slm& slm);

    const HiddenErrors& hidden() const { return hidden_; }
    /// Reads the emulators, so nothing else may run meanwhile.
    SlmScene look() const;
    std::vector<Illumination> illuminate(const SlmScene& scene);

private:
    void read_flaws(const yaml::Node& hidden, std::uint64_t seed);
    Rendering render(const Array2<std::uint8_t>& pattern, Length wavelength) const;

    const Slm& slm_;
    const Emulator* source_;
    const Emulator* filter_;
    const Emulator* shutter_ = nullptr;
    Power power_;
    Length waist_;
    Length wavelength_;  ///< At which the modulator has its response.
    twin::Design design_;
    HiddenErrors hidden_;
    twin::Modulator modulator_;
    Image backplane_;  ///< The path that it adds, in metres.
    Fraction unmodulated_;
    twin::Offset beam_offset_;
    twin::Twin twin_;
    Cache<std::pair<std::uint64_t, double>, Rendering> renderings_;
};

}  // namespace lightbench::virtual_bench

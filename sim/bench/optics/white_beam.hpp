#pragma once

#include "sim/bench/emulator.hpp"

namespace lightbench::virtual_bench {

/// An unpolarized source's whole band, through a shutter, a polarizer and a dichroic sample on a carriage.
class WhiteBeam {
public:
    /// What is in the beam at one moment.
    struct State {
        double share = 0;  ///< Of the source's full power.
        /// The share of that which is polarized along the sample's axis. No value with the sample out.
        std::optional<double> along;
    };

    WhiteBeam(const yaml::Node& beam, const Instruments& instruments);

    /// Reads the emulators, so nothing else may run meanwhile.
    State look() const;
    /// What arrives, as a share of the source's full power where its spectrum is highest.
    double intensity(const State& state, Length wavelength) const;

private:
    /// For one polarization: a flat level with Lorentzian dips.
    struct Transmission {
        struct Dip {
            Length at;
            Length width;  ///< At half depth.
            Fraction depth;
        };
        explicit Transmission(const yaml::Node& node);
        double at(Length wavelength) const;

        Fraction level;
        std::vector<Dip> dips;
    };

    const Emulator* source_;
    const Emulator* shutter_ = nullptr;
    const Emulator* polarizer_ = nullptr;
    const Emulator* carriage_ = nullptr;
    Length in_beam_;
    Angle axis_;
    std::optional<Transmission> along_;
    std::optional<Transmission> across_;
};

}  // namespace lightbench::virtual_bench

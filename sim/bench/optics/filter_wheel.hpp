#pragma once

#include "sim/bench/emulator.hpp"

namespace lightbench::virtual_bench {

/// A rotary axis that carries line filters with Gaussian passbands. Between them the beam passes freely.
class FilterWheel {
public:
    FilterWheel() = default;
    /// From the file's `light_path`.
    FilterWheel(const yaml::Node& path, const Emulator* axis);

    /// The share that passes of a flat band.
    double transmission(Length wavelength, Length bandwidth) const;

private:
    struct Filter {
        Angle at;
        Length wavelength;
        Length width;  ///< At half the height.
    };

    const Emulator* axis_ = nullptr;
    std::vector<Filter> filters_;
};

}  // namespace lightbench::virtual_bench

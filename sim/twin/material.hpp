#pragma once

#include <string>
#include <string_view>

#include "common/units.hpp"

namespace lightbench::twin {

/// A transparent medium. The default is air.
class Material {
public:
    Material() = default;
    /// Reads air, fused-silica, n-bk7, silicon, or a number: an index that is the same at every wavelength.
    static Material named(std::string_view name);

    /// Refuses a wavelength outside the range of the dispersion formula.
    double index(Length wavelength) const;
    const std::string& name() const { return name_; }

    bool operator==(const Material&) const = default;

private:
    struct Formula;
    std::string name_ = "air";
    const Formula* formula_ = nullptr;
    double constant_index_ = 1;
};

}  // namespace lightbench::twin

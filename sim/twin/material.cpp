#include "sim/twin/material.hpp"

#include <fmt/format.h>

#include <array>
#include <cmath>
#include <vector>

#include "common/error.hpp"
#include "common/text.hpp"

namespace lightbench::twin {

/// Sellmeier's formula, with wavelengths in micrometres.
struct Material::Formula {
    struct Term {
        double strength;
        double resonance_squared;
    };
    std::string name;
    Length shortest;
    Length longest;
    std::array<Term, 3> terms;
};

Material Material::named(std::string_view name) {
    const auto squared = [](double value) { return value * value; };
    // Malitson (1965), Schott's catalogue, and Salzberg and Villa (1957).
    static const std::vector<Formula> formulas{
        {"fused-silica",
         210_nm,
         6.7_um,
         {{{0.6961663, squared(0.0684043)}, {0.4079426, squared(0.1162414)}, {0.8974794, squared(9.896161)}}}},
        {"n-bk7",
         300_nm,
         2.5_um,
         {{{1.03961212, 0.00600069867}, {0.231792344, 0.0200179144}, {1.01046945, 103.560653}}}},
        {"silicon",
         1.357_um,
         11.04_um,
         {{{10.6684293, squared(0.301516485)}, {0.0030434748, squared(1.13475115)}, {1.54133408, squared(1104)}}}},
    };

    Material material;
    material.name_ = lowered(trimmed(name));
    if (material.name_ == "air") return material;
    if (const auto index = parse_number(material.name_)) {
        if (*index < 1 || *index > 10) {
            throw Error(Cause::bad_input, fmt::format("a refractive index of {} is not between 1 and 10", *index),
                        "Give the material's index, such as 1.52");
        }
        material.constant_index_ = *index;
        return material;
    }
    std::vector<std::string> names{"air"};
    for (const Formula& formula : formulas) {
        names.push_back(formula.name);
        if (formula.name == material.name_) material.formula_ = &formula;
    }
    if (!material.formula_) {
        throw Error(Cause::bad_input, fmt::format("'{}' is neither a known material nor a refractive index", name),
                    suggest(material.name_, names));
    }
    return material;
}

double Material::index(Length wavelength) const {
    if (!formula_) return constant_index_;
    if (wavelength < formula_->shortest || wavelength > formula_->longest) {
        throw Error(Cause::out_of_range,
                    fmt::format("the index of {} is known from {} to {}, not at {}", name_,
                                to_string(formula_->shortest), to_string(formula_->longest), to_string(wavelength)),
                    "Check the wavelength, or give the index as a number in place of the material's name");
    }
    const double squared = std::pow(wavelength / 1_um, 2);
    double sum = 1;
    for (const auto& term : formula_->terms) sum += term.strength * squared / (squared - term.resonance_squared);
    return std::sqrt(sum);
}

}  // namespace lightbench::twin

#include "sim/twin/polarization.hpp"

#include <numbers>

namespace lightbench::twin {

Jones Polarization::vector() const {
    if (kind == Kind::linear) return {std::cos(angle.si()), std::sin(angle.si())};
    constexpr double half = std::numbers::sqrt2 / 2;
    return {half, {0, kind == Kind::left ? half : -half}};
}

Jones Plate::pass(const Jones& light, Length wavelength) const {
    const double cosine = std::cos(angle.si());
    const double sine = std::sin(angle.si());
    const double delay = retardance.si() * (at == Length() ? 1 : at / wavelength);
    const auto first = cosine * light[0] + sine * light[1];
    const auto second = (cosine * light[1] - sine * light[0]) * std::polar(std::sqrt(across.si()), delay);
    return {cosine * first - sine * second, sine * first + cosine * second};
}

}  // namespace lightbench::twin

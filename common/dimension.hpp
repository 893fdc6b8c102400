#pragma once

#include <array>
#include <compare>
#include <cstddef>
#include <cstdint>
#include <optional>

namespace lightbench {

/// What a quantity measures, as powers of a few base dimensions: `Dimension::voltage / Dimension::power`.
/// Angles, counts and decibels are bases of their own, so that counts a second are never taken for a frequency.
/// The members are public only because a template's argument must have no others.
struct Dimension {
    /// The watt takes the kilogram's place, which keeps the units of optics and electronics short.
    enum class Base { counts, decibel, byte, watt, ampere, mole, candela, radian, metre, kelvin, second };
    static constexpr std::size_t bases = static_cast<std::size_t>(Base::second) + 1;

    /// Twice the power of each base, since noise is quoted per square root of a hertz.
    std::array<std::int16_t, bases> half_powers{};
    /// Has no dimension, and is written as a percentage.
    bool is_fraction = false;

    static constexpr Dimension of(Base base) {
        Dimension made;
        made.half_powers[static_cast<std::size_t>(base)] = 2;
        return made;
    }

    /// A plain number or a fraction.
    constexpr bool is_dimensionless() const { return half_powers == Dimension{}.half_powers; }

    /// No value where a base would be left with a power that is not a multiple of a half, or is absurdly high.
    std::optional<Dimension> raised(double exponent) const;

    constexpr auto operator<=>(const Dimension&) const = default;

    /// A fraction of a fraction, or of a plain number, is a fraction.
    friend constexpr Dimension operator*(Dimension a, Dimension b) {
        a.is_fraction = (a.is_fraction || b.is_fraction) && a.is_dimensionless() && b.is_dimensionless();
        for (std::size_t base = 0; base < bases; ++base)
            a.half_powers[base] = static_cast<std::int16_t>(a.half_powers[base] + b.half_powers[base]);
        return a;
    }

    /// The ratio of two like quantities is a plain number.
    friend constexpr Dimension operator/(Dimension a, Dimension b) {
        a.is_fraction = a.is_fraction && b == Dimension{};
        for (std::size_t base = 0; base < bases; ++base)
            a.half_powers[base] = static_cast<std::int16_t>(a.half_powers[base] - b.half_powers[base]);
        return a;
    }

    /// `number` is a plain count or score. `curvature` is per length, and `falloff` per area.
    static const Dimension number, fraction, length, time, angle, power, frequency, voltage, current, temperature, data,
        curvature, falloff, counts, count_rate, decibels;
};

inline constexpr Dimension Dimension::number{};
inline constexpr Dimension Dimension::fraction{.is_fraction = true};
inline constexpr Dimension Dimension::length = of(Base::metre);
inline constexpr Dimension Dimension::time = of(Base::second);
inline constexpr Dimension Dimension::angle = of(Base::radian);
inline constexpr Dimension Dimension::power = of(Base::watt);
inline constexpr Dimension Dimension::current = of(Base::ampere);
inline constexpr Dimension Dimension::temperature = of(Base::kelvin);
inline constexpr Dimension Dimension::data = of(Base::byte);
inline constexpr Dimension Dimension::counts = of(Base::counts);
inline constexpr Dimension Dimension::decibels = of(Base::decibel);
inline constexpr Dimension Dimension::frequency = number / time;
inline constexpr Dimension Dimension::voltage = power / current;
inline constexpr Dimension Dimension::curvature = number / length;
inline constexpr Dimension Dimension::falloff = curvature / length;
inline constexpr Dimension Dimension::count_rate = counts / time;

}  // namespace lightbench

#pragma once

#include <compare>
#include <numbers>
#include <optional>
#include <string>
#include <string_view>

#include "common/dimension.hpp"

namespace lightbench {

/// A number whose dimension is checked when compiling. It holds SI units.
template <Dimension D>
class Quantity {
public:
    static constexpr Dimension dimension = D;

    constexpr Quantity() = default;
    static constexpr Quantity from_si(double value) { return Quantity(value); }
    constexpr double si() const { return value_; }

    constexpr auto operator<=>(const Quantity&) const = default;
    constexpr Quantity operator-() const { return Quantity(-value_); }
    constexpr Quantity& operator+=(Quantity other) { return *this = *this + other; }
    constexpr Quantity& operator-=(Quantity other) { return *this = *this - other; }
    friend constexpr Quantity operator+(Quantity a, Quantity b) { return Quantity(a.value_ + b.value_); }
    friend constexpr Quantity operator-(Quantity a, Quantity b) { return Quantity(a.value_ - b.value_); }
    friend constexpr Quantity operator*(Quantity a, double b) { return Quantity(a.value_ * b); }
    friend constexpr Quantity operator*(double a, Quantity b) { return b * a; }
    friend constexpr Quantity operator/(Quantity a, double b) { return Quantity(a.value_ / b); }
    /// A ratio, and the way to a number in some unit: `gap / 1_um`.
    friend constexpr double operator/(Quantity a, Quantity b) { return a.value_ / b.value_; }
    friend constexpr Quantity abs(Quantity a) { return a.value_ < 0 ? -a : a; }

private:
    constexpr explicit Quantity(double value) : value_(value) {}
    double value_ = 0;
};

using Fraction = Quantity<Dimension::fraction>;
using Length = Quantity<Dimension::length>;
using Duration = Quantity<Dimension::time>;
using Angle = Quantity<Dimension::angle>;
using Power = Quantity<Dimension::power>;
using Frequency = Quantity<Dimension::frequency>;
using Voltage = Quantity<Dimension::voltage>;
using Temperature = Quantity<Dimension::temperature>;
using DataSize = Quantity<Dimension::data>;
using Curvature = Quantity<Dimension::curvature>;
using Falloff = Quantity<Dimension::falloff>;

// NOLINTBEGIN(bugprone-macro-parentheses): Type names a type.
#define LIGHTBENCH_LITERAL(Type, suffix, factor)                                                      \
    constexpr Type operator""_##suffix(long double value) { return Type::from_si(value * (factor)); } \
    constexpr Type operator""_##suffix(unsigned long long value) { return Type::from_si(value * (factor)); }
// NOLINTEND(bugprone-macro-parentheses)
LIGHTBENCH_LITERAL(Length, pm, 1e-12L)
LIGHTBENCH_LITERAL(Length, nm, 1e-9L)
LIGHTBENCH_LITERAL(Length, um, 1e-6L)
LIGHTBENCH_LITERAL(Length, mm, 1e-3L)
LIGHTBENCH_LITERAL(Duration, us, 1e-6L)
LIGHTBENCH_LITERAL(Duration, ms, 1e-3L)
LIGHTBENCH_LITERAL(Duration, s, 1.0L)
LIGHTBENCH_LITERAL(Angle, deg, std::numbers::pi_v<long double> / 180)
LIGHTBENCH_LITERAL(Angle, rad, 1.0L)
LIGHTBENCH_LITERAL(Power, mW, 1e-3L)
LIGHTBENCH_LITERAL(Frequency, MHz, 1e6L)
LIGHTBENCH_LITERAL(Voltage, V, 1.0L)
LIGHTBENCH_LITERAL(Fraction, percent, 1e-2L)
LIGHTBENCH_LITERAL(DataSize, MB, 1e6L)
#undef LIGHTBENCH_LITERAL

/// A finite decimal number and nothing else, or no value.
std::optional<double> parse_number(std::string_view text);

/// Reads "525 nm", "0.5mm", "12 µm" or "15°" into SI units. A bare number is refused unless `expected` is `number`.
double parse_si(std::string_view text, Dimension expected);

/// Likewise for a step or a tolerance: "2 °C" is 2 K, and dBm is refused.
double parse_difference(std::string_view text, Dimension expected);

/// A number in SI units whose dimension is known only when running.
struct AnyQuantity {
    double si = 0;
    Dimension dimension;
};

/// A number with any known unit or with none, and nothing else; or no value.
std::optional<AnyQuantity> parse_quantity(std::string_view text);

template <class Q>
Q parse(std::string_view text) {
    return Q::from_si(parse_si(text, Q::dimension));
}

/// In the unit that people would choose, to nine digits: "525 nm".
std::string format_si(double value, Dimension dimension);

/// Likewise, where the name tells whether a length is a wavelength: a stage is at 1.5 um, and a line at 1550 nm.
std::string format_named(std::string_view name, double value, Dimension dimension);

template <Dimension D>
std::string to_string(Quantity<D> quantity) {
    return format_si(quantity.si(), D);
}

/// "m", "rad", "V/W", "counts/s", ...; "1" for a fraction, and empty for a plain number.
std::string si_unit(Dimension dimension);

/// For messages: "a length", "a quantity in V/W".
std::string noun_for(Dimension dimension);

/// A unit that numbers come in, such as an instrument's: `Unit::named("dBm").to_si(-30)` is 1e-6.
struct Unit {
    Dimension dimension;
    int power_of_ten = 0;    ///< Apart from `factor`, so that a prefix adds no rounding.
    long double factor = 1;  ///< With `power_of_ten`, its size in SI units; or for a level, the size of 0 dB.
    long double zero = 0;    ///< Where its scale starts, in SI units: 273.15 for °C.
    bool is_level = false;   ///< In decibels over a power, as dBm is.

    /// Reads "mV", "°C", "dBm", "W/nm", "mW/cm2", "V/sqrt(Hz)" and the like. Refuses a unit that is unknown.
    static Unit named(std::string_view name);

    double to_si(double value) const;
    /// A level of no power is minus infinity.
    double from_si(double si) const;
};

/// The dimension that `unit` measures, SI or not; refuses a unit that is unknown.
Dimension dimension_of(std::string_view unit);

}  // namespace lightbench

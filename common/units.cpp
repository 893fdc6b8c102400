#include "common/units.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <vector>

#include "common/error.hpp"
#include "common/text.hpp"

namespace lightbench {
namespace {

using enum Dimension;

struct Unit {
    std::string_view symbol;
    Dimension dimension;
    int power_of_ten = 0;
    long double factor = 1;
    bool shown = true;  ///< Used when formatting. These are listed in rising size.

    double size() const { return static_cast<double>(factor * std::pow(10.0L, power_of_ten)); }
};

constexpr long double degree = std::numbers::pi_v<long double> / 180;
const std::vector<Unit> units{
    {"%", fraction, -2},
    {"percent", fraction, -2, 1, false},
    {"pm", length, -12, 1, false},
    {"nm", length, -9},
    {"um", length, -6},
    {"mm", length, -3},
    {"cm", length, -2, 1, false},
    {"m", length},
    {"ns", time, -9},
    {"us", time, -6},
    {"ms", time, -3},
    {"s", time},
    {"min", time, 0, 60, false},
    {"h", time, 0, 3600, false},
    {"deg", angle, 0, degree},
    {"°", angle, 0, degree, false},
    {"º", angle, 0, degree, false},
    {"degree", angle, 0, degree, false},
    {"degrees", angle, 0, degree, false},
    {"urad", angle, -6, 1, false},
    {"mrad", angle, -3, 1, false},
    {"rad", angle, 0, 1, false},
    {"pW", power, -12},
    {"nW", power, -9},
    {"uW", power, -6},
    {"mW", power, -3},
    {"W", power},
    {"Hz", frequency},
    {"kHz", frequency, 3},
    {"MHz", frequency, 6},
    {"GHz", frequency, 9},
    {"THz", frequency, 12},
    {"uV", voltage, -6},
    {"mV", voltage, -3},
    {"V", voltage},
    {"nA", current, -9},
    {"uA", current, -6},
    {"mA", current, -3},
    {"A", current},
    {"K", temperature},
    {"B", data},
    {"kB", data, 3},
    {"MB", data, 6},
    {"GB", data, 9},
    {"TB", data, 12},
    {"MiB", data, 0, 1 << 20, false},
    {"GiB", data, 0, 1 << 30, false},
    {"/m", curvature},
    {"/mm", curvature, 3, 1, false},
    {"/m2", falloff, 0, 1, false},
    {"/mm2", falloff, 6},
};

struct Description {
    std::string_view noun;
    std::string_view si_unit;
    std::string_view usual_unit;
};

const Description& describe(Dimension dimension) {
    static constexpr std::array<Description, 13> descriptions{{{"a plain number", "", ""},
                                                               {"a percentage", "1", "%"},
                                                               {"a length", "m", "um"},
                                                               {"a time", "s", "ms"},
                                                               {"an angle", "rad", "deg"},
                                                               {"a power", "W", "mW"},
                                                               {"a frequency", "Hz", "MHz"},
                                                               {"a voltage", "V", "V"},
                                                               {"a current", "A", "mA"},
                                                               {"a temperature", "K", "K"},
                                                               {"a size", "B", "MB"},
                                                               {"a curvature", "/m", "/m"},
                                                               {"a fall-off", "/m2", "/mm2"}}};
    return descriptions.at(static_cast<std::size_t>(dimension));
}

const Unit* find_unit(std::string_view symbol) {
    // The micro sign and the Greek letter look alike, and keyboards give either.
    const bool micro = symbol.starts_with("\u00B5") || symbol.starts_with("\u03BC");
    const std::string plain = micro ? "u" + std::string(symbol.substr(2)) : std::string(symbol);
    const auto found = std::ranges::find(units, plain, &Unit::symbol);
    return found == units.end() ? nullptr : &*found;
}

/// Nobody means megametres. In other dimensions the letter case is all that tells milli from mega.
const Unit* find_unit_in_any_case(std::string_view symbol) {
    if (const Unit* exact = find_unit(symbol)) return exact;
    const Unit* unit = find_unit(lowered(symbol));
    const bool is_safe =
        unit != nullptr && (unit->dimension == length || unit->dimension == time || unit->dimension == angle);
    return is_safe ? unit : nullptr;
}

std::string formatted(double value, Dimension dimension, double least_micrometres) {
    if (dimension == number) return fmt::format("{:.9g}", value);
    const Unit* best = value == 0 ? find_unit(describe(dimension).usual_unit) : nullptr;
    for (const Unit& unit : units) {
        if (unit.dimension != dimension || !unit.shown) continue;
        const double threshold = unit.symbol == "um" ? least_micrometres : 1.0;
        if (best == nullptr || std::abs(value) >= unit.size() * threshold * (1 - 1e-10)) best = &unit;
    }
    return fmt::format("{:.9g} {}", value / best->size(), best->symbol);
}

std::string choices(Dimension dimension) {
    std::vector<std::string_view> symbols;
    for (const Unit& unit : units) {
        if (unit.dimension == dimension && unit.shown) symbols.push_back(unit.symbol);
    }
    return symbols.empty() ? "Leave the unit out" : fmt::format("Use a unit such as {}", fmt::join(symbols, ", "));
}

/// Takes a leading number off `text`.
std::optional<double> take_number(std::string_view& text) {
    constexpr std::string_view minus_sign = "\u2212";
    std::string_view rest = text;
    const bool negative = rest.starts_with('-') || rest.starts_with(minus_sign);
    if (negative || rest.starts_with('+')) rest.remove_prefix(rest.starts_with(minus_sign) ? minus_sign.size() : 1);
    double value = 0;
    const auto [end, error] = std::from_chars(rest.data(), rest.data() + rest.size(), value);
    if (error != std::errc{} || !std::isfinite(value) || rest.starts_with('-')) return std::nullopt;
    text = trimmed(rest.substr(end - rest.data()));
    return negative ? -value : value;
}

/// Shifts the decimal exponent, so that "5 um" is exactly the number that people write as 5e-6.
double shifted(double value, int power_of_ten) {
    const std::string shortest = fmt::format("{}", value);
    const auto mark = shortest.find('e');
    const int exponent = mark == std::string::npos ? 0 : std::stoi(shortest.substr(mark + 1));
    return parse_number(fmt::format("{}e{}", shortest.substr(0, mark), exponent + power_of_ten)).value_or(NAN);
}

}  // namespace

std::optional<double> parse_number(std::string_view text) {
    text = trimmed(text);
    const auto value = take_number(text);
    return text.empty() ? value : std::nullopt;
}

double parse_si(std::string_view text, Dimension expected) {
    const Description& wanted = describe(expected);
    const auto refuse = [&](std::string_view problem, std::string remedy) {
        return Error(Cause::bad_input, fmt::format("'{}' {}", text.substr(0, 80), problem), std::move(remedy));
    };
    std::string_view symbol = trimmed(text);
    const auto value = take_number(symbol);
    if (!value) {
        throw refuse(fmt::format("is not {}", wanted.noun),
                     fmt::format("Write it as in '{}'", trimmed(fmt::format("2.5 {}", wanted.usual_unit))));
    }
    if (symbol.starts_with(',')) throw refuse("has a comma in its number", "Write a decimal point, and no grouping");
    if (symbol.find_first_of("0123456789.'") == 0)
        throw refuse("has a break in its number", "Write one number, with no grouping");
    if (symbol.empty()) {
        if (expected == number) return *value;
        throw refuse("has no unit", fmt::format("Write {} with its unit, as in '{} {}'", wanted.noun, trimmed(text),
                                                wanted.usual_unit));
    }
    const Unit* unit = find_unit_in_any_case(symbol);
    if (unit == nullptr) throw refuse("has an unknown unit", choices(expected));
    if (unit->dimension != expected) {
        throw refuse(fmt::format("is {}, but {} is needed", describe(unit->dimension).noun, wanted.noun),
                     choices(expected));
    }
    const auto si = static_cast<double>(shifted(*value, unit->power_of_ten) * unit->factor);
    if (!std::isfinite(si)) throw refuse("is too large or too small to hold", "Check its exponent");
    return si;
}

// Optics speaks of 1550 nm, not 1.55 um.
std::string format_si(double value, Dimension dimension) { return formatted(value, dimension, 2); }

std::string format_named(std::string_view name, double value, Dimension dimension) {
    if (dimension == length && lowered(name).find("wavelength") == std::string::npos)
        return formatted(value, length, 1);
    return format_si(value, dimension);
}

std::string_view si_unit(Dimension dimension) { return describe(dimension).si_unit; }

Dimension dimension_of(std::string_view unit) {
    if (unit.empty()) return number;
    if (unit == "1") return fraction;
    // A lone capital, as in 2 M or 2H, is more likely something else.
    if (const Unit* found = unit.size() > 1 ? find_unit_in_any_case(unit) : find_unit(unit)) return found->dimension;
    std::vector<std::string> symbols;
    symbols.reserve(units.size());
    for (const Unit& known : units) symbols.emplace_back(known.symbol);
    throw Error(Cause::bad_input, fmt::format("the unit '{}' is unknown", unit), suggest(unit, symbols));
}

}  // namespace lightbench

#include "common/units.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <map>
#include <vector>

#include "common/error.hpp"
#include "common/text.hpp"
#include "common/unit_names.hpp"

namespace lightbench {
namespace {

/// How people speak of one dimension.
struct Usage {
    std::string noun;
    std::string usual_unit;
    std::vector<std::pair<std::string, double>> shown;  ///< The units for formatting, with their sizes, which rise.

    Usage(std::string noun, std::string usual, const std::vector<std::string>& symbols)
        : noun(std::move(noun)), usual_unit(std::move(usual)) {
        for (const std::string& symbol : symbols) shown.emplace_back(symbol, Unit::named(symbol).to_si(1));
    }
};

/// The console's units.js shows the same units.
std::map<Dimension, Usage> known_usages() {
    std::map<Dimension, Usage> known;
    for (const Usage& usage : std::vector<Usage>{
             {"a plain number", "", {}},
             {"a percentage", "%", {"%"}},
             {"a length", "um", {"nm", "um", "mm", "m"}},
             {"a time", "ms", {"fs", "ps", "ns", "us", "ms", "s"}},
             {"an angle", "deg", {"deg"}},
             {"a power", "mW", {"pW", "nW", "uW", "mW", "W"}},
             {"a frequency", "MHz", {"Hz", "kHz", "MHz", "GHz", "THz"}},
             {"a voltage", "V", {"nV", "uV", "mV", "V"}},
             {"a current", "mA", {"pA", "nA", "uA", "mA", "A"}},
             {"a temperature", "K", {"K"}},
             {"a size", "MB", {"B", "kB", "MB", "GB", "TB"}},
             {"a curvature", "/m", {"/m"}},
             {"a fall-off", "/mm2", {"/mm2"}},
             {"a number of counts", "counts", {"counts"}},
             {"a count rate", "counts/s", {"counts/s"}},
             {"a ratio in decibels", "dB", {"dB"}},
             {"an area", "mm2", {"um2", "mm2", "m2"}},
             {"a speed", "mm/s", {"um/s", "mm/s", "m/s"}},
             {"a rate of turning", "deg/s", {"deg/s"}},
             {"an energy", "uJ", {"fJ", "pJ", "nJ", "uJ", "mJ", "J"}},
             {"a pressure", "Pa", {"Pa", "kPa", "MPa"}},
             {"a resistance", "ohm", {"ohm", "kohm", "Mohm", "Gohm"}},
             {"an irradiance", "mW/cm2", {"nW/cm2", "uW/cm2", "mW/cm2", "W/cm2"}},
             {"a power per length", "mW/nm", {"pW/nm", "nW/nm", "uW/nm", "mW/nm", "W/nm"}},
         }) {
        known.emplace(dimension_of(usage.usual_unit), usage);
    }
    return known;
}

/// A dimension with no usage of its own is spoken of in its SI unit.
template <class Action>
auto with_usage(Dimension dimension, Action action) {
    static const std::map<Dimension, Usage> known = known_usages();
    if (const auto found = known.find(dimension); found != known.end()) return action(found->second);
    const std::string unit = si_unit(dimension);
    Usage plain("a quantity in " + unit, unit, {});
    plain.shown.emplace_back(unit, 1);
    return action(plain);
}

std::string formatted(double value, Dimension dimension, double least_micrometres) {
    if (dimension == Dimension::number) return fmt::format("{:.9g}", value);
    return with_usage(dimension, [&](const Usage& usage) {
        const auto* best = &usage.shown.front();
        for (const auto& unit : usage.shown) {
            const double least = unit.second * (unit.first == "um" ? least_micrometres : 1.0) * (1 - 1e-10);
            if (value == 0 ? unit.first == usage.usual_unit : std::abs(value) >= least) best = &unit;
        }
        return fmt::format("{:.9g} {}", value / best->second, best->first);
    });
}

std::string usual_unit(Dimension dimension) {
    return with_usage(dimension, [](const Usage& usage) { return usage.usual_unit; });
}

std::string choices(Dimension dimension) {
    if (dimension == Dimension::number) return "Leave the unit out";
    return with_usage(dimension, [&](const Usage& usage) {
        std::vector<std::string> symbols;
        symbols.reserve(usage.shown.size() + 1);
        for (const auto& unit : usage.shown) symbols.push_back(unit.first);
        if (dimension == Dimension::temperature) symbols.emplace_back("degC");
        return fmt::format("Use a unit such as {}", fmt::join(symbols, ", "));
    });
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

/// As `Unit::to_si`, but slower, and exact for a number that somebody has typed.
double typed_to_si(double value, const Unit& unit) {
    if (unit.is_level) return unit.to_si(value);
    return static_cast<double>(shifted(value, unit.power_of_ten) * unit.factor + unit.zero);
}

Error refusal_of(std::string_view text, std::string_view problem, std::string remedy) {
    return {Cause::bad_input, fmt::format("'{}' {}", text.substr(0, 80), problem), std::move(remedy)};
}

std::pair<double, Unit> number_and_unit(std::string_view text, Dimension expected) {
    std::string_view symbol = trimmed(text);
    const auto value = take_number(symbol);
    if (!value) {
        throw refusal_of(text, "is not " + noun_for(expected),
                         fmt::format("Write it as in '{}'", trimmed("2.5 " + usual_unit(expected))));
    }
    if (symbol.starts_with(','))
        throw refusal_of(text, "has a comma in its number", "Write a decimal point, and no grouping");
    const std::optional<Unit> unit = symbol == "1" ? std::nullopt : find_unit(symbol, LoneCapital::any_case);
    if (!unit && symbol.find_first_of("0123456789.'") == 0)
        throw refusal_of(text, "has a break in its number", "Write one number, with no grouping");
    if (symbol.empty() && expected != Dimension::number) {
        throw refusal_of(text, "has no unit",
                         fmt::format("Write {} with its unit, as in '{} {}'", noun_for(expected), trimmed(text),
                                     usual_unit(expected)));
    }
    if (!unit) throw refusal_of(text, "has an unknown unit", choices(expected));
    if (unit->dimension != expected) {
        throw refusal_of(text, fmt::format("is {}, but {} is needed", noun_for(unit->dimension), noun_for(expected)),
                         choices(expected));
    }
    return {*value, *unit};
}

double held(std::string_view text, double si) {
    if (!std::isfinite(si)) throw refusal_of(text, "is too large or too small to hold", "Check its exponent");
    return si;
}

long double size_of(const Unit& unit) { return unit.factor * std::pow(10.0L, unit.power_of_ten); }

}  // namespace

std::optional<double> parse_number(std::string_view text) {
    text = trimmed(text);
    const auto value = take_number(text);
    return text.empty() ? value : std::nullopt;
}

double parse_si(std::string_view text, Dimension expected) {
    const auto [value, unit] = number_and_unit(text, expected);
    return held(text, typed_to_si(value, unit));
}

double parse_difference(std::string_view text, Dimension expected) {
    auto [value, unit] = number_and_unit(text, expected);
    if (unit.is_level) throw refusal_of(text, "is a level, not a difference", choices(expected));
    unit.zero = 0;
    return held(text, typed_to_si(value, unit));
}

std::optional<AnyQuantity> parse_quantity(std::string_view text) {
    text = trimmed(text);
    const auto value = take_number(text);
    const auto unit = value && text != "1" ? find_unit(text, LoneCapital::as_written) : std::nullopt;
    if (!unit) return std::nullopt;
    const double si = typed_to_si(*value, *unit);
    return std::isfinite(si) ? std::optional(AnyQuantity{si, unit->dimension}) : std::nullopt;
}

// Optics speaks of 1550 nm, not 1.55 um.
std::string format_si(double value, Dimension dimension) { return formatted(value, dimension, 2); }

std::string format_named(std::string_view name, double value, Dimension dimension) {
    if (dimension == Dimension::length && lowered(name).find("wavelength") == std::string::npos)
        return formatted(value, dimension, 1);
    return format_si(value, dimension);
}

std::string noun_for(Dimension dimension) {
    return with_usage(dimension, [](const Usage& usage) { return usage.noun; });
}

Unit Unit::named(std::string_view name) {
    if (const auto found = find_unit(name, LoneCapital::as_written)) return *found;
    throw Error(Cause::bad_input, fmt::format("the unit '{}' is unknown", name.substr(0, 80)), advice_on_unit(name));
}

double Unit::to_si(double value) const {
    return static_cast<double>((is_level ? std::pow(10.0L, value / 10.0L) : value) * size_of(*this) + zero);
}

double Unit::from_si(double si) const {
    // Rounded first, so that what was stored for 0 °C comes back as 0.
    const long double ratio = (si - static_cast<double>(zero)) / size_of(*this);
    return static_cast<double>(is_level ? 10 * std::log10(ratio) : ratio);
}

Dimension dimension_of(std::string_view unit) { return Unit::named(unit).dimension; }

}  // namespace lightbench

#include "common/unit_names.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <map>
#include <vector>

#include "common/error.hpp"
#include "common/text.hpp"

namespace lightbench {
namespace {

using D = Dimension;
using Symbols = std::map<std::string, Unit, std::less<>>;

constexpr D area = D::length * D::length;
constexpr D energy = D::power * D::time;
constexpr D pressure = energy / area / D::length;
constexpr D resistance = D::voltage / D::current;
constexpr D flux_density = D::voltage * D::time / area;
constexpr D lumen = D::of(D::Base::candela) * D::angle * D::angle;
constexpr long double pi = std::numbers::pi_v<long double>;

/// Each unit takes only the prefixes that labs give it, so that a slip such as MW for mW is refused. In `prefixes`, a
/// space stands for none: C and F are known only with a prefix, because alone they may mean degrees.
Symbols known_symbols() {
    struct Family {
        std::vector<std::string> names;
        std::string_view prefixes;
        Unit unit;
    };
    const std::vector<Family> families{
        {{"a.u.", "arb.u.", "OD"}, " ", {D::number}},
        {{"%", "percent", "%RH"}, " ", {D::fraction, -2}},
        {{"ppm"}, " ", {D::fraction, -6}},
        {{"ppb"}, " ", {D::fraction, -9}},
        {{"m"}, "pnumc k", {D::length}},
        {{"angstrom", "\u00C5", "\u212B"}, " ", {D::length, -10}},
        {{"inch"}, " ", {D::length, -4, 254}},
        {{"L"}, "num ", {area * D::length, -3}},
        {{"s"}, "fpnum ", {D::time}},
        {{"min"}, " ", {D::time, 0, 60}},
        {{"h"}, " ", {D::time, 0, 3600}},
        {{"Hz"}, " kMGT", {D::frequency}},
        {{"deg", "°", "º", "degree", "degrees"}, " ", {D::angle, 0, pi / 180}},
        {{"mdeg"}, " ", {D::angle, -3, pi / 180}},
        {{"arcmin"}, " ", {D::angle, 0, pi / 180 / 60}},
        {{"arcsec"}, " ", {D::angle, 0, pi / 180 / 3600}},
        {{"rad"}, "num ", {D::angle}},
        {{"sr"}, "m ", {D::angle * D::angle}},
        {{"rpm"}, " ", {D::angle / D::time, 0, pi / 30}},
        {{"W"}, "fpnum k", {D::power}},
        {{"dBm"}, " ", {.dimension = D::power, .power_of_ten = -3, .is_level = true}},
        {{"dBW"}, " ", {.dimension = D::power, .is_level = true}},
        {{"dB"}, " ", {D::decibels}},
        {{"J"}, "fpnum k", {energy}},
        {{"eV"}, "um k", {energy, -19, 1.602176634L}},
        {{"V"}, "pnum k", {D::voltage}},
        {{"A"}, "fpnum ", {D::current}},
        {{"ohm", "Ohm", "ohms", "\u03A9", "\u2126"}, "m kMG", {resistance}},
        {{"C"}, "fpnum", {D::current * D::time}},
        {{"F"}, "fpnum", {D::current * D::time / D::voltage}},
        {{"T"}, "num ", {flux_density}},
        {{"gauss"}, " ", {flux_density, -4}},
        {{"K"}, "um ", {D::temperature}},
        {{"degC", "°C", "ºC", "\u2103"}, " ", {D::temperature, 0, 1, 273.15L}},
        {{"degF", "°F", "ºF"}, " ", {D::temperature, 0, 5.0L / 9, 459.67L * 5 / 9}},
        {{"N"}, "pnum k", {energy / D::length}},
        {{"g"}, "um k", {energy * D::time * D::time / area, -3}},
        {{"Pa"}, "um hkMG", {pressure}},
        {{"bar"}, "m ", {pressure, 5}},
        {{"Torr", "torr"}, "m ", {pressure, 0, 101325.0L / 760}},
        {{"psi"}, " ", {pressure, 0, 0.45359237L * 9.80665L / (0.0254L * 0.0254L)}},
        {{"mol"}, "num ", {D::of(D::Base::mole)}},
        {{"cd"}, "m ", {D::of(D::Base::candela)}},
        {{"lm"}, " ", {lumen}},
        {{"lx", "lux"}, " ", {lumen / area}},
        {{"counts", "count"}, " kM", {D::counts}},
        {{"cps"}, " kM", {D::count_rate}},
        {{"B"}, " kMGT", {D::data}},
        {{"MiB"}, " ", {D::data, 0, 1 << 20}},
        {{"GiB"}, " ", {D::data, 0, 1 << 30}},
    };
    const std::map<char, int> powers{{'f', -15}, {'p', -12}, {'n', -9}, {'u', -6}, {'m', -3}, {'c', -2},
                                     {' ', 0},   {'h', 2},   {'k', 3},  {'M', 6},  {'G', 9},  {'T', 12}};
    Symbols symbols;
    for (const Family& family : families) {
        for (const char prefix : family.prefixes) {
            Unit unit = family.unit;
            unit.power_of_ten += powers.at(prefix);
            for (const std::string& name : family.names) symbols.emplace(prefix == ' ' ? name : prefix + name, unit);
        }
    }
    return symbols;
}

const Symbols& symbols() {
    static const Symbols known = known_symbols();
    return known;
}

const Unit* find_symbol(std::string_view symbol) {
    const auto found = symbols().find(symbol);
    return found == symbols().end() ? nullptr : &found->second;
}

/// Nobody means megametres. In other dimensions the letter case is all that tells milli from mega.
const Unit* find_symbol_in_any_case(std::string_view symbol) {
    if (const Unit* exact = find_symbol(symbol)) return exact;
    const Unit* unit = find_symbol(lowered(symbol));
    const bool is_safe =
        unit != nullptr && (unit->dimension == D::length || unit->dimension == D::time || unit->dimension == D::angle);
    return is_safe ? unit : nullptr;
}

/// With one spelling for each of the signs that keyboards and documents have several of.
std::string in_plain_signs(std::string_view name) {
    std::string plain(name);
    for (const auto& [sign, spelling] : std::initializer_list<std::pair<std::string_view, std::string_view>>{
             {"\u00B5", "u"},
             {"\u03BC", "u"},
             {"·", "*"},
             {"**", "^"},
             {"⁻", "-"},
             {"¹", "1"},
             {"²", "2"},
             {"³", "3"},
             {"√", "sqrt"},
         }) {
        for (auto at = plain.find(sign); at != plain.npos; at = plain.find(sign, at))
            plain.replace(at, sign.size(), spelling);
    }
    return plain;
}

/// Reads products and quotients of symbols, from left to right. Within them °C is a difference, as in nm/°C.
class CompoundReader {
public:
    explicit CompoundReader(std::string_view text) : rest_(text) {}

    std::optional<Unit> whole() {
        const auto unit = product();
        return rest_.empty() ? unit : std::nullopt;
    }

private:
    bool take(std::string_view text) {
        const bool is_next = rest_.starts_with(text);
        if (is_next) rest_ = trimmed(rest_.substr(text.size()));
        return is_next;
    }

    std::optional<Unit> product() {
        if (rest_.starts_with("1/") || rest_.starts_with("1 /")) take("1");
        std::optional<Unit> unit = rest_.starts_with('/') ? Unit{} : factor();
        while (unit && (rest_.starts_with('*') || rest_.starts_with('/'))) {
            const bool divides = take("/") || !take("*");
            const auto next = divides ? raised(factor(), -1) : factor();
            if (!next) return std::nullopt;
            unit = {unit->dimension * next->dimension, unit->power_of_ten + next->power_of_ten,
                    unit->factor * next->factor};
        }
        return unit;
    }

    std::optional<Unit> factor() {
        const double root = take("sqrt") ? 0.5 : 1;
        std::optional<Unit> unit;
        if (take("(")) {
            unit = product();
            if (!take(")")) return std::nullopt;
        } else {
            const std::string_view symbol = rest_.substr(0, rest_.find_first_of("*/^()-0123456789 "));
            if (const Unit* found = find_symbol(symbol); found != nullptr && !found->is_level) unit = *found;
            take(symbol);
        }
        const bool is_marked = take("^");
        double exponent = 1;
        const auto [end, error] =
            std::from_chars(rest_.data(), rest_.data() + rest_.size(), exponent, std::chars_format::fixed);
        if (error != std::errc{} && is_marked) return std::nullopt;
        rest_ = trimmed(rest_.substr(end - rest_.data()));
        return raised(unit, root * exponent);
    }

    static std::optional<Unit> raised(const std::optional<Unit>& unit, double exponent) {
        const auto dimension = unit && std::abs(exponent) <= 32 ? unit->dimension.raised(exponent) : std::nullopt;
        if (!dimension || exponent == 0) return std::nullopt;
        const double power = unit->power_of_ten * exponent;
        if (std::abs(power) > 300) return std::nullopt;
        const double whole = std::floor(power);
        return Unit{*dimension, static_cast<int>(whole),
                    std::pow(unit->factor, exponent) * std::pow(10.0L, power - whole)};
    }

    std::string_view rest_;
};

/// A symbol and twice its power.
using Term = std::pair<std::string_view, int>;

std::vector<Term> base_terms(Dimension dimension) {
    static constexpr std::array<std::string_view, D::bases> names{"counts", "dB",  "B", "W", "A", "mol",
                                                                  "cd",     "rad", "m", "K", "s"};
    std::vector<Term> terms;
    for (std::size_t base = 0; base < D::bases; ++base) {
        const int half_power = dimension.half_powers.at(base);
        const bool is_per_root_hertz = names.at(base) == "s" && half_power == 1;
        if (half_power != 0) terms.push_back(is_per_root_hertz ? Term{"Hz", -1} : Term{names.at(base), half_power});
    }
    return terms;
}

/// In base units, or with one derived unit where that is shorter.
std::vector<Term> shortest_terms(Dimension dimension) {
    std::vector<Term> best = base_terms(dimension);
    for (const std::string_view name : {"V", "ohm", "J", "Pa", "T"}) {
        for (const int power : {1, -1, 2, -2}) {
            auto terms = base_terms(dimension / find_symbol(name)->dimension.raised(power).value());
            terms.insert(terms.begin(), {name, 2 * power});
            if (terms.size() < best.size()) best = std::move(terms);
        }
    }
    return best;
}

}  // namespace

std::optional<Unit> find_unit(std::string_view name, LoneCapital lone_capital) {
    constexpr std::size_t longest = 100;
    if (name.empty()) return Unit{D::number};
    if (name == "1") return Unit{D::fraction};
    if (const Unit* exact = find_symbol(name)) return *exact;
    if (name.size() > longest || (name.size() == 1 && lone_capital == LoneCapital::as_written)) return std::nullopt;
    const std::string plain = in_plain_signs(name);
    if (const Unit* found = find_symbol_in_any_case(plain)) return *found;
    return CompoundReader(plain).whole();
}

std::string advice_on_unit(std::string_view name) {
    if (name == "C" || name == "F") return fmt::format("Write deg{} for a temperature", name);
    std::vector<std::string> known;
    for (const auto& [symbol, unit] : symbols()) known.push_back(symbol);
    return suggest(name, known);
}

std::string si_unit(Dimension dimension) {
    // These are not the shortest spellings, but the usual ones.
    static const std::map<Dimension, std::string> usual{{D::number, ""},
                                                        {D::fraction, "1"},
                                                        {D::frequency, "Hz"},
                                                        {D::voltage / D::power, "V/W"},
                                                        {D::current / D::power, "A/W"},
                                                        {energy / D::length, "N"},
                                                        {energy * D::time * D::time / area, "kg"},
                                                        {lumen, "lm"},
                                                        {lumen / area, "lx"}};
    if (const auto found = usual.find(dimension); found != usual.end()) return found->second;
    std::string above;
    std::string below;
    for (const auto& [symbol, half_power] : shortest_terms(dimension)) {
        const int size = std::abs(half_power);
        std::string& side = half_power > 0 ? above : below;
        if (half_power < 0 || !side.empty()) side += half_power > 0 ? '*' : '/';
        side += symbol;
        if (size != 2) side += fmt::format("{}{}", size % 2 == 0 ? "" : "^", size / 2.0);
    }
    return above + below;
}

}  // namespace lightbench

#include "daemon/analysis/operations.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <functional>
#include <numeric>
#include <vector>

#include "common/error.hpp"

namespace lightbench::daemon {
namespace {

using enum Operation::Rule;

template <class Test>
double truth(double a, double b) {
    if (std::isnan(a) || std::isnan(b)) return NAN;
    return Test{}(a, b) ? 1 : 0;
}

template <class Order>
double extreme(const double* values, int count) {
    if (std::any_of(values, values + count, [](double value) { return std::isnan(value); })) return NAN;
    return *std::min_element(values, values + count, Order{});
}

double sum(const double* values, int count) { return std::accumulate(values, values + count, 0.0); }
double mean(const double* values, int count) { return sum(values, count) / count; }

double chosen(double condition, double yes, double no) {
    if (std::isnan(condition)) return NAN;
    return condition != 0 ? yes : no;
}

Error mismatch(std::string problem, std::string remedy) {
    return {Cause::bad_input, std::move(problem), std::move(remedy)};
}

/// A bare 0 goes with any unit.
Dimension common_dimension(std::string_view name, std::span<const Term> terms) {
    std::optional<Dimension> common;
    for (const Term& term : terms) {
        if (term.constant == 0.0 && term.dimension == Dimension::number) continue;
        if (common && common->half_powers != term.dimension.half_powers) {
            throw mismatch(
                fmt::format("'{}' cannot take {} with {}", name, noun_for(*common), noun_for(term.dimension)),
                "Both need the same kind of unit, and a constant needs its unit, as in '2 mW'");
        }
        if (!common || term.dimension.is_fraction) common = term.dimension;
    }
    return common.value_or(Dimension::number);
}

void require_plain(std::string_view name, std::span<const Term> terms, std::string_view wanted = "a plain number") {
    for (const Term& term : terms) {
        if (term.dimension.is_dimensionless()) continue;
        throw mismatch(fmt::format("'{}' takes {}, not {}", name, wanted, noun_for(term.dimension)),
                       fmt::format("Divide it by a like quantity, such as '1 {}'", si_unit(term.dimension)));
    }
}

Dimension raised(Dimension base, std::optional<double> exponent) {
    if (base.is_dimensionless()) return Dimension::number;
    if (!exponent)
        throw mismatch(noun_for(base) + " can only be raised to a constant", "Divide it by a like quantity first");
    if (const auto result = base.raised(*exponent)) return *result;
    throw mismatch(fmt::format("{} to the power of {:g} has no unit", noun_for(base), *exponent),
                   "Divide it by a like quantity first");
}

Dimension dimension_after(const Operation& operation, std::span<const Term> terms) {
    const std::string_view name = operation.name;
    switch (operation.rule) {
        case alike:
            return common_dimension(name, terms);
        case comparison:
            common_dimension(name, terms);
            return Dimension::number;
        case direction:
            common_dimension(name, terms);
            return Dimension::angle;
        case choice:
            require_plain(name, terms.first(1), "a comparison");
            return common_dimension(name, terms.subspan(1));
        case product:
            return terms[0].dimension * terms[1].dimension;
        case quotient:
            return terms[0].dimension / terms[1].dimension;
        case power:
            require_plain(name, terms.last(1));
            return raised(terms[0].dimension, terms[1].constant);
        case root:
            return raised(terms[0].dimension, 0.5);
        case plain:
            require_plain(name, terms);
            return Dimension::number;
        case to_angle:
            require_plain(name, terms);
            return Dimension::angle;
        case to_decibels:
            require_plain(name, terms, "a ratio");
            return Dimension::decibels;
        case of_angle:
            if (terms[0].dimension != Dimension::angle) require_plain(name, terms, "an angle");
            return Dimension::number;
    }
    return {};
}

/// "2 °C" is 275.15 K, which is right only beside a thermometer's own reading.
void require_celsius_beside_reading(const Operation& operation, std::span<const Term> terms) {
    if (std::ranges::none_of(terms, &Term::is_celsius)) return;
    const bool compares = operation.rule == comparison || operation.name == "-";
    if (compares && std::ranges::any_of(terms, &Term::is_reading)) return;
    throw mismatch("here a temperature in degrees could be a level or a difference", "Write it in K");
}

std::optional<double> constant_after(const Operation& operation, std::span<const Term> terms) {
    std::vector<double> values;
    for (const Term& term : terms) {
        if (!term.constant) return std::nullopt;
        values.push_back(*term.constant);
    }
    const auto& function = operation.function;
    if (const auto* unary = std::get_if<Operation::Unary>(&function)) return (*unary)(values[0]);
    if (const auto* binary = std::get_if<Operation::Binary>(&function)) return (*binary)(values[0], values[1]);
    return std::nullopt;
}

}  // namespace

Term Operation::result_for(std::span<const Term> arguments) const {
    const Dimension dimension = dimension_after(*this, arguments);
    require_celsius_beside_reading(*this, arguments);
    return {dimension, constant_after(*this, arguments)};
}

std::span<const Operation> operations() {
    static const std::vector<Operation> all{
        {"||", truth<std::logical_or<>>, plain, 1},
        {"&&", truth<std::logical_and<>>, plain, 2},
        {"<", truth<std::less<>>, comparison, 4},
        {">", truth<std::greater<>>, comparison, 4},
        {"<=", truth<std::less_equal<>>, comparison, 4},
        {">=", truth<std::greater_equal<>>, comparison, 4},
        {"==", truth<std::equal_to<>>, comparison, 4},
        {"!=", truth<std::not_equal_to<>>, comparison, 4},
        {"+", +[](double a, double b) { return a + b; }, alike, 5},
        {"-", +[](double a, double b) { return a - b; }, alike, 5},
        {"*", +[](double a, double b) { return a * b; }, product, 6},
        {"/", +[](double a, double b) { return a / b; }, quotient, 6},
        {"-", +[](double a) { return -a; }, alike, 6},
        {"+", +[](double a) { return a; }, alike, 6},
        {"^", +[](double a, double b) { return std::pow(a, b); }, power, 7},
        {"abs", +[](double a) { return std::abs(a); }, alike},
        {"sqrt", +[](double a) { return std::sqrt(a); }, root},
        {"hypot", +[](double a, double b) { return std::hypot(a, b); }, alike},
        {"exp", +[](double a) { return std::exp(a); }, plain},
        {"ln", +[](double a) { return std::log(a); }, plain},
        {"log", +[](double a) { return std::log(a); }, plain},
        {"log2", +[](double a) { return std::log2(a); }, plain},
        {"log10", +[](double a) { return std::log10(a); }, plain},
        {"dB", +[](double a) { return 10 * std::log10(a); }, to_decibels},
        {"sin", +[](double a) { return std::sin(a); }, of_angle},
        {"cos", +[](double a) { return std::cos(a); }, of_angle},
        {"tan", +[](double a) { return std::tan(a); }, of_angle},
        {"asin", +[](double a) { return std::asin(a); }, to_angle},
        {"acos", +[](double a) { return std::acos(a); }, to_angle},
        {"atan", +[](double a) { return std::atan(a); }, to_angle},
        {"atan2", +[](double y, double x) { return std::atan2(y, x); }, direction},
        {"sinh", +[](double a) { return std::sinh(a); }, plain},
        {"cosh", +[](double a) { return std::cosh(a); }, plain},
        {"tanh", +[](double a) { return std::tanh(a); }, plain},
        {"erf", +[](double a) { return std::erf(a); }, plain},
        {"round", +[](double a) { return std::round(a); }, plain},
        {"floor", +[](double a) { return std::floor(a); }, plain},
        {"ceil", +[](double a) { return std::ceil(a); }, plain},
        {"sign", +[](double a) { return truth<std::greater<>>(a, 0) - truth<std::less<>>(a, 0); }, comparison},
        {"if", chosen, choice},
        {"min", extreme<std::less<>>, alike},
        {"max", extreme<std::greater<>>, alike},
        {"sum", sum, alike},
        {"mean", mean, alike},
    };
    return all;
}

Operation::Variadic find_reduction(std::string_view name) {
    const auto found = std::ranges::find(operations(), name, &Operation::name);
    const auto* function = found == operations().end() ? nullptr : std::get_if<Operation::Variadic>(&found->function);
    return function != nullptr ? *function : nullptr;
}

}  // namespace lightbench::daemon

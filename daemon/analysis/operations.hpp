#pragma once

#include <optional>
#include <span>
#include <string_view>
#include <variant>

#include "common/units.hpp"

/// The operators and functions of formulas, each with what it does to units.
namespace lightbench::daemon {

/// What is known of a part of a formula before it has a value.
struct Term {
    Dimension dimension;
    std::optional<double> constant;
    bool is_reading = false;  ///< One measured value, and nothing else.
    bool is_celsius = false;  ///< A constant on a scale that does not start at zero, so no difference.
};

/// Each gives NaN, which stands for an absent value, where an argument that it needs is NaN.
struct Operation {
    using Unary = double (*)(double);
    using Binary = double (*)(double, double);
    using Ternary = double (*)(double, double, double);
    using Variadic = double (*)(const double*, int);

    /// How the result's dimension follows from those of the arguments.
    enum class Rule {
        alike,       ///< They and the result have one dimension.
        comparison,  ///< They have one dimension, and the result has none.
        choice,      ///< As `alike`, after a first argument that has none.
        product,
        quotient,
        power,
        root,
        plain,     ///< Neither they nor the result have one.
        of_angle,  ///< Of an angle or a plain number.
        to_angle,
        direction,  ///< The angle that two like quantities make.
        to_decibels,
    };

    std::string_view name;
    std::variant<Unary, Binary, Ternary, Variadic> function;
    Rule rule;
    int precedence = 0;  ///< Above 0 for an operator, which is a sign if it is unary.

    /// Refuses arguments whose units do not fit.
    Term result_for(std::span<const Term> arguments) const;
};

std::span<const Operation> operations();

/// The function of that name that makes one number of a whole array, or null.
Operation::Variadic find_reduction(std::string_view name);

}  // namespace lightbench::daemon

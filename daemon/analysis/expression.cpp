// muparser parses and computes. It knows neither units nor our names, so it is given the text with a variable in place
// of each operand, and the units are followed through the program that it compiles.
#include "daemon/analysis/expression.hpp"

#include <fmt/format.h>
#include <muParser.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <numbers>

#include "common/text.hpp"
#include "daemon/analysis/operations.hpp"

namespace lightbench::daemon {
namespace {

constexpr std::size_t longest_formula = 2000;

Error mistake(std::string problem, std::string remedy) {
    return {Cause::bad_input, std::move(problem), std::move(remedy)};
}

std::size_t word_length(std::string_view text, std::string_view also = "") {
    const auto is_in_word = [&](char letter) { return is_name_letter(letter) || also.find(letter) != also.npos; };
    return std::ranges::find_if_not(text, is_in_word) - text.begin();
}

/// What stands in the brackets that `text` opens, if that is a single argument.
std::optional<std::string_view> lone_argument(std::string_view text) {
    int depth = 0;
    for (std::size_t at = 0; at < text.size() && (text[at] != ',' || depth > 1); ++at) {
        if (text[at] == '(') ++depth;
        if (text[at] == ')' && --depth == 0) return text.substr(1, at - 1);
    }
    return std::nullopt;
}

void define_operations(mu::Parser& parser) {
    parser.ClearFun();
    parser.ClearConst();
    parser.ClearInfixOprt();
    parser.EnableBuiltInOprt(false);
    parser.EnableOptimizer(false);
    for (const Operation& operation : operations()) {
        const std::string name(operation.name);
        if (operation.precedence == 0) {
            std::visit([&](auto function) { parser.DefineFun(name, function); }, operation.function);
        } else if (const auto* sign = std::get_if<Operation::Unary>(&operation.function)) {
            parser.DefineInfixOprt(name, *sign, operation.precedence);
        } else {
            parser.DefineOprt(name, std::get<Operation::Binary>(operation.function), operation.precedence,
                              operation.rule == Operation::Rule::power ? mu::oaRIGHT : mu::oaLEFT);
        }
    }
}

const Operation& operation_in(const mu::SToken& token) {
    return *std::ranges::find(operations(), token.Fun.cb._pRawFun, [](const Operation& operation) {
        return std::visit([](auto function) { return reinterpret_cast<mu::erased_fun_type>(function); },
                          operation.function);
    });
}

}  // namespace

bool is_name_letter(char letter) {
    const auto byte = static_cast<unsigned char>(letter);
    return std::isalnum(byte) != 0 || letter == '_' || byte >= 0x80;
}

std::string axis_name(const store::Column& column) {
    const std::string& name = column.axis->name;
    return name.find('.') != name.npos ? name : column.name.substr(0, column.name.find('.')) + "." + name;
}

/// A constant, an axis, a value of the point, or a function of a whole array.
struct Expression::Operand {
    std::string text;
    Term term;
    std::shared_ptr<const ArrayAxis> axis;
    store::Cell fixed;  ///< Of a constant or an axis.
    std::shared_ptr<const Expression> reduced;
    Operation::Variadic reduction = nullptr;

    /// As `Expression::evaluate`.
    store::Cell value_in(const Observation& observation) const {
        if (!std::holds_alternative<std::monostate>(fixed)) return fixed;
        store::Cell cell = reduced ? reduced->evaluate(observation) : observation.cell(text);
        const auto* array = std::get_if<store::Array>(&cell);
        if (reduced) {
            if (array == nullptr) return cell;
            const double value = reduction((*array)->data(), static_cast<int>((*array)->size()));
            return std::isnan(value) ? store::Cell("values are absent within " + text) : value;
        }
        if (axis ? array != nullptr && (*array)->size() == axis->values.size() : std::holds_alternative<double>(cell))
            return cell;
        return text + (std::holds_alternative<std::string>(cell) ? " is text, not a number" : " is absent");
    }
};

/// Splits a formula into operands, and the signs and functions between them.
class Expression::Reader {
public:
    Reader(std::string_view text, const RunLayout& layout) : rest_(trimmed(text)), layout_(layout) {
        for (const store::Column& column : layout.columns) {
            if (column.role != store::Role::result) continue;
            known_[column.name] = {.term = {.dimension = column.dimension, .is_reading = !column.derived},
                                   .axis = column.axis};
            if (!column.axis) continue;
            const store::Array values(column.axis, &column.axis->values);
            known_.try_emplace(axis_name(column), Operand{"", {column.axis->dimension}, column.axis, values});
        }
        known_.try_emplace("pi", Operand{.term = {.constant = std::numbers::pi}, .fixed = std::numbers::pi});
        while (!rest_.empty()) read_token();
    }

    /// What the user wrote for a token of `translation`.
    std::string as_written(std::string_view token) const {
        const std::string_view word = trimmed(token).substr(0, trimmed(token).find(' '));
        const auto index = word.starts_with('_') ? parse_number(word.substr(1)) : std::nullopt;
        return index ? operands.at(static_cast<std::size_t>(*index)).text : std::string(word);
    }

    std::vector<Operand> operands;
    std::string translation;  ///< With _0, _1, ... for the operands.

private:
    void read_token() {
        const std::string_view word = rest_.substr(0, word_length(rest_));
        const std::string_view after = trimmed(rest_.substr(word.size()));
        if (!word.empty() && std::isdigit(static_cast<unsigned char>(word[0])) == 0 && after.starts_with('('))
            return read_function(word, after);
        if (read_quantity()) return;
        if (const std::size_t length = name_length(rest_); length > 0) return read_name(length);
        if (!word.empty()) refuse_name(rest_.substr(0, word_length(rest_, ".@")));
        if (rest_.starts_with("**")) return add_sign("^", 2);
        for (const std::string_view sign :
             {"<=", ">=", "==", "!=", "&&", "||", "<", ">", "+", "-", "*", "/", "^", "(", ")", ","}) {
            if (rest_.starts_with(sign)) return add_sign(sign, sign.size());
        }
        throw mistake(fmt::format("a formula cannot hold '{}'", rest_[0]),
                      "Use + - * / ^, comparisons, round brackets and functions such as if(a > b, a, b)");
    }

    void add_sign(std::string_view sign, std::size_t length) {
        translation += std::string(sign) + (word_length(sign) > 0 ? "" : " ");
        follows_value_ = sign == ")";
        rest_ = trimmed(rest_.substr(length));
    }

    void add_operand(Operand operand, std::size_t length) {
        translation += fmt::format("_{} ", operands.size());
        operand.text = trimmed(rest_.substr(0, length));
        operands.push_back(std::move(operand));
        follows_value_ = true;
        rest_ = trimmed(rest_.substr(length));
    }

    void read_function(std::string_view name, std::string_view brackets) {
        std::vector<std::string> names;
        for (const Operation& operation : operations()) {
            if (operation.precedence == 0) names.emplace_back(operation.name);
        }
        if (std::ranges::count(names, name) == 0)
            throw mistake(fmt::format("there is no function '{}'", name), suggest(name, names));
        const auto argument = lone_argument(brackets);
        const Operation::Variadic reduction = find_reduction(name);
        if (reduction == nullptr || !argument) return add_sign(name, name.size());
        const auto reduced = std::make_shared<const Expression>(*argument, layout_);
        if (!reduced->axis()) {
            throw mistake(fmt::format("'{}' takes an array or several numbers, and {} is one number", name, *argument),
                          "A formula sees one point at a time");
        }
        add_operand({.term = {reduced->dimension()}, .reduced = reduced, .reduction = reduction},
                    rest_.size() - brackets.size() + argument->size() + 2);
    }

    /// Of the longest known name that `text` starts with, since a name may hold '-'.
    std::size_t name_length(std::string_view text) const {
        std::size_t longest = 0;
        for (const auto& [name, operand] : known_) {
            if (text.starts_with(name) && word_length(text.substr(name.size()), ".") == 0)
                longest = std::max(longest, name.size());
        }
        return longest;
    }

    void read_name(std::size_t length) {
        const Operand& operand = known_.find(rest_.substr(0, length))->second;
        if (layout_.texts.contains(rest_.substr(0, length)))
            throw mistake(fmt::format("{} is text, not a number", rest_.substr(0, length)),
                          "Leave it out of the formula");
        // The suffix of a name such as transmission@out-2 goes on over a '-' that no other name follows.
        for (char joint = '@'; length < rest_.size() && rest_[length] == joint; joint = '-') {
            const std::string_view more = rest_.substr(length + 1);
            if (word_length(more) == 0 || (joint == '-' && name_length(more) > 0)) break;
            length += 1 + word_length(more, ".@");
        }
        add_operand(operand, length);
    }

    [[noreturn]] void refuse_name(std::string_view name) const {
        // Text that is pasted from a paper has these.
        for (const std::string_view sign : {"\u2013", "\u2212", "\u00d7", "\u00b7", "\u00f7", "\u00b2"}) {
            if (name.find(sign) != name.npos)
                throw mistake(fmt::format("a formula cannot hold '{}'", sign), "Use the plain signs + - * / ^");
        }
        std::vector<std::string> names;
        names.reserve(known_.size());
        for (const auto& entry : known_) names.push_back(entry.first);
        throw mistake(fmt::format("the run sets, measures and computes no '{}'", name), suggest(name, names));
    }

    /// Of the longest unit that `text` starts with. In "2 mW/T" it stops before a result that is named T.
    std::size_t unit_length(std::string_view text) const {
        std::size_t longest = 0;
        for (std::size_t end = 1; end <= text.size() && word_length(text, "%") > 0; ++end) {
            const char last = text[end - 1];
            if (std::isspace(static_cast<unsigned char>(last)) != 0 || (last == '-' && text[end - 2] != '^')) break;
            if (word_length(text.substr(end), "%.") > 0 && word_length(text.substr(end - 1), "%.") > 0) continue;
            if (parse_quantity("1 " + std::string(text.substr(0, end)))) longest = end;
            if (name_length(text.substr(end)) > 0) break;
        }
        return longest;
    }

    bool read_quantity() {
        const bool is_signed = !follows_value_ && rest_.starts_with('-');
        const std::string_view digits = trimmed(rest_.substr(is_signed ? 1 : 0));
        if (digits.find_first_of("0123456789.") != 0) return false;
        double value = 0;
        const auto [end, error] = std::from_chars(digits.data(), digits.data() + digits.size(), value);
        if (error != std::errc{} || name_length(digits) > static_cast<std::size_t>(end - digits.data())) return false;
        const std::string_view after = trimmed(digits.substr(end - digits.data()));
        const std::string_view symbol = after.substr(0, unit_length(after));
        if (symbol.empty() && word_length(after) > 0 && name_length(after) == 0)
            Unit::named(after.substr(0, word_length(after)));  // It throws, with the nearest unit.
        const Unit unit = Unit::named(symbol);
        // The sign of -30 dBm or -5 °C belongs to the number. Any other is an operator, so that -2^2 is -4.
        if (is_signed && !unit.is_level && unit.zero == 0) return false;
        const double si = parse_si(fmt::format("{} {}", is_signed ? -value : value, symbol), unit.dimension);
        add_operand({.term = {.dimension = unit.dimension, .constant = si, .is_celsius = unit.zero != 0}, .fixed = si},
                    rest_.size() - after.size() + symbol.size());
        return true;
    }

    std::string_view rest_;
    const RunLayout& layout_;
    std::map<std::string, Operand, std::less<>> known_;
    bool follows_value_ = false;
};

Expression::Expression(std::string_view text, const RunLayout& layout) : parser_(std::make_unique<mu::Parser>()) {
    if (text.size() > longest_formula)
        throw mistake(fmt::format("the formula is over {} letters long", longest_formula), "Split it into several");
    const Reader reader(text, layout);
    operands_ = reader.operands;
    variables_.resize(operands_.size());
    try {
        define_operations(*parser_);
        for (std::size_t index = 0; index < operands_.size(); ++index)
            parser_->DefineVar(fmt::format("_{}", index), &variables_[index]);
        parser_->SetExpr(reader.translation);
        parser_->Eval();
    } catch (const mu::ParserError& error) {
        const std::string token = reader.as_written(error.GetToken());
        if (error.GetCode() == mu::ecTOO_FEW_PARAMS || error.GetCode() == mu::ecTOO_MANY_PARAMS)
            throw mistake(fmt::format("'{}' has the wrong number of arguments", token), "Separate them with commas");
        if (error.GetCode() == mu::ecMISSING_PARENS) throw mistake("a bracket is not closed", "Add ')'");
        if (token.empty()) throw mistake("the formula is incomplete", "Write one such as 'meter.power / 2 mW'");
        throw mistake(fmt::format("'{}' is out of place in the formula", token),
                      "Check the signs and brackets near it");
    }
    if (parser_->GetNumResults() != 1)
        throw mistake("the formula has a comma outside a function", "Write a decimal point, and one formula");
    check_units();
    for (const Operand& operand : operands_) {
        if (operand.reduced) {
            std::ranges::copy(operand.reduced->inputs(), std::back_inserter(inputs_));
        } else if (std::holds_alternative<std::monostate>(operand.fixed)) {
            inputs_.push_back(operand.text);
        }
        if (axis_ && operand.axis &&
            (axis_->dimension != operand.axis->dimension || axis_->values != operand.axis->values)) {
            throw mistake(operand.text + " lies along another axis than the formula's other arrays",
                          "Make a number of one of them, with sum, mean, min or max");
        }
        if (!axis_) axis_ = operand.axis;
    }
}

Expression::~Expression() = default;

void Expression::check_units() {
    std::vector<Term> stack;
    for (const mu::SToken* token = parser_->GetByteCode().GetBase(); token->Cmd != mu::cmEND; ++token) {
        if (token->Cmd == mu::cmVAR) {
            stack.push_back(operands_.at(token->Val.ptr - variables_.data()).term);
            continue;
        }
        // The count is negative for a function that takes any number.
        const auto count = static_cast<std::size_t>(std::abs(token->Fun.argc));
        const Term result = operation_in(*token).result_for(std::span(stack).last(count));
        stack.resize(stack.size() - count);
        stack.push_back(result);
    }
    dimension_ = stack.back().dimension;
    // The store reads the unit back by its name.
    dimension_of(si_unit(dimension_));
}

store::Cell Expression::evaluate(const Observation& observation) const {
    const std::lock_guard lock(mutex_);
    std::vector<std::pair<double*, store::Array>> arrays;
    for (std::size_t index = 0; index < operands_.size(); ++index) {
        store::Cell cell = operands_[index].value_in(observation);
        if (std::holds_alternative<std::string>(cell)) return cell;
        if (const auto* number = std::get_if<double>(&cell)) {
            variables_[index] = *number;
        } else {
            arrays.emplace_back(&variables_[index], std::get<store::Array>(std::move(cell)));
        }
    }
    if (!axis_) return parser_->Eval();
    auto values = std::make_shared<std::vector<double>>(axis_->values.size());
    for (std::size_t element = 0; element < values->size(); ++element) {
        for (const auto& [variable, array] : arrays) *variable = (*array)[element];
        const double value = parser_->Eval();
        (*values)[element] = std::isfinite(value) ? value : NAN;
    }
    return values;
}

}  // namespace lightbench::daemon

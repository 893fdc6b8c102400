#include "common/csv_text.hpp"

namespace lightbench {
namespace {

/// A spreadsheet runs a cell that begins with one of these, quoted or not.
constexpr std::string_view formula_marks = "=+-@\t\r";

bool could_be_formula(std::string_view text) {
    const auto first = text.find_first_not_of(' ');
    return first != text.npos && formula_marks.find(text[first]) != text.npos;
}

}  // namespace

std::string csv_text(std::string_view text) {
    std::string quoted = could_be_formula(text) ? "\"'" : "\"";
    for (const char letter : text) quoted.append(letter == '"' ? 2 : 1, letter);
    return quoted + '"';
}

std::string_view without_formula_guard(std::string_view text) {
    return text.starts_with('\'') && could_be_formula(text.substr(1)) ? text.substr(1) : text;
}

}  // namespace lightbench

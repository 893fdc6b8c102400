#pragma once

#include <string>
#include <string_view>

namespace lightbench {

/// A cell of text for a CSV file: quoted, and never a formula.
std::string csv_text(std::string_view text);
/// Undoes what `csv_text` did against formulas.
std::string_view without_formula_guard(std::string_view text);

}  // namespace lightbench

#pragma once

#include "common/table.hpp"

// The optional columns that every table of captures reads alike.
namespace lightbench::twin {

/// None where the table lacks the column, or this row leaves it empty.
std::optional<std::size_t> filled_column(const Table& table, std::size_t row, std::string_view name);

/// Zero needs no unit.
std::optional<Length> length_in(const Table& table, std::size_t row, std::string_view name);

/// What the column `held_out` says, if anything.
std::optional<bool> held_out_in(const Table& table, std::size_t row);

/// Other columns are the user's own. One that is meant as `distance` or `held_out` must not pass for such a column.
void refuse_misspelt_columns(const Table& table);

}  // namespace lightbench::twin

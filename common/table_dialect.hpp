#pragma once

#include "common/table.hpp"

// How a table is written: its delimiter, its headings, and the marks in its numbers. Only table.cpp needs these.
namespace lightbench {

/// A header lies within this many rows of the top.
inline constexpr std::size_t most_title_rows = 100;

Table::Column parse_heading(std::string_view heading, const std::vector<std::string>& names);

/// Whether a heading could be one of `names` misspelt or cut short: half of its pairs of letters are in that name.
bool resembles_any(std::string_view heading, const std::vector<std::string>& names);

/// The mark that parts the header; failing a header, the mark on most lines. A comma comes last, since it may stand
/// inside numbers.
char delimiter_of(std::string_view text, const std::vector<std::string>& names, bool only_numbers);

/// The leading part of a cell that could be a number, and nothing if the cell is a word or a file name.
std::string_view numeric_part(std::string_view cell);

/// True for "1,234", which is a thousand times larger in some countries than in others.
bool could_be_grouped(std::string_view number, char mark = ',');

}  // namespace lightbench

#include "common/table.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "common/encoding.hpp"
#include "common/limits.hpp"
#include "common/table_dialect.hpp"
#include "common/text.hpp"

namespace lightbench {
namespace {

constexpr std::int64_t most_lines = 5'000'000;
constexpr std::int64_t most_cells = 20'000'000;
constexpr std::size_t most_columns = 10'000;

std::string text_of(const File& file) {
    if (file.bytes().size() > limits::table_bytes)
        throw Error(Cause::too_large, "the table is over 256 MiB", "Split it", {file.path()});
    try {
        return decoded_text(file.bytes());
    } catch (const Error& error) {
        throw error.at({file.path()});
    }
}

void check_size(std::string_view text, char delimiter, const Place& place) {
    const auto lines = std::max(std::ranges::count(text, '\n'), std::ranges::count(text, '\r'));
    if (lines > most_lines || lines + (delimiter == ' ' ? 0 : std::ranges::count(text, delimiter)) > most_cells) {
        throw Error(Cause::too_large, "the table has over 5 million lines or 20 million cells",
                    "Split it, or use ranges in the plan", place);
    }
}

}  // namespace

Table Table::read(const File& file, const std::vector<std::string>& names) { return {file, names, false}; }

Table Table::read_numbers(const File& file, const std::vector<std::string>& names) { return {file, names, true}; }

Table::Table(const File& file, std::vector<std::string> names, bool only_numbers)
    : path_(file.path()), names_(std::move(names)) {
    const std::string text = text_of(file);
    delimiter_ = delimiter_of(text, names_, only_numbers);
    check_size(text, delimiter_, {path_});
    split(text);
    if (rows_.empty()) throw Error(Cause::bad_input, "the table is empty", "Check that it was saved", {path_});
    if (!find_header()) {
        if (!only_numbers) {
            throw Error(Cause::bad_input, "no row names the columns",
                        "Add a header. " + suggest(parse_heading(cell(rows_[0], 0), names_).name, names_),
                        {path_, rows_[0].line});
        }
        const auto is_title = [&](const Row& row) {
            return row.cells < 2 || numeric_part(cell(row, row.cells - 1)) != cell(row, row.cells - 1);
        };
        while (first_row_ < rows_.size() && is_title(rows_[first_row_])) ++first_row_;
        if (rows() == 0) throw Error(Cause::bad_input, "no row holds numbers alone", "Check the file", {path_});
        columns_.resize(rows_[first_row_].cells);
    }
    // Labels at the rows' ends need no heading, as those at their start need none.
    if (only_numbers && rows() > 0 && rows_[first_row_].cells == columns_.size() + 1 &&
        numeric_part(cell(rows_[first_row_], columns_.size())).empty()) {
        columns_.emplace_back();
    }
    check_rows();
    if (delimiter_ == ';') refuse_grouping_points();
}

void Table::split(std::string_view text) {
    int line = 1;
    Row row{0, 0, line};
    std::string current;
    const auto end_cell = [&] {
        const std::string_view content = trimmed(current);
        if (delimiter_ != ' ' || !content.empty()) {
            letters_ += content;
            cell_ends_.push_back(letters_.size());
            if (!content.empty()) row.cells = cell_ends_.size() - 1 - row.first_cell;
        }
        current.clear();
        if (cell_ends_.size() - row.first_cell > most_columns) {
            throw Error(Cause::too_large, "a row has over 10,000 cells", "Put each record on a line", {path_, line});
        }
    };
    const auto end_row = [&] {
        end_cell();
        cell_ends_.resize(row.first_cell + row.cells + 1);
        if (row.cells > 0) rows_.push_back(row);
        row = {static_cast<std::uint32_t>(cell_ends_.size() - 1), 0, line};
    };
    bool quoted = false;
    for (std::size_t i = 0; i < text.size(); ++i) {
        const char letter = text[i];
        const bool ends_line = letter == '\n' || (letter == '\r' && !text.substr(i).starts_with("\r\n"));
        line += ends_line;
        if (quoted && text.substr(i).starts_with("\"\"")) {
            current += text[i++];
        } else if (letter == '"' && (quoted || trimmed(current).empty())) {
            quoted = !quoted;
        } else if (!quoted && letter == delimiter_) {
            end_cell();
        } else if (!quoted && ends_line) {
            end_row();
        } else {
            current += letter;
        }
    }
    if (quoted) throw Error(Cause::bad_input, "a quotation mark is never closed", "Close it", {path_, row.line});
    end_row();
}

bool Table::find_header() {
    std::size_t most_known = 0;
    for (std::size_t index = 0; index < std::min(rows_.size(), most_title_rows); ++index) {
        std::vector<Column> candidate;
        std::size_t known = 0;
        for (std::size_t column = 0; column < rows_[index].cells; ++column) {
            candidate.push_back(parse_heading(cell(rows_[index], column), names_));
            known += std::ranges::count(names_, candidate.back().name);
        }
        // A lone label at the start of a row of numbers names that row.
        const bool labels_a_row = known == 1 && candidate.size() > 1 && !numeric_part(candidate.back().name).empty();
        if (known <= most_known || labels_a_row) continue;
        most_known = known;
        columns_ = std::move(candidate);
        first_row_ = index + 1;
    }
    for (const std::string& name : names_) {
        if (std::ranges::count(columns_, name, &Column::name) > 1) {
            throw Error(Cause::bad_input, fmt::format("two columns are named '{}'", name), "Remove one",
                        header_place());
        }
    }
    return most_known > 0;
}

void Table::check_rows() {
    const auto is_comment = [&](const Row& row) { return cell(row, 0).starts_with("# ") || cell(row, 0) == "#"; };
    rows_.erase(std::remove_if(rows_.begin() + first_row_, rows_.end(), is_comment), rows_.end());
    bool has_point = false;
    bool has_decimal_comma = false;
    std::optional<Error> doubt;
    for (std::size_t row = 0; row < rows(); ++row) {
        const std::size_t cells = rows_[first_row_ + row].cells;
        if (cells > columns_.size()) {
            throw Error(Cause::bad_input,
                        fmt::format("this row has {} cells, but the table has {} columns", cells, columns_.size()),
                        delimiter_ == ',' ? "Write decimal points, or put a cell that holds a comma in quotation marks"
                                          : "Remove the extra cells, or name their columns",
                        place(row));
        }
        for (std::size_t column = 0; column < cells; ++column) {
            if (columns_[column].is_note()) continue;
            const std::string_view number = numeric_part(cell(rows_[first_row_ + row], column));
            has_point |= number.find('.') != number.npos;
            has_decimal_comma |= number.find(',') != number.npos && !could_be_grouped(number);
            if (doubt || !could_be_grouped(number, '.')) continue;
            doubt =
                Error(Cause::bad_input,
                      fmt::format("the point in '{}' could mark thousands, since the table has decimal commas", number),
                      "Use one decimal mark, and no grouping", place(row));
        }
    }
    if (doubt && has_decimal_comma) throw Error(*doubt);
    commas_are_decimal_ = (has_decimal_comma || delimiter_ == ';') && !has_point;
}

/// Semicolons come with decimal commas, so 1.550 beside 525 is in doubt unless some point is clearly decimal.
void Table::refuse_grouping_points() const {
    std::optional<Error> doubt;
    for (std::size_t column = 0; column < columns_.size(); ++column) {
        if (columns_[column].is_note()) continue;
        std::optional<std::size_t> grouped;
        bool has_whole = false;
        for (std::size_t row = 0; row < rows(); ++row) {
            const std::string_view number = numeric_part(cell(rows_[first_row_ + row], column));
            if (number.find('.') == number.npos) {
                has_whole |= !number.empty();
            } else if (!could_be_grouped(number, '.')) {
                return;
            } else if (!grouped) {
                grouped = row;
            }
        }
        if (doubt || !grouped || !has_whole) continue;
        doubt = Error(Cause::bad_input,
                      fmt::format("the point in '{}' could mark decimals or thousands", text(*grouped, column)),
                      "Write no grouping; for a decimal, add a 0 at its end", place(*grouped));
    }
    if (doubt) throw Error(*doubt);
}

std::string_view Table::cell(const Row& row, std::size_t column) const {
    if (column >= row.cells) return {};
    const std::size_t start = cell_ends_[row.first_cell + column];
    return std::string_view(letters_).substr(start, cell_ends_[row.first_cell + column + 1] - start);
}

std::optional<std::size_t> Table::find_column(std::string_view name) const {
    const auto found = std::ranges::find(columns_, name, &Column::name);
    return found == columns_.end() ? std::nullopt : std::optional<std::size_t>(found - columns_.begin());
}

std::size_t Table::column(std::string_view name) const {
    if (const auto found = find_column(name)) return *found;
    throw Error(Cause::bad_input, fmt::format("the column '{}' is missing", name), "Add it, or check its spelling",
                header_place());
}

void Table::refuse_unknown_columns() const {
    for (const Column& column : columns_) {
        if (column.name.empty() || column.is_note() || std::ranges::count(names_, column.name) > 0) continue;
        const std::string hint = resembles_any(column.name, names_) ? suggest(column.name, names_) : "";
        throw Error(Cause::bad_input, fmt::format("the column '{:.80}' is unknown", column.name),
                    fmt::format("{}To keep it as a note that the run ignores, put its heading in brackets: '({:.80})'",
                                hint.empty() ? "" : hint + (hint.ends_with('?') ? " " : ". "), column.name),
                    header_place());
    }
}

std::string_view Table::text(std::size_t row, std::size_t column) const {
    return cell(rows_.at(first_row_ + row), column);
}

std::string Table::spelt_out(std::size_t row, std::size_t column) const {
    std::string result(text(row, column));
    const std::string_view number = numeric_part(text(row, column));
    if (const auto comma = number.find(','); comma != number.npos) {
        if (could_be_grouped(number) && !commas_are_decimal_) {
            throw Error(Cause::bad_input, fmt::format("the comma in '{}' could mark decimals or thousands", number),
                        "Write a decimal point, and no grouping", place(row));
        }
        result[comma] = '.';
    }
    const std::string& unit = columns_.at(column).unit;
    if (!unit.empty() && parse_number(result)) result += " " + unit;
    return result;
}

double Table::si(std::size_t row, std::size_t column, Dimension dimension) const {
    const std::string content = spelt_out(row, column);
    try {
        if (content.empty()) throw Error(Cause::bad_input, "the cell is empty", "Fill it in");
        return parse_si(content, dimension);
    } catch (const Error& error) {
        const std::string& name = columns_[column].name;
        throw error.about(name.empty() ? fmt::format("column {}", column + 1) : name).at(place(row));
    }
}

Place Table::place(std::size_t row) const { return {path_, rows_.at(first_row_ + row).line}; }

Place Table::header_place() const { return {path_, first_row_ > 0 ? rows_[first_row_ - 1].line : 0}; }

}  // namespace lightbench

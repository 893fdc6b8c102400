#include "sim/twin/fit/capture_columns.hpp"

#include <fmt/format.h>

#include "common/text.hpp"

namespace lightbench::twin {

std::optional<std::size_t> filled_column(const Table& table, std::size_t row, std::string_view name) {
    const auto column = table.find_column(name);
    return column && !table.text(row, *column).empty() ? column : std::nullopt;
}

std::optional<Length> length_in(const Table& table, std::size_t row, std::string_view name) {
    const auto column = filled_column(table, row, name);
    if (!column) return std::nullopt;
    const std::string_view text = table.text(row, *column);
    const bool is_zero =
        text.find('0') != std::string_view::npos && text.find_first_not_of("0.,eE+-") == std::string_view::npos;
    return is_zero ? Length() : table.as<Length>(row, *column);
}

std::optional<bool> held_out_in(const Table& table, std::size_t row) {
    const auto column = filled_column(table, row, "held_out");
    if (!column) return std::nullopt;
    if (const auto answer = parse_switch(table.text(row, *column))) return answer;
    throw Error(Cause::bad_input, fmt::format("held_out is '{}'", table.text(row, *column)), "Write yes or no",
                table.place(row));
}

void refuse_misspelt_columns(const Table& table) {
    for (const auto& [name, start] : {std::pair("distance", "dist"), {"held_out", "held"}, {"held_out", "hold"}}) {
        for (const Table::Column& column : table.columns()) {
            if (table.find_column(name) || !lowered(column.name).starts_with(start)) continue;
            throw Error(Cause::bad_input, fmt::format("the column '{}' is unknown", column.name),
                        fmt::format("Name it '{}', or something else if it is only a note", name),
                        table.header_place());
        }
    }
}

}  // namespace lightbench::twin

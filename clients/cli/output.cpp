#include "clients/cli/output.hpp"

#include <fmt/chrono.h>
#include <fmt/compile.h>
#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <climits>
#include <cmath>
#include <nlohmann/json.hpp>
#include <utility>

#include "common/error.hpp"
#include "common/units.hpp"

namespace lightbench::cli {
namespace {

std::string quoted(const std::string& text) { return nlohmann::json(text).dump(); }

/// A pipe takes this much whole or not at all, so a reader never sees half a line, even if we are killed.
void write_whole_lines(fmt::memory_buffer& lines, std::size_t length) {
    if (std::fwrite(lines.data(), 1, length, stdout) != length || std::fflush(stdout) != 0) {
        throw os_error(Cause::storage, "cannot write the points to standard output");
    }
    std::copy(lines.begin() + length, lines.end(), lines.begin());
    lines.resize(lines.size() - length);
}

}  // namespace

std::string printable(std::string text) {
    std::ranges::replace_if(text, [](unsigned char letter) { return letter < ' ' || letter == 0x7F; }, ' ');
    return text;
}

void print_table(const std::vector<std::vector<std::string>>& rows) {
    std::vector<std::size_t> widths;
    for (const auto& row : rows) {
        widths.resize(std::max(widths.size(), row.size()));
        for (std::size_t column = 0; column + 1 < row.size(); ++column)
            widths[column] = std::max(widths[column], row[column].size());
    }
    for (const auto& row : rows) {
        std::string line;
        for (std::size_t column = 0; column < row.size(); ++column)
            line += fmt::format("{:{}}", printable(row[column]), widths[column] + 2);
        fmt::print("{}\n", line.substr(0, line.find_last_not_of(' ') + 1));
    }
}

std::string shown(const std::string& name, double number, const std::string& unit) {
    return format_named(name, number, dimension_of(unit));
}

std::string shown(const std::string& name, const v1::Value& value) {
    if (value.has_number()) return shown(name, value.number(), value.unit());
    return value.has_text() ? printable(value.text()) : "none";
}

std::string shown_duration(double seconds) {
    if (seconds < 100) return fmt::format("{:.{}f} s", seconds, seconds < 10 ? 2 : 1);
    if (seconds < 6000) return fmt::format("{:.1f} min", seconds / 60);
    return fmt::format("{:.1f} h", seconds / 3600);
}

std::string shown_time(double since_1970) {
    return since_1970 == 0 ? ""
                           : fmt::format("{:%Y-%m-%d %H:%M:%S}", fmt::localtime(static_cast<std::time_t>(since_1970)));
}

void print_json(std::int64_t run, const v1::Points& points) {
    std::vector<std::pair<std::string, const v1::Column*>> values;
    std::vector<std::pair<std::string, const v1::Column*>> remarks;
    std::vector<std::pair<std::string, const v1::Column*>> arrays;
    for (const v1::Column& column : points.columns()) {
        if (column.has_axis()) arrays.emplace_back(quoted(column.name()), &column);
        if (column.role() == "result") values.emplace_back(quoted(column.name()) + ": ", &column);
        if (column.role() == "about" && (column.name() == "kind" || column.name() == "fault")) {
            remarks.emplace_back(quoted(column.name()) + ": ", &column);
        }
    }
    fmt::memory_buffer lines;
    const auto append = [&](const auto& columns, int row, std::string_view separator) {
        for (const auto& [key, column] : columns) {
            if (row < column->numbers_size() && std::isfinite(column->numbers(row))) {
                fmt::format_to(fmt::appender(lines), FMT_COMPILE("{}{}{}"), separator, key, column->numbers(row));
            } else if (row < column->texts_size() && !column->texts(row).empty()) {
                fmt::format_to(fmt::appender(lines), "{}{}{}", separator, key, quoted(column->texts(row)));
            } else {
                continue;
            }
            separator = ", ";
        }
    };
    for (int row = 0; row < points.count(); ++row) {
        const std::size_t before = lines.size();
        fmt::format_to(fmt::appender(lines), FMT_COMPILE("{{\"run\": {}, \"point\": {}, \"values\": {{"), run,
                       points.first() + row);
        append(values, row, "");
        lines.push_back('}');
        bool has_arrays = false;
        for (const auto& [name, column] : arrays) {
            if (!column->has_array(row)) continue;
            fmt::format_to(fmt::appender(lines), "{}{}", std::exchange(has_arrays, true) ? ", " : R"(, "arrays": [)",
                           name);
        }
        if (has_arrays) lines.push_back(']');
        append(remarks, row, ", ");
        lines.append(std::string_view("}\n"));
        if (lines.size() > PIPE_BUF) write_whole_lines(lines, before);
    }
    write_whole_lines(lines, lines.size());
}

}  // namespace lightbench::cli

#include "daemon/report/run_data.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "daemon/report/plots.hpp"

namespace lightbench::daemon::report {
namespace {

using store::Role;

constexpr std::int64_t most_cells = 16'000'000;
constexpr std::int64_t rows_at_once = 4096;
constexpr std::size_t most_labels = 10'000;

/// It shares no factor with the sweep's sizes, or the sample would hold only some columns of a raster.
std::int64_t stride_for(const store::Run& run, std::size_t columns) {
    std::int64_t stride = 1 + run.points * static_cast<std::int64_t>(columns) / most_cells;
    const auto aliases = [&](const store::SweepAxis& axis) { return axis.size > 0 && std::gcd(axis.size, stride) > 1; };
    while (std::ranges::any_of(run.axes, aliases)) ++stride;
    return stride;
}

double number_for(const store::Cell& cell, Variable& variable, std::map<std::string, double>& known) {
    if (const auto* number = std::get_if<double>(&cell)) return *number;
    const auto* text = std::get_if<std::string>(&cell);
    if (text == nullptr) return NAN;
    const std::string& label = known.size() < most_labels || known.contains(*text) ? *text : "(others)";
    const auto [entry, is_new] = known.try_emplace(label, variable.labels.size());
    if (is_new) variable.labels.push_back(label);
    // Told apart from the numbers of the same column, until `unify` has run.
    return -std::ldexp(entry->second + 1, 900);
}

/// A column that holds any text, as a wavelength does where several lines are lit, becomes all text.
void unify(Variable& variable, std::map<std::string, double>& known) {
    if (!variable.is_text()) return;
    for (double& value : variable.values) {
        if (value > -0x1p900)
            value = number_for(format_named(variable.column.name, value, variable.column.dimension), variable, known);
        value = std::ldexp(-value, -900) - 1;
    }
}

}  // namespace

bool Variable::varies() const {
    const Statistics all = statistics_of(values);
    return all.most > all.least;
}

std::string Variable::text(double value) const {
    if (!std::isfinite(value)) return "\u2013";
    if (is_text()) return labels.at(static_cast<std::size_t>(value));
    // Rounded in the unit that is shown, since degrees are not a power of ten of radians.
    const std::string exact = format_named(column.name, value, column.dimension);
    const auto space = std::min(exact.find(' '), exact.size());
    return fmt::format("{:.6g}{}", parse_number(exact.substr(0, space)).value_or(value), exact.substr(space));
}

void Statistics::add(double value) {
    if (!std::isfinite(value)) return;
    const double mean_before = count > 0 ? mean() : value;
    ++count;
    sum += value;
    least = std::min(least, value);
    most = std::max(most, value);
    squared_deviations += (value - mean_before) * (value - mean());
}

double Statistics::deviation() const {
    return count > 1 ? std::sqrt(std::max(0.0, squared_deviations) / static_cast<double>(count - 1)) : NAN;
}

Statistics statistics_of(std::span<const double> values) {
    Statistics statistics;
    for (const double value : values) statistics.add(value);
    return statistics;
}

DisplayUnit::DisplayUnit(const Variable& variable) : label(variable.column.name) {
    const Statistics all = statistics_of(variable.values);
    if (variable.is_text() || variable.column.dimension == Dimension::number || all.count == 0) return;
    const std::string largest = format_named(label, std::max(-all.least, all.most), variable.column.dimension);
    const std::string unit = largest.substr(largest.find(' ') + 1);
    size = parse_si("1 " + unit, variable.column.dimension);
    label += " (" + unit + ")";
}

RunData::RunData(store::Reader& reader, store::RunId id, bool keeps_rejected)
    : run(reader.run(id)), columns(reader.columns(id)), fields(reader.fields(id)), rejected(reader.rejections(id)) {
    for (const store::Column& column : columns) variables.push_back({column});
    stride = stride_for(run, variables.size());
    std::vector<std::map<std::string, double>> known(variables.size());
    for (std::int64_t first = 0; first < run.points; first += rows_at_once * stride) {
        const store::Table table = reader.points(id, first, std::min(run.points, first + rows_at_once * stride), stride,
                                                 store::Arrays::checksums);
        const auto* kinds = table.find("kind", Role::about);
        for (std::size_t row = 0; row < table.points.size(); ++row) {
            if (kinds != nullptr && !std::holds_alternative<std::monostate>((*kinds)[row])) continue;
            if (!keeps_rejected && rejected.contains(table.points[row])) continue;
            points.push_back(table.points[row]);
            for (std::size_t column = 0; column < variables.size(); ++column) {
                Variable& variable = variables[column];
                const store::Cell& cell = table.cells[column][row];
                if (variable.column.axis && cell != store::Cell())
                    variable.rows_with_array.push_back(points.size() - 1);
                variable.values.push_back(variable.column.axis ? NAN : number_for(cell, variable, known[column]));
            }
        }
    }
    for (std::size_t column = 0; column < variables.size(); ++column) unify(variables[column], known[column]);

    for (const store::SweepAxis& axis : run.axes) {
        for (const std::string& name : axis.names) {
            const Variable* variable = find(name, Role::asked) != nullptr ? find(name, Role::asked) : find(name);
            if (variable == nullptr || !variable->varies()) continue;
            swept.push_back(variable);
            break;
        }
    }
    for (const Variable& variable : variables) {
        if (run.axes.empty() && variable.column.role == Role::asked && variable.varies()) swept.push_back(&variable);
    }
}

const Variable* RunData::find(std::string_view name, Role role) const {
    const auto found = std::ranges::find_if(variables, [&](const Variable& variable) {
        return variable.column.name == name && variable.column.role == role;
    });
    return found == variables.end() ? nullptr : &*found;
}

std::span<const Variable* const> RunData::swept_for(const store::Column& column, std::size_t points_with_it) const {
    // A script chooses its points one by one, so they lie on no grid.
    if (run.axes.empty() || swept.empty()) return {};
    // A fit has one value for each pass of the innermost sweep.
    const std::size_t pass = count_levels(*swept.back());
    const bool is_per_pass =
        column.derived && points_with_it < points.size() && points_with_it * pass <= points.size() + rejected.size();
    return std::span(swept).first(swept.size() - (is_per_pass ? 1 : 0));
}

Variable RunData::point_numbers() const { return {{"Point"}, {points.begin(), points.end()}}; }

double RunData::value(std::string_view name, std::size_t row) const {
    const Variable* variable = find(name);
    return variable != nullptr ? variable->values[row] : NAN;
}

}  // namespace lightbench::daemon::report

// The figures of each fit over a sweep or a spectrum, with their errors.
#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "daemon/report/sections.hpp"

namespace lightbench::daemon::report {
namespace {

constexpr std::size_t most_rows = 40;

struct Figure {
    const Variable* value;
    const Variable* error;
};

/// By the fit's name. A figure is a computed number, FIT.NAME, that has a FIT.NAME_error.
std::map<std::string, std::vector<Figure>> fits_of(const RunData& data) {
    std::map<std::string, std::vector<Figure>> fits;
    for (const Variable& variable : data.variables) {
        const std::string& name = variable.column.name;
        const Variable* error = data.find(name + "_error");
        if (variable.column.derived && !variable.column.axis && error != nullptr && name.find('.') != name.npos)
            fits[name.substr(0, name.find('.'))].push_back({&variable, error});
    }
    return fits;
}

/// Whether each of `rows` ends a pass along `along`: no later point shares its other settings.
bool end_passes(const RunData& data, const std::vector<std::size_t>& rows, const Variable* along) {
    const Variable* step = data.find("step", store::Role::about);
    std::int64_t stride = 1;
    for (auto axis = data.run.axes.rbegin(); step != nullptr && axis != data.run.axes.rend(); ++axis) {
        if (std::ranges::count(axis->names, along->column.name) == 0) {
            stride *= axis->size;
            continue;
        }
        const auto pass_of = [&](std::size_t row) {
            const std::int64_t index = std::llround(step->values[row]);
            return index - index / stride % axis->size * stride;
        };
        std::map<std::int64_t, std::size_t> last;
        for (std::size_t row = 0; row < data.points.size(); ++row) last[pass_of(row)] = row;
        return std::ranges::all_of(rows, [&](std::size_t row) { return last.at(pass_of(row)) == row; });
    }
    return false;
}

/// To the second digit of the error.
std::string with_error(double value, double error) {
    if (std::isnan(value)) return "\u2013";
    const double shown_error = std::max(error, 1e-6 * std::abs(value));
    const int digits =
        shown_error > 0 ? static_cast<int>(std::clamp(1 - std::floor(std::log10(shown_error)), 0.0, 12.0)) : 0;
    return fmt::format("{:.{}f} ± {:.{}f}", value, digits, error, digits);
}

Html table_of(const RunData& data, const std::vector<Figure>& figures) {
    std::vector<std::size_t> rows;
    for (std::size_t row = 0; row < data.points.size(); ++row) {
        if (std::ranges::any_of(figures, [&](const Figure& each) { return !std::isnan(each.value->values[row]); }))
            rows.push_back(row);
    }
    std::vector<const Variable*> held = data.swept;
    std::erase_if(held, [&](const Variable* swept) { return data.run.axes.empty() || end_passes(data, rows, swept); });
    // The fit of a whole pass is stored with its last point, and stands although that point is rejected.
    if (held.size() == data.swept.size())
        std::erase_if(rows, [&](std::size_t row) { return data.rejected.contains(data.points[row]); });
    const std::size_t fits = rows.size();
    // With no grid, the latest fit rests on the most points.
    if (fits > most_rows) rows.erase(rows.begin(), rows.end() - most_rows);

    std::vector<Html> headings{"Point"};
    std::vector<std::vector<Html>> cells;
    cells.reserve(rows.size());
    for (const std::size_t row : rows) cells.push_back({std::to_string(data.points[row])});
    for (const Variable* swept : held) {
        headings.emplace_back(swept->column.name);
        for (std::size_t index = 0; index < rows.size(); ++index)
            cells[index].emplace_back(swept->text(swept->values[rows[index]]));
    }
    for (const auto& [value, error] : figures) {
        const DisplayUnit unit(*value);
        headings.emplace_back(unit.label);
        for (std::size_t index = 0; index < rows.size(); ++index)
            cells[index].emplace_back(
                with_error(value->values[rows[index]] / unit.size, error->values[rows[index]] / unit.size));
    }
    const std::string shown =
        fits > most_rows ? fmt::format(" These are the last {} of {} fits.", most_rows, fits) : "";
    return table("numbers", headings, cells) + tag("p class=note", "The errors are standard errors." + shown);
}

}  // namespace

Html sweep_fit_tables(const RunData& data) {
    Html tables;
    for (const auto& [name, figures] : fits_of(data)) tables += tag("h3", "Fit: " + name) + table_of(data, figures);
    return tables;
}

}  // namespace lightbench::daemon::report

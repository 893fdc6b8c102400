// Spectra and traces, against their own axis and the innermost sweep.
#include <algorithm>
#include <cmath>
#include <utility>

#include "daemon/report/plots.hpp"
#include "daemon/report/sections.hpp"
#include "daemon/store/columns.hpp"
#include "daemon/store/packed_columns.hpp"

namespace lightbench::daemon::report {
namespace {

constexpr std::size_t most_passes = 3;
constexpr std::size_t most_map_rows = 200;
constexpr std::size_t most_averaged = 8;
constexpr std::size_t most_map_values = 1200;
constexpr std::size_t most_curve_values = 8192;

/// The rows of a run that differ only in the innermost sweep, by its value.
using Pass = std::map<double, std::vector<std::size_t>>;

/// A row for each value of each array, as the plots take them.
struct Unrolled {
    Variable values;
    Variable places;
    Variable settings;
};

Unrolled unroll(store::Reader& reader, const RunData& data, const store::Column& column, const Variable& setting,
                const Pass& pass, std::size_t most_levels, std::size_t most_values) {
    std::vector<std::int64_t> points;
    std::vector<double> levels;
    auto level = pass.begin();
    for (std::size_t reached = 0; const std::size_t place : spread(pass.size(), most_levels)) {
        std::advance(level, place - std::exchange(reached, place));
        for (const std::size_t index : spread(level->second.size(), most_averaged)) {
            points.push_back(data.points[level->second[index]]);
            levels.push_back(level->first);
        }
    }
    store::ArraySample sample = store::sample_arrays(reader, data.run.id, column, points, most_values);
    Unrolled rows{{column, std::move(sample.values)},
                  {{store::axis_name(data.columns, column), store::Role::asked, column.axis->dimension}},
                  {setting.column, {}, setting.labels}};
    for (const double each : levels) {
        rows.places.values.insert(rows.places.values.end(), sample.axis.begin(), sample.axis.end());
        rows.settings.values.resize(rows.places.values.size(), each);
    }
    return rows;
}

}  // namespace

Html array_plots(store::Reader& reader, const RunData& data, const Variable& arrays) {
    const auto sweep = data.swept_for(arrays.column, arrays.rows_with_array.size());
    const Variable setting = sweep.empty() ? data.point_numbers() : *sweep.back();
    const auto outer = sweep.first(sweep.empty() ? 0 : sweep.size() - 1);
    std::map<std::vector<double>, Pass> passes;
    for (const std::size_t row : arrays.rows_with_array) {
        std::vector<double> place;
        for (const Variable* swept : outer)
            place.push_back(std::isnan(swept->values[row]) ? HUGE_VAL : swept->values[row]);
        if (!std::isnan(setting.values[row])) passes[place][setting.values[row]].push_back(row);
    }
    Html plots;
    for (const std::size_t index : spread(passes.size(), most_passes)) {
        const auto& [place, pass] = *std::next(passes.begin(), static_cast<std::ptrdiff_t>(index));
        std::string remark;
        for (std::size_t depth = 0; depth < outer.size(); ++depth)
            remark += ", " + outer[depth]->column.name + " " + outer[depth]->text(place[depth]);
        const Unrolled few = unroll(reader, data, arrays.column, setting, pass, most_curves, most_curve_values);
        plots += curves_of(few.values, few.places, &few.settings, remark);
        if (pass.size() <= most_curves) continue;
        const Unrolled many = unroll(reader, data, arrays.column, setting, pass, most_map_rows, most_map_values);
        plots += map_of(many.values, many.places, many.settings, remark);
    }
    return plots;
}

}  // namespace lightbench::daemon::report

#pragma once

#include <span>

#include "daemon/store/reader.hpp"

namespace lightbench::daemon::report {

/// One column of a run, over its ordinary points that are not rejected.
struct Variable {
    store::Column column;
    std::vector<double> values;       ///< NaN where there is none. For text, a position in `labels`.
    std::vector<std::string> labels;  ///< In the order in which they first occur.
    std::vector<std::size_t> rows_with_array;

    bool is_text() const { return !labels.empty(); }
    bool varies() const;
    /// With its unit.
    std::string text(double value) const;
};

struct Statistics {
    std::size_t count = 0;
    double sum = 0;
    double least = HUGE_VAL;
    double most = -HUGE_VAL;
    double squared_deviations = 0;  ///< From the mean, summed.

    /// Passes over a value that is not finite.
    void add(double value);
    /// NaN with no values.
    double mean() const { return least == most ? least : sum / static_cast<double>(count); }
    /// The sample's standard deviation. NaN with fewer than two values.
    double deviation() const;
};

Statistics statistics_of(std::span<const double> values);

/// The unit in which people would read a variable.
struct DisplayUnit {
    explicit DisplayUnit(const Variable& variable);

    double size = 1;
    std::string label;  ///< "x.position (um)".
};

/// What a report needs of a run. Of a very long one it holds an even sample.
struct RunData {
    RunData(store::Reader& reader, store::RunId id, bool keeps_rejected = false);

    const Variable* find(std::string_view name, store::Role role = store::Role::result) const;
    /// What to plot a result against, given how many points have it: the sweep, outermost first, or none off a grid.
    std::span<const Variable* const> swept_for(const store::Column& column, std::size_t points_with_it) const;
    /// As something to plot against.
    Variable point_numbers() const;
    /// NaN where there is none.
    double value(std::string_view name, std::size_t row) const;

    store::Run run;
    std::vector<store::Column> columns;
    store::Fields fields;
    store::Rejections rejected;
    std::int64_t stride = 1;
    std::vector<std::int64_t> points;
    std::vector<Variable> variables;
    std::vector<const Variable*> swept;  ///< Outermost first, and one for each entry of the sweep.
};

}  // namespace lightbench::daemon::report

#pragma once

#include "common/svg_plot.hpp"
#include "daemon/report/html.hpp"
#include "daemon/report/run_data.hpp"

namespace lightbench::daemon::report {

/// Draws the results that several runs share in common plots. It keeps only their curves, not their points.
class Overlay {
public:
    void add(store::Reader& reader, const RunData& data);
    /// Empty unless two runs have a result against the same parameter.
    Html section() const;

private:
    struct Curve {
        store::RunId run;
        std::string branch;                 ///< The run's other settings, where it has a curve for each.
        std::vector<Series::Point> points;  ///< In SI units.
    };
    struct Figure {
        store::Column result;
        Variable across;  ///< Its labels are those of all runs, and its values are left out.
        std::vector<Curve> curves;
    };
    struct RunFacts {
        std::string name;
        store::Fields fields;
        bool is_virtual = false;
    };

    void add_numbers(const RunData& data, const Variable& result);
    void add_arrays(store::Reader& reader, const RunData& data, const Variable& arrays);
    void add_curves(store::RunId run, const Variable& result, const Variable& across, const Variable* by);
    /// What tells the run from the others: its fields that differ, or else its name.
    std::string label_of(store::RunId run) const;
    Html plot_of(const Figure& figure) const;

    std::vector<Figure> figures_;
    std::map<store::RunId, RunFacts> runs_;
};

}  // namespace lightbench::daemon::report

#pragma once

#include "daemon/report/html.hpp"
#include "daemon/report/run_data.hpp"

namespace lightbench::daemon::report {

using Rows = std::vector<std::vector<Html>>;

/// What the experiments have to say of one run.
struct Findings {
    store::Reader& reader;
    Html body;  ///< It takes the place of the plots of readings and the raw frames.
    /// The run's rows in a table at the top of the report, without the run's own cell, which comes first.
    Rows summary_rows;
    /// Makes that table from the rows of all runs that name this function.
    Html (*summarize)(const Rows& rows) = nullptr;
    /// Whether a point has its scores, and what becomes of those that do not. Empty for a run that has none.
    std::function<bool(std::size_t row)> is_scored;
    std::string unscored;
};

}  // namespace lightbench::daemon::report

#pragma once

#include <set>

#include "common/yaml.hpp"
#include "daemon/analysis/analysis.hpp"

namespace lightbench::daemon {

/// What a run's points will hold, as its plan or its stored parent tells before any of them is computed.
struct RunLayout {
    /// Null if there is none.
    const store::Column* find(std::string_view name, store::Role role = store::Role::result) const;
    /// A result that `node` names. These refuse an unknown name, with the nearest.
    const store::Column& result(std::string_view name, const yaml::Node& node) const;
    const SensorFormat& camera(const yaml::Node& name) const;
    /// Adds its outputs to the columns.
    void add(const Analysis& analysis);

    std::vector<store::Column> columns;
    std::set<std::string, std::less<>> texts;  ///< The columns that hold words, such as "on", and no numbers.
    std::map<std::string, SensorFormat> cameras;
    /// Outermost first. The column "step" has each point's flat index in this grid. None where the points lie on no
    /// grid, as in an adaptive or imported run.
    std::vector<store::SweepAxis> axes;
    bool has_darks = false;
    bool has_references = false;
    std::vector<std::string> set_by_references;  ///< The parameters that a reference point changes on purpose.
    std::map<std::string, std::vector<std::string>> sources;  ///< The inputs of each derived column.
    std::set<std::string, std::less<>> keeping_dark;          ///< The columns that formulas give.
    std::set<std::string, std::less<>> per_pass;              ///< Those that only the last point of a pass has.
};

}  // namespace lightbench::daemon

#pragma once

#include "sim/twin/study/figures.hpp"

namespace lightbench::twin {

/// One of the figures by which a design is judged.
struct Measure {
    std::string_view name;     ///< In JSON and CSV.
    std::string_view heading;  ///< Of its column in a printed table.
    int width;                 ///< Of that column.
    double sense;              ///< 1 where more is better, and -1 where less is.
    Dimension dimension;

    /// For sorting: the lower, the worse. A value that is NaN is the worst of all.
    double merit(double value) const;
};

/// One value for each of a list of measures.
using Values = std::vector<double>;

/// All the measures of one kind of design. The first is the one that matters most.
struct Measures {
    std::vector<Measure> list;
    double usual_limit;  ///< What the first reaches in a good device.

    std::vector<std::string> names() const;
    /// Each measure at its own worst.
    Values worst_of(std::span<const Values> cases) const;
};

/// In the order of `Figure`.
const Measures& imager_measures();
const Measures& slab_measures();

Values values_of(const Figures& figures);
Values values_of(const PortFigures& figures);

}  // namespace lightbench::twin

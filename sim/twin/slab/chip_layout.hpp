#pragma once

#include "sim/twin/design.hpp"

namespace lightbench::twin {

/// The phase that a cell gives against the length of its slots, from a simulation or a measurement of that cell.
class SlotTable {
public:
    /// A CSV file with the columns `length` and `phase`. The phase must rise or fall steadily with the length.
    explicit SlotTable(const File& file);

    /// From the least phase in the table to the greatest.
    Angle span() const { return entries_.back().phase - entries_.front().phase; }
    /// The length that gives this much more than the least phase, by linear interpolation.
    Length length_for(Angle above_least) const;

private:
    struct Entry {
        Length length;
        Angle phase;
    };
    std::vector<Entry> entries_;  ///< By rising phase.
};

/// Where a slab's parts lie on the chip: cells.csv, with each cell's slot length if there are `slots`, and
/// waveguides.csv, with the couplers and the ports.
FileSet::Contents chip_layout(const Design& design, const std::optional<SlotTable>& slots);

}  // namespace lightbench::twin

#include "sim/twin/slab/chip_layout.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "common/table.hpp"

namespace lightbench::twin {
namespace {

/// The centre of one of `count` parts that stand side by side.
Length position(int index, int count, Length pitch, const Offset& offset) {
    return offset.x + (index - (count - 1) / 2.0) * pitch;
}

/// A phase that all of a row's cells share changes nothing, so the row's least takes the table's least.
std::vector<Length> slot_lengths(const Layer& layer, const Slab& slab, const SlotTable& slots) {
    const auto [least, most] = layer.relief.range();
    std::vector<Length> lengths;
    for (const double phase : layer.relief.values().values()) {
        Angle above_least = Angle::from_si(phase - least);
        // Where phases scale with the wavelength, a whole wave less is another cell at every wavelength but one.
        if (!slab.phases_at) above_least = Angle::from_si(std::fmod(above_least.si(), (360_deg).si()));
        if (above_least > slots.span() + 0.01_deg) {
            throw Error(Cause::out_of_range,
                        fmt::format("its phases span {:.1f} deg, and those of the slots only {:.1f} deg",
                                    Angle::from_si(most - least) / 1_deg, slots.span() / 1_deg),
                        "Extend the table to longer slots");
        }
        lengths.push_back(slots.length_for(above_least));
    }
    return lengths;
}

std::string cell_rows(const Design& design, int index, Length z, const std::optional<SlotTable>& slots) try {
    const Layer& layer = design.layer(index);
    const auto lengths = slots ? slot_lengths(layer, *design.slab, *slots) : std::vector<Length>();
    const Image& phases = layer.relief.values();
    std::string rows;
    for (int cell = 0; cell < phases.columns(); ++cell) {
        rows +=
            fmt::format("{},{},{:.4f},{:.4f},{:.9g},{:.7g}{}\n", index + 1, cell + 1,
                        position(cell, phases.columns(), layer.pitch, layer.offset) / 1_um, z / 1_um,
                        layer.pitch / 1_um, phases(0, cell), slots ? fmt::format(",{:.4f}", lengths[cell] / 1_um) : "");
    }
    return rows;
} catch (const Error& error) {
    throw error.about(fmt::format("layer {}", index + 1));
}

template <class Plane>
std::string waveguide_rows(std::string_view kind, const Plane& plane, Length z, Length waist) {
    const auto count = static_cast<int>(plane.pixels.size());
    std::string rows;
    for (int index = 0; index < count; ++index) {
        rows += fmt::format("{},{},{:.4f},{:.4f},{:.9g}\n", kind, index + 1,
                            position(index, count, plane.pitch, plane.offset) / 1_um, z / 1_um, waist / 1_um);
    }
    return rows;
}

}  // namespace

SlotTable::SlotTable(const File& file) {
    const Table table = Table::read(file, {"length", "phase"});
    for (std::size_t row = 0; row < table.rows(); ++row) {
        entries_.push_back(
            {table.as<Length>(row, table.column("length")), table.as<Angle>(row, table.column("phase"))});
        if (entries_.back().length < Length())
            throw Error(Cause::bad_input, "the length is negative", "Check the table", table.place(row));
    }
    std::ranges::sort(entries_, {}, &Entry::length);
    if (!entries_.empty() && entries_.back().phase < entries_.front().phase) std::ranges::reverse(entries_);
    const auto is_unsteady = [](const Entry& a, const Entry& b) { return a.length == b.length || a.phase >= b.phase; };
    if (entries_.size() < 2 || std::ranges::adjacent_find(entries_, is_unsteady) != entries_.end()) {
        throw Error(Cause::bad_input, "the phase does not rise or fall steadily with the length",
                    "Give two or more lengths, each once, and unwrap the phases", table.header_place());
    }
}

Length SlotTable::length_for(Angle above_least) const {
    const Angle phase = std::min(entries_.front().phase + above_least, entries_.back().phase);
    const auto above = std::ranges::lower_bound(entries_.begin() + 1, entries_.end(), phase, {}, &Entry::phase);
    const Entry& below = *std::prev(above);
    return below.length + (above->length - below.length) * ((phase - below.phase) / (above->phase - below.phase));
}

FileSet::Contents chip_layout(const Design& design, const std::optional<SlotTable>& slots) {
    const Slab& slab = *design.slab;
    std::string cells =
        fmt::format("layer,cell,x (um),z (um),width (um),phase (rad){}\n", slots ? ",slot length (um)" : "");
    Length z = design.gap(0).length;
    for (int index = 0; index < design.layer_count(); ++index) {
        cells += cell_rows(design, index, z, slots);
        z += design.gap(index + 1).length;
    }
    return {{"cells.csv", cells},
            {"waveguides.csv", "kind,number,x (um),z (um),waist (um)\n" +
                                   waveguide_rows("coupler", design.input, {}, slab.input_waist) +
                                   waveguide_rows("port", design.output, z, slab.output_waist)}};
}

}  // namespace lightbench::twin

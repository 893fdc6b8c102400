#pragma once

#include <array>
#include <vector>

#include "sim/twin/optics/beams.hpp"
#include "sim/twin/optics/relief_plan.hpp"
#include "sim/twin/optics/transfer_law.hpp"
#include "sim/twin/twin.hpp"

namespace lightbench::twin {

/// One value for y and one for x, in the order of an array's indices.
template <class T>
using PerAxis = std::array<T, 2>;
constexpr int y_axis = 0;
constexpr int x_axis = 1;

/// A row of flat cells, in metres.
struct Cells {
    double centre = 0;
    std::vector<double> edges;  ///< From the centre, rising.

    static Cells uniform(int count, double pitch, double centre = 0);

    int count() const { return static_cast<int>(edges.size()) - 1; }
    double half_width() const { return std::max(-edges.front(), edges.back()); }
};

/// The input or a layer, as part of a screen.
struct Sheet {
    static constexpr int input = -1;
    int layer = input;                   ///< Its index in the design.
    PerAxis<std::vector<int>> features;  ///< Which of its own rows and columns of cells each of the screen's lies in.

    /// Whether the screen's cells are exactly its own, of which it has `own`.
    bool fills_screen(Shape own) const {
        const auto are_all = [](const std::vector<int>& indices, int count) {
            return std::ssize(indices) == count && indices.front() == 0 && indices.back() == count - 1;
        };
        return are_all(features[y_axis], own.rows) && are_all(features[x_axis], own.columns);
    }
};

/// Calls `visit(row, column, the sheet's own row, its own column)` for each cell of the sheet's screen.
template <class Visit>
void for_each_cell(const Sheet& sheet, Visit visit) {
    const auto& [rows, columns] = sheet.features;
    for (int y = 0; y < std::ssize(rows); ++y) {
        for (int x = 0; x < std::ssize(columns); ++x) visit(y, x, rows[y], columns[x]);
    }
}

/// A round opening. Like a lens, it has its centre from that of its screen.
struct Disc {
    PerAxis<double> centre;
    double radius;
};

struct Lens {
    PerAxis<double> centre;
    double focal_length;
};

/// Planes that touch. They multiply exactly, on cells that have the edges of them all.
struct Screen {
    PerAxis<Cells> cells;
    std::vector<Sheet> sheets;  ///< None where only elements stand.
    Angle turn;                 ///< From the axes of the screen before. Its centre is given along those.
    std::vector<Sheet> masks;   ///< Each has the index of its element as its `layer`.
    std::vector<Disc> discs;
    std::vector<Lens> lenses;  ///< They are smooth, so they act on the samples and need no cells.
    bool has_stops = false;    ///< It has an aperture, a rim or a mask.

    /// Whether its cells and their values are those of one sheet.
    bool is_one_sheet() const { return sheets.size() == 1 && !has_stops; }
    /// Whether it has only lenses and apertures, so that its grid need reach no further than the light does.
    bool is_clear() const { return sheets.empty() && masks.empty(); }
    /// The side of its cells if they are all equal squares, and otherwise zero.
    double even_pitch() const;
    Shape shape() const { return {cells[y_axis].count(), cells[x_axis].count()}; }
};

/// The mean direction of the light that arrives at a layer, as sines in air. It varies evenly across the layer.
struct Incidence {
    PerAxis<double> at_centre{};
    PerAxis<double> more_at_edge{};
};

/// A design and a wavelength for which the light has been taken through the reliefs. That is slow, so paths whose
/// wavelength or etch is only a little different share it, and add the difference as a thin layer would.
struct ReliefBasis {
    Design design;
    Length wavelength;
    std::vector<Incidence> incidence;  ///< By layer. Where it is empty, the solver finds it.
};

/// A design as light of one wavelength and direction meets it.
struct Path {
    Path(const Design& design, Length wavelength, Direction direction)
        : Path(design, wavelength, direction, {design, wavelength}) {}
    Path(const Design& design, Length wavelength, Direction direction, ReliefBasis basis);

    /// Whether each image's own light goes through the slices of this screen.
    bool is_sliced(std::size_t screen) const;
    /// One for each feature, or more where the relief is sampled.
    Shape cells_of_layer(int layer) const;
    bool arrives_from_air(int layer) const {
        return (design.facing(layer) == Layer::Facing::input) == (direction == Direction::forward);
    }

    Design design;
    Length wavelength;
    Direction direction;
    ReliefBasis basis;
    std::vector<ReliefPlan> reliefs;  ///< By layer.
    Beams beams;
    std::vector<Screen> screens;  ///< The first holds the input.
    std::vector<Space> spaces;    ///< One after each screen; none if the input touches the sensor.
    PerAxis<Cells> pixels;        ///< The sensor's, cut down to the layers that touch it.
    double pixel_pitch;           ///< Like `pixels` and `blur`, as the light meets it before any objective.
    double blur;
    Angle sensor_turn;  ///< From the axes of the last screen.
    double transmission =
        1;  ///< The share of the power that plates and surfaces let through, and an objective spreads.
    bool touches_sensor = false;  ///< The input or a layer does.
    bool is_dark = false;         ///< Nothing passes: planes that touch do not overlap, or polarizers are crossed.
    double finest_pitch =
        0;  ///< Of the input, the layers and the masks, or of a grating that would act as a lens does.
};

}  // namespace lightbench::twin

#pragma once

#include <array>
#include <vector>

#include "sim/twin/optics/beams.hpp"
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
    PerAxis<std::vector<int>> features;  ///< Which of its rows and columns each of the screen's cells lies in.
};

/// Planes that touch. They multiply exactly, on cells that have the edges of them all.
struct Screen {
    PerAxis<Cells> cells;
    std::vector<Sheet> sheets;

    Shape shape() const { return {cells[y_axis].count(), cells[x_axis].count()}; }
};

/// A design as light of one wavelength and direction meets it.
struct Path {
    Path(const Design& design, Length wavelength, Direction direction);

    Design design;
    Length wavelength;
    Beams beams;
    std::vector<Screen> screens;  ///< The first holds the input.
    std::vector<Space> spaces;    ///< One after each screen; none if the input touches the sensor.
    PerAxis<Cells> pixels;        ///< The sensor's, cut down to the layers that touch it.
    bool is_dark = false;         ///< Nothing passes: planes that touch do not overlap, or polarizers are crossed.
    double finest_pitch = 0;      ///< Of the input and the layers.
};

}  // namespace lightbench::twin

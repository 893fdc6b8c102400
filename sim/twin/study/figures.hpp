#pragma once

#include <array>

#include "sim/twin/study/data_set.hpp"

namespace lightbench::twin {

/// The four figures of a unidirectional imager. A good one has them high forward and low backward.
enum Figure : int { forward_pcc, backward_pcc, forward_efficiency, backward_efficiency };
constexpr std::array all_figures{forward_pcc, backward_pcc, forward_efficiency, backward_efficiency};
using Figures = std::array<double, all_figures.size()>;
constexpr std::array<const char*, all_figures.size()> figure_names{"forward_pcc", "backward_pcc", "forward_efficiency",
                                                                   "backward_efficiency"};

constexpr Figure pcc_figure(Direction direction) {
    return direction == Direction::forward ? forward_pcc : backward_pcc;
}
constexpr Figure efficiency_figure(Direction direction) {
    return direction == Direction::forward ? forward_efficiency : backward_efficiency;
}
constexpr bool is_efficiency(Figure figure) { return figure == forward_efficiency || figure == backward_efficiency; }
/// 1 where more is better, and -1 where less is.
constexpr double sense_of(Figure figure) { return figure == forward_pcc || figure == forward_efficiency ? 1 : -1; }

/// The efficiency that one unit of the output's summed intensity stands for.
double efficiency_per_unit(const Design& design, const Field& amplitude);

/// Whether an object has no PCC with any image.
bool is_uniform(const Design& design, const Field& amplitude);

/// Means over the images; for the backward PCC, of its magnitude. The PCCs leave out uniform objects. They are NaN if
/// there is no other, or if an image is uniform.
Figures imager_figures(const Twin& twin, const Design& design, const DataSet& data, Length wavelength,
                       Length bandwidth = {});

/// Of a slab. Loss and isolation compare mean powers: the right port's with the launched one, and with that of the
/// strongest other port.
struct PortFigures {
    double accuracy;
    double loss_db;
    double isolation_db;
};

/// Label n belongs to the port n after `first_port`.
PortFigures port_figures(const Twin& twin, const Design& design, const DataSet& data, const Light& light,
                         int first_port);

}  // namespace lightbench::twin

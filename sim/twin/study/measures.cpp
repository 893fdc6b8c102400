#include "sim/twin/study/measures.hpp"

#include <algorithm>
#include <cmath>

namespace lightbench::twin {

double Measure::merit(double value) const { return std::isnan(value) ? -HUGE_VAL : sense * value; }

std::vector<std::string> Measures::names() const {
    std::vector<std::string> names(list.size());
    std::ranges::transform(list, names.begin(), &Measure::name);
    return names;
}

Values Measures::worst_of(std::span<const Values> cases) const {
    Values worst(list.size());
    for (std::size_t index = 0; index < list.size(); ++index) {
        worst[index] =
            std::ranges::min(cases, {}, [&](const Values& each) { return list[index].merit(each[index]); })[index];
    }
    return worst;
}

const Measures& imager_measures() {
    const auto of = [](Figure figure, std::string_view heading, int width) {
        return Measure{figure_names[figure], heading, width, sense_of(figure),
                       is_efficiency(figure) ? Dimension::fraction : Dimension::number};
    };
    static const Measures measures{
        {of(forward_pcc, "forward PCC", 12), of(backward_pcc, "|backward PCC|", 16),
         of(forward_efficiency, "forward eff.", 14), of(backward_efficiency, "backward eff.", 15)},
        0.8};
    return measures;
}

const Measures& slab_measures() {
    static const Measures measures{{{"accuracy", "accuracy", 10, 1, Dimension::fraction},
                                    {"loss_db", "loss", 11, -1, Dimension::decibels},
                                    {"isolation_db", "isolation", 12, 1, Dimension::decibels}},
                                   0.9};
    return measures;
}

Values values_of(const Figures& figures) { return {figures.begin(), figures.end()}; }
Values values_of(const PortFigures& figures) { return {figures.accuracy, figures.loss_db, figures.isolation_db}; }

}  // namespace lightbench::twin

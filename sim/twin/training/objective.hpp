#pragma once

#include "common/yaml.hpp"
#include "sim/twin/study/figures.hpp"

namespace lightbench::twin {

/// Each step draws one wavelength from each band.
struct WavelengthBand {
    Length from;
    Length to;
    double weight = 1;
};

/// A wavelength, as drawn from a band.
struct Line {
    int band;
    double position;  ///< From 0 to 1.
};

struct Example {
    Field amplitude;
    int label = 0;
};

/// A loss and, where it applies, an imager's figures. Those of the other direction are zero.
struct Score {
    double loss = 0;
    Figures figures{};
};

/// What training minimises.
class Objective {
public:
    virtual ~Objective() = default;

    virtual std::vector<Direction> directions() const = 0;
    /// Refuses data that it cannot score.
    virtual void check(const DataSet&) const {}

    /// Scores one output, and stores in `gradient` the derivative to descend. That includes the weights that `adapt`
    /// sets, and the loss does not, so that the loss of one step compares with that of another. Thread-safe.
    virtual Score score(const Example& example, const Image& output, Line line, Direction direction,
                        Image& gradient) const = 0;

    /// Hears of a step's mean scores, one for each line. `progress` runs from 0 to 1.
    virtual void adapt(std::span<const Line>, std::span<const Score>, double /*progress*/) {}
    /// All that `adapt` changes.
    virtual std::span<double> state() { return {}; }

    virtual std::vector<std::string> test_names() const = 0;
    /// Those figures on unseen data, each at its worst among `wavelengths`.
    virtual std::vector<double> test(const Twin& twin, const Design& design, const DataSet& data,
                                     std::span<const Length> wavelengths) const = 0;
};

/// Added to each share of the light, to keep its logarithm finite.
constexpr double dark_share = 1e-9;

/// The cross-entropy on `sharpness` times the logarithms of `shares`, and its derivative with respect to each share.
std::pair<double, std::vector<double>> cross_entropy(std::span<const double> shares, int right, double sharpness);

std::unique_ptr<Objective> read_objective(const yaml::Node& node, const Design& design,
                                          const std::vector<WavelengthBand>& bands);
std::unique_ptr<Objective> read_classifier(const yaml::Node& node, const Design& design);
std::unique_ptr<Objective> read_port_loss(const yaml::Node& node, const Design& design,
                                          const std::vector<WavelengthBand>& bands);

}  // namespace lightbench::twin

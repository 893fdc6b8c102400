#include <algorithm>
#include <cmath>

#include "sim/twin/regions.hpp"
#include "sim/twin/training/objective.hpp"

namespace lightbench::twin {
namespace {

/// Cross-entropy on the logarithm of the regions' energies. The brightest region wins.
class ClassifierLoss final : public Objective {
public:
    ClassifierLoss(const yaml::Node& node, Design design) : design_(std::move(design)), regions_(masks_of(design_)) {
        node.allow_keys({"kind", "sharpness", "efficiency_weight"});
        sharpness_ = node.get("sharpness", 1.0);
        efficiency_weight_ = node.get("efficiency_weight", 0.0);
        if (sharpness_ <= 0 || sharpness_ > 20 || efficiency_weight_ < 0) {
            node.fail("a value of the loss is out of range",
                      "Give a sharpness above 0 and up to 20, and an efficiency_weight from 0");
        }
        if (regions_.empty()) node.fail("the design has no regions", "Give it 'regions', with one for each class");
    }

    std::vector<Direction> directions() const override { return {Direction::forward}; }

    void check(const DataSet& data) const override { check_labels(data, static_cast<int>(regions_.size())); }

    Score score(const Example& example, const Image& output, Line, Direction, Image& gradient) const override {
        const double per_unit = efficiency_per_unit(design_, example.amplitude);
        std::vector<double> energies = energies_in(regions_, output);
        for (double& energy : energies) energy = energy * per_unit + dark_share;
        auto [loss, derivatives] = cross_entropy(energies, example.label, sharpness_);
        derivatives[example.label] -= efficiency_weight_;
        gradient = Image(output.shape());
        for (int index = 0; index < std::ssize(regions_); ++index)
            regions_[index].add_to(gradient, per_unit * derivatives[index]);
        return {loss - efficiency_weight_ * energies[example.label]};
    }

    std::vector<std::string> test_names() const override { return {"accuracy", "efficiency"}; }

    std::vector<double> test(const Twin& twin, const Design& design, const DataSet& data,
                             std::span<const Length> wavelengths) const override {
        std::vector<double> worst(2, HUGE_VAL);
        const auto count = static_cast<double>(data.labels.size());
        for (const Length wavelength : wavelengths) {
            const auto outputs = twin.simulate_amplitudes(design, data.amplitudes, {wavelength});
            int right = 0;
            double efficiency = 0;
            for (std::size_t index = 0; index < outputs.size(); ++index) {
                const auto energies = energies_in(regions_, outputs[index]);
                right += std::ranges::max_element(energies) - energies.begin() == data.labels[index] ? 1 : 0;
                efficiency += energies[data.labels[index]] * efficiency_per_unit(design, data.amplitudes[index]);
            }
            worst = {std::min(worst[0], right / count), std::min(worst[1], efficiency / count)};
        }
        return worst;
    }

private:
    Design design_;
    std::vector<RegionMask> regions_;
    double sharpness_;
    double efficiency_weight_;
};

}  // namespace

std::pair<double, std::vector<double>> cross_entropy(std::span<const double> shares, int right, double sharpness) {
    double total = 0;
    for (const double share : shares) total += std::pow(share, sharpness);
    std::vector<double> derivatives;
    for (const double share : shares) derivatives.push_back(sharpness * std::pow(share, sharpness - 1) / total);
    derivatives[right] -= sharpness / shares[right];
    return {std::log(total) - sharpness * std::log(shares[right]), std::move(derivatives)};
}

std::unique_ptr<Objective> read_classifier(const yaml::Node& node, const Design& design) {
    return std::make_unique<ClassifierLoss>(node, design);
}

}  // namespace lightbench::twin

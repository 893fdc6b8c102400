#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "sim/twin/study/measures.hpp"
#include "sim/twin/training/objective.hpp"

namespace lightbench::twin {
namespace {

/// Cross-entropy on the logarithm of the powers in a slab's ports, less a reward for the logarithm of the right one's.
class PortLoss final : public Objective {
public:
    PortLoss(const yaml::Node& node, Design design, std::vector<WavelengthBand> bands)
        : design_(std::move(design)), bands_(std::move(bands)), ports_(design_.output.pixels.columns) {
        node.allow_keys({"kind", "by_wavelength", "sharpness", "power_weight"});
        if (!design_.slab || ports_ < 2) node["kind"].fail("the design has under two ports", "Use it with a slab");
        sharpness_ = node.get("sharpness", 1.0);
        power_weight_ = node.get("power_weight", 0.0);
        if (sharpness_ <= 0 || sharpness_ > 20 || power_weight_ < 0) {
            node.fail("a value of the loss is out of range",
                      "Give a sharpness above 0 and up to 20, and a power_weight from 0");
        }
        if (!node.get("by_wavelength", false)) return;
        groups_ = static_cast<int>(bands_.size());
        if (ports_ % groups_ != 0) {
            node["by_wavelength"].fail(fmt::format("{} wavelengths cannot share {} ports evenly", groups_, ports_),
                                       "Give each wavelength a port for each class");
        }
        for (const WavelengthBand& band : bands_) {
            if (std::ranges::count_if(bands_, [&](const auto& other) { return holds(other, band.from); }) > 1)
                node["by_wavelength"].fail("two bands overlap", "Light of one wavelength has one group of ports");
        }
    }

    std::vector<Direction> directions() const override { return {Direction::forward}; }

    void check(const DataSet& data) const override { check_labels(data, ports_ / groups_); }

    Score score(const Example& example, const Image& output, Line line, Direction, Image& gradient) const override {
        const double per_unit = efficiency_per_unit(design_, example.amplitude);
        const int right = port_for(example.label, line.band);
        std::vector<double> shares(ports_);
        for (int port = 0; port < ports_; ++port) shares[port] = output(0, port) * per_unit + dark_share;
        auto [loss, derivatives] = cross_entropy(shares, right, sharpness_);
        derivatives[right] -= power_weight_ / shares[right];
        gradient = Image(output.shape());
        for (int port = 0; port < ports_; ++port) gradient(0, port) = static_cast<float>(per_unit * derivatives[port]);
        return {loss - power_weight_ * std::log(shares[right])};
    }

    std::vector<std::string> test_names() const override { return slab_measures().names(); }

    std::vector<double> test(const Twin& twin, const Design& design, const DataSet& data,
                             std::span<const Length> wavelengths) const override {
        std::vector<Values> figures;
        for (const Length wavelength : wavelengths) {
            const auto band = std::ranges::find_if(bands_, [&](const auto& each) { return holds(each, wavelength); });
            figures.push_back(
                values_of(port_figures(twin, design, data, {wavelength}, port_for(0, band - bands_.begin()))));
        }
        return slab_measures().worst_of(figures);
    }

private:
    static bool holds(const WavelengthBand& band, Length wavelength) {
        return wavelength >= band.from && wavelength <= band.to;
    }
    int port_for(int label, std::ptrdiff_t band) const {
        return label + (groups_ > 1 ? static_cast<int>(band) * (ports_ / groups_) : 0);
    }

    Design design_;
    std::vector<WavelengthBand> bands_;
    int ports_;
    int groups_ = 1;  ///< Of ports. Each has one for every class.
    double sharpness_;
    double power_weight_;
};

}  // namespace

std::unique_ptr<Objective> read_port_loss(const yaml::Node& node, const Design& design,
                                          const std::vector<WavelengthBand>& bands) {
    return std::make_unique<PortLoss>(node, design, bands);
}

}  // namespace lightbench::twin

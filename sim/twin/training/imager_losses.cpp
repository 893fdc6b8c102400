#include <algorithm>
#include <numeric>

#include "common/metrics.hpp"
#include "sim/twin/study/measures.hpp"
#include "sim/twin/training/objective.hpp"

namespace lightbench::twin {
namespace {

/// An output beside its ideal. Each `add_` method adds a multiple of a measure's derivative to the gradient.
class Comparison {
public:
    Comparison(const Design& design, const Example& example, const Image& output, Image& gradient)
        : ideal_(ideal_image(design, example.amplitude)),
          output_(output),
          gradient_(gradient = Image(output.shape())),
          per_unit_(efficiency_per_unit(design, example.amplitude)),
          correlation_(lightbench::pcc(output.values(), ideal_.values())) {}

    double pcc() const { return correlation_.value_or(0); }
    double efficiency() const { return sum_of(output_.values()) * per_unit_; }
    double nmse() const { return lightbench::nmse(output_.values(), ideal_.values()).value_or(1); }

    Figures figures(Direction direction) const {
        Figures figures{};
        figures[pcc_figure(direction)] = direction == Direction::forward ? pcc() : std::abs(pcc());
        figures[efficiency_figure(direction)] = efficiency();
        return figures;
    }

    void add_efficiency(double weight) {
        for (float& value : gradient_.values()) value += static_cast<float>(weight * per_unit_);
    }

    void add_pcc(double weight) {
        const auto size = static_cast<double>(output_.size());
        if (correlation_) add_cosine(weight, pcc(), sum_of(output_.values()) / size, sum_of(ideal_.values()) / size);
    }

    /// The NMSE at the best scale is one less the squared cosine between the images.
    void add_nmse(double weight) {
        const double cosine = std::sqrt(std::max(0.0, 1 - nmse()));
        if (cosine > 0) add_cosine(-2 * cosine * weight, cosine, 0, 0);
    }

private:
    static double length_of(const Image& image, double mean) {
        double sum = 0;
        for (const float value : image.values()) sum += (value - mean) * (value - mean);
        return std::sqrt(sum);
    }

    void add_cosine(double weight, double cosine, double output_mean, double ideal_mean) {
        const double output_length = length_of(output_, output_mean);
        const double ideal_length = length_of(ideal_, ideal_mean);
        for (std::size_t i = 0; i < output_.size(); ++i) {
            gradient_.data()[i] += static_cast<float>(weight / output_length *
                                                      ((ideal_.data()[i] - ideal_mean) / ideal_length -
                                                       cosine * (output_.data()[i] - output_mean) / output_length));
        }
    }

    Image ideal_;
    const Image& output_;
    Image& gradient_;
    double per_unit_;
    std::optional<double> correlation_;
};

class ImagerObjective : public Objective {
public:
    std::vector<Direction> directions() const override { return {Direction::forward, Direction::backward}; }
    std::vector<std::string> test_names() const override { return imager_measures().names(); }

    std::vector<double> test(const Twin& twin, const Design& design, const DataSet& data,
                             std::span<const Length> wavelengths) const override {
        std::vector<Values> figures;
        for (const Length wavelength : wavelengths)
            figures.push_back(values_of(imager_figures(twin, design, data, wavelength)));
        return imager_measures().worst_of(figures);
    }
};

Figures read_weights(const yaml::Node& loss, const std::vector<std::string>& names, Figures weights) {
    const auto node = loss.find("weights");
    if (!node) return weights;
    node->allow_keys(names);
    for (const Figure figure : all_figures) {
        weights[figure] = node->get(names[figure], weights[figure]);
        if (weights[figure] < 0)
            (*node)[names[figure]].fail("the weight is negative", "The loss sets each term's sign: give only its size");
    }
    return weights;
}

/// A weighted sum of the four figures. Given goals, it shifts weight to the figures and wavelengths that lag most.
class FigureLoss final : public ImagerObjective {
public:
    FigureLoss(const yaml::Node& node, Design design, std::size_t bands)
        : design_(std::move(design)), emphasis_(bands * parts_per_band * all_figures.size(), 1.0) {
        node.allow_keys({"kind", "weights", "backward_pcc_floor", "goals"});
        weights_ = read_weights(node, test_names(), {1, 0.25, 0.3, 0.8});
        floor_ = node.get("backward_pcc_floor", 0.1);
        if (const auto goals = node.find("goals")) {
            goals->allow_keys(test_names());
            goals_.emplace();
            for (const Figure figure : all_figures) {
                const auto goal = (*goals)[figure_names[figure]];
                (*goals_)[figure] = goal.si(is_efficiency(figure) ? Dimension::fraction : Dimension::number);
                if ((*goals_)[figure] <= 0 || (*goals_)[figure] >= 1)
                    goal.fail("the goal cannot be met", "Give one above 0 and below 1, or 100 %");
            }
        }
    }

    Score score(const Example& example, const Image& output, Line line, Direction direction,
                Image& gradient) const override {
        Comparison comparison(design_, example, output, gradient);
        const Figure pcc = pcc_figure(direction);
        const Figure efficiency = efficiency_figure(direction);
        const auto slope = [&](Figure figure) {
            return -sense_of(figure) * weights_[figure] * emphasis_[slot(line, figure)];
        };
        Score score{.figures = comparison.figures(direction)};
        score.loss = -sense_of(efficiency) * weights_[efficiency] * score.figures[efficiency];
        comparison.add_efficiency(slope(efficiency));
        if (direction == Direction::forward) {
            score.loss += weights_[pcc] * (1 - score.figures[pcc]);
            comparison.add_pcc(slope(pcc));
        } else {
            score.loss += weights_[pcc] * std::max(score.figures[pcc], floor_);
            if (score.figures[pcc] > floor_) comparison.add_pcc(std::copysign(slope(pcc), comparison.pcc()));
        }
        return score;
    }

    void adapt(std::span<const Line> lines, std::span<const Score> scores, double progress) override {
        constexpr double rate = 0.006;
        constexpr double least_emphasis = 0.1;
        if (!goals_ || progress < 0.15) return;  // At first everything lags.
        for (std::size_t index = 0; index < lines.size(); ++index) {
            for (const Figure figure : all_figures) {
                // In units that are about equally hard to gain.
                const double goal = (*goals_)[figure];
                const double unit = figure == forward_pcc    ? 0.15 * (1 - goal)
                                    : figure == backward_pcc ? 0.04
                                                             : 0.1 * goal;
                const double lag = sense_of(figure) * (goal - scores[index].figures[figure]) / unit;
                emphasis_[slot(lines[index], figure)] *= std::exp(rate * std::clamp(lag, -3.0, 3.0));
            }
        }
        const double mean = std::reduce(emphasis_.begin(), emphasis_.end()) / static_cast<double>(emphasis_.size());
        for (double& emphasis : emphasis_) emphasis = std::max(emphasis / mean, least_emphasis);
    }

    std::span<double> state() override { return emphasis_; }

private:
    static constexpr int parts_per_band = 4;

    static std::size_t slot(Line line, Figure figure) {
        const int part = std::min(parts_per_band - 1, static_cast<int>(line.position * parts_per_band));
        return (line.band * parts_per_band + part) * all_figures.size() + figure;
    }

    Design design_;
    Figures weights_{};
    double floor_;
    std::optional<Figures> goals_;
    std::vector<double> emphasis_;
};

/// Equations 5 to 11 of the paper on the broadband unidirectional imager.
class PaperLoss final : public ImagerObjective {
public:
    PaperLoss(const yaml::Node& node, Design design, std::size_t bands)
        : design_(std::move(design)), balance_(bands, 1.0) {
        node.allow_keys({"kind", "weights"});
        weights_ = read_weights(node, {"nmse", "backward_pcc", "forward_efficiency", "backward_efficiency"},
                                {1, 3e-5, 3e-4, 1e-3});
    }

    Score score(const Example& example, const Image& output, Line line, Direction direction,
                Image& gradient) const override {
        Comparison comparison(design_, example, output, gradient);
        const double balance = balance_[line.band];
        if (direction == Direction::backward) {
            comparison.add_pcc(balance * weights_[backward_pcc]);
            comparison.add_efficiency(balance * weights_[backward_efficiency]);
            return {weights_[backward_pcc] * comparison.pcc() + weights_[backward_efficiency] * comparison.efficiency(),
                    comparison.figures(direction)};
        }
        // The paper's NMSE is the usual one over the pixel count, and its weights assume that.
        const double nmse_weight = weights_[0] / static_cast<double>(output.size());
        const double dimness = weights_[forward_efficiency] * std::exp(-comparison.efficiency());
        comparison.add_nmse(balance * nmse_weight);
        comparison.add_efficiency(-balance * dimness);
        return {nmse_weight * comparison.nmse() + dimness, comparison.figures(direction)};
    }

    void adapt(std::span<const Line> lines, std::span<const Score> scores, double) override {
        double mean = 0;
        for (const Score& score : scores) mean += score.loss / static_cast<double>(scores.size());
        for (std::size_t index = 0; index < lines.size(); ++index) {
            double& balance = balance_[lines[index].band];
            balance = std::max(balance + 0.01 * (scores[index].loss - mean), 0.0);
        }
    }

    std::span<double> state() override { return balance_; }

private:
    Design design_;
    Figures weights_{};
    std::vector<double> balance_;
};

}  // namespace

std::unique_ptr<Objective> read_objective(const yaml::Node& node, const Design& design,
                                          const std::vector<WavelengthBand>& bands) {
    const std::size_t kind = node["kind"].choice({"imager", "imager-paper", "classifier", "ports"});
    if (kind == 3) return read_port_loss(node, design, bands);
    if (design.slab) node["kind"].fail("this loss is for free space", "Write 'kind: ports' for a slab");
    if (kind == 0) return std::make_unique<FigureLoss>(node, design, bands.size());
    if (kind == 1) return std::make_unique<PaperLoss>(node, design, bands.size());
    return read_classifier(node, design);
}

}  // namespace lightbench::twin

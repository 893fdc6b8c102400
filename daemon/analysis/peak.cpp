// `focus: {peak: meter.power, against: z.position}`: the strongest peak or dip of a sweep or a spectrum.
#include <Eigen/Cholesky>
#include <Eigen/Core>
#include <algorithm>
#include <cmath>
#include <numbers>

#include "daemon/analysis/sweep_fit.hpp"

namespace lightbench::daemon {
namespace {

using calibration::Estimate;
using Sample = FitModel::Sample;
using Samples = std::span<const Sample>;

/// A pseudo-Voigt line on a straight baseline. `mix` is 0 for a Gaussian and 1 for a Lorentzian, and may lie beyond.
enum Term { position, fwhm, height, baseline, mix, slope, terms };
using Line = Eigen::Matrix<double, terms, 1>;
using Matrix = Eigen::Matrix<double, terms, terms>;

/// Other lines, and the wings' true shape, are kept out by fitting only this many widths to each side.
constexpr double reach = 3;
constexpr std::size_t least_for_mix = 9;
constexpr std::size_t least_for_slope = 14;

double value_at(const Line& line, double x, Line& gradient) {
    const double offset = x - line[position];
    const double u = 2 * offset / line[fwhm];
    const double gauss = std::exp2(-u * u);
    const double lorentz = 1 / (1 + u * u);
    const double shape = gauss + line[mix] * (lorentz - gauss);
    const double fall =
        2 * u * line[height] * ((1 - line[mix]) * std::numbers::ln2 * gauss + line[mix] * lorentz * lorentz);
    gradient << 2 * fall / line[fwhm] - line[slope], fall * u / line[fwhm], shape, 1, line[height] * (lorentz - gauss),
        offset;
    return line[baseline] + line[slope] * offset + line[height] * shape;
}

/// Least squares by Levenberg and Marquardt's method, over the terms for which `free` is 1.
class LineFit {
public:
    LineFit(Samples samples, const Line& start, const Line& free)
        : samples_(samples), free_(free), at_(state_of(start)) {
        double damping = 1e-3;
        for (int round = 0; round < 200 && !has_converged; ++round) {
            Matrix damped = at_.normal;
            damped.diagonal() *= 1 + damping;
            const Line step = damped.ldlt().solve(at_.gradient);
            const State next = state_of(at_.line + step);
            // What the step expects to gain is a small part of one sample's share, or mere rounding.
            has_converged = damping < 1 && step.dot(at_.gradient) <= 1e-6 * at_.squares / spare() + rounding();
            const bool is_better = next.squares < at_.squares && next.line[fwhm] > 0;
            if (is_better) at_ = next;
            damping *= is_better ? 0.2 : 8;
        }
    }

    const Line& line() const { return at_.line; }

    /// Noise is often greatest at the peak. So each error is the larger of the usual one, and one that takes each
    /// sample's residual for its own noise. Both are widened for how few samples they rest on.
    Line errors() const {
        const Matrix inverse = at_.normal.ldlt().solve(Matrix::Identity());
        Line own_noise = Line::Zero();
        Line concentration = Line::Zero();
        Line gradient;
        for (const auto& [x, y] : samples_) {
            const double residual = y - value_at(at_.line, x, gradient);
            const Line influence = inverse * gradient.cwiseProduct(free_);
            const double leverage = std::min(influence.dot(gradient), 0.9);
            own_noise += (influence * residual).cwiseAbs2() / (1 - leverage);
            concentration += influence.cwiseAbs2().cwiseAbs2();
        }
        const double noise = std::sqrt(at_.squares / spare()) * calibration::widening_for(spare());
        Line errors = Line::Constant(INFINITY);
        for (int term = 0; term < terms; ++term) {
            const double variance = inverse(term, term);
            const double samples = variance * variance / concentration[term];
            if (!std::isfinite(samples) || variance <= 0) continue;
            errors[term] =
                std::max(noise * std::sqrt(variance),
                         std::sqrt(own_noise[term]) * calibration::widening_for(std::clamp(samples, 1.0, spare())));
        }
        return errors;
    }

    bool has_converged = false;

private:
    struct State {
        Line line;
        Matrix normal = Matrix::Zero();
        Line gradient = Line::Zero();
        double squares = 0;
    };

    double spare() const { return static_cast<double>(samples_.size()) - free_.sum(); }
    double rounding() const { return 1e-24 * std::pow(std::abs(at_.line[height]) + std::abs(at_.line[baseline]), 2); }

    State state_of(const Line& line) const {
        State state{line};
        Line gradient;
        for (const auto& [x, y] : samples_) {
            const double residual = y - value_at(line, x, gradient);
            gradient = gradient.cwiseProduct(free_);
            state.normal.noalias() += gradient * gradient.transpose();
            state.gradient += residual * gradient;
            state.squares += residual * residual;
        }
        state.normal.diagonal() += Line::Ones() - free_;
        return state;
    }

    Samples samples_;
    Line free_;
    State at_;
};

/// The highest peak (`sign` 1) or the deepest dip (-1), as far as it stands out from both sides and from the median.
Line first_guess(Samples samples, double sign, double median) {
    const auto level = [&](const Sample& sample) { return sign * sample.y; };
    const auto top = std::ranges::max_element(samples, {}, level);
    const double foot = std::max({level(*std::ranges::min_element(samples.begin(), top + 1, {}, level)),
                                  level(*std::ranges::min_element(top, samples.end(), {}, level)), sign * median});
    const double half = (level(*top) + foot) / 2;
    // Noise may take one sample below half, so the edge is where three are.
    const auto edge = [&](const auto& from, const auto& to) {
        const auto run =
            std::search_n(from, to, 3, half, [&](const Sample& each, double) { return level(each) < half; });
        return run == to ? std::prev(to)->x : run->x;
    };
    const double low = edge(std::make_reverse_iterator(top + 1), samples.rend());
    const double high = edge(top, samples.end());
    Line line;
    line << (low + high) / 2, 0.8 * (high - low), top->y - sign * foot, sign * foot, 0, 0;
    return line;
}

Samples within(Samples samples, const Line& line, double widths) {
    return {std::ranges::lower_bound(samples, line[position] - widths * line[fwhm], {}, &Sample::x),
            std::ranges::upper_bound(samples, line[position] + widths * line[fwhm], {}, &Sample::x)};
}

LineFit fit_near(Samples all, Line line, std::optional<double> fixed_mix) {
    const Samples near = within(all, line, reach);
    const Samples samples = near.size() >= least_for_slope ? near : all;
    Line free;
    free << 1, 1, 1, 1, 0, 0;
    line[mix] = fixed_mix.value_or(0);
    line[slope] = 0;
    LineFit fit(samples, line, free);
    if (!fixed_mix && samples.size() >= least_for_mix) {
        free[mix] = 1;
        const LineFit mixed(samples, fit.line(), free);
        // Without its wings in view, a line's shape cannot be told from its baseline.
        if (mixed.has_converged && std::abs(mixed.line()[mix] - 0.5) < 2)
            fit = mixed;
        else
            free[mix] = 0;
    }
    if (samples.size() < least_for_slope) return fit;
    free[slope] = 1;
    const LineFit sloped(samples, fit.line(), free);
    return sloped.has_converged && std::abs(sloped.line()[slope]) > 3 * sloped.errors()[slope] ? sloped : fit;
}

FitModel::Outcome fit_peak(Samples samples, std::optional<double> fixed_mix) {
    std::vector<double> levels(samples.size());
    std::ranges::transform(samples, levels.begin(), &Sample::y);
    const auto middle = levels.begin() + std::ssize(levels) / 2;
    std::ranges::nth_element(levels, middle);
    const Line peak = first_guess(samples, 1, *middle);
    const Line dip = first_guess(samples, -1, *middle);
    const Line guess = peak[height] >= -dip[height] ? peak : dip;
    if (guess[height] == 0 || !(guess[fwhm] > 0))
        return {.gap = "there is no peak or dip between the ends of its range"};

    // The second fit has its window from the first.
    const LineFit fit = fit_near(samples, fit_near(samples, guess, fixed_mix).line(), fixed_mix);
    const Line& line = fit.line();
    const Line errors = fit.errors();
    if (within(samples, line, 0.5).size() < 2 || within(samples, line, 1).size() < 4)
        return {.gap = "its strongest peak or dip has too few values across it"};
    if (line[position] - line[fwhm] / 2 < samples.front().x || line[position] + line[fwhm] / 2 > samples.back().x)
        return {.gap = "its range does not reach half the peak's height on both sides"};
    if (!fit.has_converged || !(std::abs(line[height]) > 5 * errors[height]) || !(line[fwhm] > 3 * errors[fwhm]))
        return {.gap = "no peak or dip stands out from the scatter"};
    FitModel::Outcome outcome;
    for (const Term term : {position, fwhm, height, baseline})
        outcome.figures.emplace_back(Estimate{line[term], errors[term]});
    return outcome;
}

}  // namespace

std::shared_ptr<Analysis> make_peak(const std::string& name, const yaml::Node& spec, const RunLayout& layout) {
    const FitSubject subject(spec.allow_keys({"peak", "against", "shape", "between"}), "peak", layout);
    const Dimension x = subject.x_dimension();
    std::optional<double> fixed_mix;
    if (const auto shape = spec.find("shape"))
        fixed_mix = static_cast<double>(shape->choice({"gaussian", "lorentzian"}));
    FitModel model{.figures = {{"position", x},
                               {"fwhm", x},
                               {"height", subject.y_dimension()},
                               {"baseline", subject.y_dimension()}},
                   .least_samples = 6,
                   .fit = [fixed_mix](Samples samples) { return fit_peak(samples, fixed_mix); }};
    if (const auto between = spec.find("between")) {
        model.lowest_x = between->items(2)[0].si(x);
        model.highest_x = between->items(2)[1].si(x);
        if (model.lowest_x >= model.highest_x) between->fail("the range runs backwards", "Give the low end first");
    }
    return make_fit(name, subject, std::move(model));
}

}  // namespace lightbench::daemon

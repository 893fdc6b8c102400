#include "sim/twin/fit/stack/matching.hpp"

#include <Eigen/Cholesky>
#include <algorithm>
#include <numbers>

#include "sim/twin/fit/student.hpp"

namespace lightbench::twin {
namespace {

using Eigen::ArrayXf;
using Eigen::MatrixXd;
using Eigen::MatrixXf;
using Eigen::VectorXd;

/// Stands for read noise, which rules the dark parts. It is a share of the mean level.
constexpr float pedestal = 0.3F;

/// The brightness, and a background with a level, two slopes and a bowl. Were it even, a free field would make up the
/// rest of it out of speckle.
constexpr int level_columns = 5;

Eigen::Map<const ArrayXf> values_of(const Image& image) { return {image.data(), std::ssize(image.values())}; }

Image image_of(const ArrayXf& values, Shape shape) {
    Image image(shape);
    std::copy_n(values.data(), image.size(), image.data());
    return image;
}

/// It goes on straight below zero.
ArrayXf root_of(const ArrayXf& levels) {
    return (levels.max(0) + pedestal).sqrt() + levels.min(0) * (0.5F / std::sqrt(pedestal));
}

ArrayXf slope_of_root(const ArrayXf& levels) { return 0.5F * (levels.max(0) + pedestal).rsqrt(); }

float quantile(std::vector<float> values, double share) {
    if (values.empty()) return 0;
    const auto place = values.begin() + static_cast<std::ptrdiff_t>(share * static_cast<double>(values.size() - 1));
    std::ranges::nth_element(values, place);
    return *place;
}

/// The normal equations of a linear least-squares problem.
struct Normal {
    MatrixXd matrix;
    VectorXd right;

    Normal(const MatrixXf& columns, const ArrayXf& weights, const ArrayXf& residual)
        : matrix(columns.cols(), columns.cols()), right(columns.cols()) {
        for (int row = 0; row < columns.cols(); ++row) {
            const ArrayXf weighted = columns.col(row).array() * weights;
            right[row] = (weighted * residual).sum();
            for (int column = 0; column <= row; ++column)
                matrix(row, column) = matrix(column, row) = (weighted * weights * columns.col(column).array()).sum();
        }
    }
};

/// The columns differ in size by many orders, and some may be zero.
VectorXd solved(const MatrixXd& matrix, const VectorXd& right) {
    const VectorXd scale = (matrix.diagonal().array() + 1e-60).rsqrt();
    MatrixXd scaled = scale.asDiagonal() * matrix * scale.asDiagonal();
    scaled.diagonal().array() += 1e-6;
    return scale.cwiseProduct(scaled.ldlt().solve(scale.cwiseProduct(right)));
}

/// What a small blur and a small magnification would do to the light. Both look somewhat like a change of distance.
std::vector<Image> usual_lacks(const Image& light) {
    Image blur(light.shape());
    Image magnification(light.shape());
    for (int y = 1; y + 1 < light.rows(); ++y) {
        for (int x = 1; x + 1 < light.columns(); ++x) {
            blur(y, x) = light(y - 1, x) + light(y + 1, x) + light(y, x - 1) + light(y, x + 1) - 4 * light(y, x);
            magnification(y, x) = static_cast<float>(2 * x - light.columns()) * (light(y, x + 1) - light(y, x - 1)) +
                                  static_cast<float>(2 * y - light.rows()) * (light(y + 1, x) - light(y - 1, x));
        }
    }
    return {blur, magnification};
}

}  // namespace

Image Match::gradient(Shape shape) const {
    return image_of(static_cast<float>(-2 * brightness) * residual * gain, shape);
}

Target::Target(const Capture& capture) : shape_(capture.image.shape()), levels_(values_of(capture.image)) {
    response_ = ArrayXf::Ones(levels_.size());
    if (!capture.response.empty())
        response_ = values_of(capture.response).max(0) / values_of(capture.response).maxCoeff();
    std::vector<float> seen;
    for (int pixel = 0; pixel < levels_.size(); ++pixel) {
        if (response_[pixel] > 0) seen.push_back(levels_[pixel]);
    }
    const bool is_even = ((response_ == 0) || (response_ == 1)).all();
    const float floor = is_even ? quantile(seen, 0.001) : 0;
    levels_ = (response_ > 0).select(levels_ - floor, 0);
    const float mean = std::max(levels_.sum() / response_.sum(), 1e-30F);
    levels_ /= mean;
    roots_ = root_of(levels_);
    zero_level_ = -floor / mean;
    dark_level_ = is_even ? (quantile(seen, 0.25) - floor) / mean : 0;
    constexpr int least_plateau = 4;
    if ((levels_ == levels_.maxCoeff()).count() >= least_plateau) clipped_level_ = levels_.maxCoeff();
}

Image Target::levels() const {
    constexpr float faint = 0.05F;
    return image_of((levels_ * response_ + faint * faint) / (response_.square() + faint * faint), shape_);
}

MatrixXf Target::columns_of(const Image& light, std::span<const Image> jacobian) const {
    MatrixXf columns(levels_.size(), level_columns + std::ssize(jacobian));
    columns.col(0) = response_ * (values_of(light) - values_of(light).mean());
    columns.col(1) = response_;
    const ArrayXf x = ArrayXf::LinSpaced(shape_.columns, -1, 1).replicate(shape_.rows, 1);
    const ArrayXf y = ArrayXf::LinSpaced(shape_.rows, -1, 1).transpose().replicate(shape_.columns, 1).reshaped();
    columns.col(2) = response_ * x;
    columns.col(3) = response_ * y;
    columns.col(4) = response_ * (x.square() + y.square() - 2.0F / 3);
    for (int part = 0; part < std::ssize(jacobian); ++part)
        columns.col(level_columns + part) = response_ * values_of(jacobian[part]);
    return columns;
}

void Target::compare(const ArrayXf& predicted, Match& match) const {
    // A clipped pixel says only that the light was at least so bright.
    const auto counts = !(levels_ >= clipped_level_ && predicted > levels_);
    match.predicted = counts.select(predicted, levels_);
    match.residual = counts.select(roots_ - root_of(predicted), 0);
    match.gain = counts.select(slope_of_root(predicted), 0);
    match.cost = match.residual.cast<double>().square().sum();
}

Match Target::match_with(const Image& light, double brightness, double background) const {
    Match match{brightness, background};
    compare(response_ * (static_cast<float>(brightness) * values_of(light) + static_cast<float>(background)), match);
    match.gain *= response_;
    return match;
}

Match Target::match(const Image& light, std::span<const Image> jacobian, double damping) const {
    const MatrixXf columns = columns_of(light, jacobian);
    const ArrayXf weights = slope_of_root(levels_);
    const Normal first(columns, weights, weights * levels_);
    VectorXd penalty = damping * first.matrix.diagonal();
    penalty.head(level_columns).setZero();
    const MatrixXd prior = penalty.asDiagonal();
    VectorXd shares = solved(first.matrix + prior, first.right);
    Match match;
    for (int steps = 0; steps < 2; ++steps) {
        compare((columns * shares.cast<float>()).array(), match);
        const Normal normal(columns, match.gain, match.residual);
        shares += solved(normal.matrix + prior, normal.right - prior * shares);
    }
    if (!(shares[0] > 0)) {
        match = match_with(light, 0, 1);
        match.step = VectorXd::Zero(std::ssize(jacobian));
        return match;
    }
    compare((columns * shares.cast<float>()).array(), match);
    match.gain *= response_;
    match.cost += shares.dot(prior * shares);
    match.brightness = shares[0];
    match.background = shares[1] - shares[0] * values_of(light).mean();
    match.step = shares.tail(std::ssize(jacobian)) / shares[0];
    return match;
}

Residual Target::residual(const Match& match) const {
    const auto counts = [&](const ArrayXf& levels) {
        return image_of(levels - static_cast<float>(zero_level_) * response_, shape_);
    };
    // What the twin lacks is taken to be as fine as what it has.
    const ArrayXf detail = match.predicted - match.predicted.mean() / response_.mean() * response_;
    return residual_of({.image = counts(levels_), .response = image_of(response_, shape_)}, counts(match.predicted),
                       neighbour_correlation(image_of(detail, shape_).values(), shape_));
}

double Target::margin(const Image& light, std::span<const Image> jacobian) const {
    constexpr int tiles = 4;
    const Match best = match(light);
    if (best.brightness <= 0) return HUGE_VAL;
    const MatrixXf columns = columns_of(light, jacobian);
    const auto last = columns.cols() - 1;
    const ArrayXf gain = best.gain / response_.max(1e-6F);
    const Normal whole(columns, gain, best.residual);
    if (!(whole.matrix(last, last) > 0)) return HUGE_VAL;

    // A jackknife: how far the answer moves when each tile of the frame is left out.
    Eigen::ArrayXd answers(tiles * tiles);
    for (int tile = 0; tile < answers.size(); ++tile) {
        ArrayXf others = gain;
        for (int y = shape_.rows * (tile / tiles) / tiles; y < shape_.rows * (tile / tiles + 1) / tiles; ++y) {
            const int first = shape_.columns * (tile % tiles) / tiles;
            others.segment(y * shape_.columns + first, shape_.columns * (tile % tiles + 1) / tiles - first) = 0;
        }
        const Normal rest(columns, others, best.residual);
        answers[tile] = solved(rest.matrix, rest.right)[last];
    }
    const double by_tiles = std::sqrt((answers - answers.mean()).square().mean() * (tiles * tiles - 1));

    const double variance = solved(whole.matrix, VectorXd::Unit(last + 1, last))[last];
    const double noise_squared =
        best.cost / static_cast<double>(levels_.size()) / std::pow(residual(best).over_noise, 2);
    const double flaws = best.cost - noise_squared * static_cast<double>(levels_.size());
    // What the model lacks may pull every tile the same way, most of all where few pixels show the distance.
    const Eigen::ArrayXd shown = (columns.col(last).array() * gain).cast<double>().square();
    constexpr double pixels_a_flaw = 4;
    const double independent_flaws = std::max(1.0, shown.sum() * shown.sum() / shown.square().sum() / pixels_a_flaw);
    std::vector<Image> with_lacking = usual_lacks(light);
    with_lacking.insert(with_lacking.end(), jacobian.begin(), jacobian.end());
    const auto answer = [&](std::span<const Image> all) { return match(light, all).step.tail(1)[0]; };
    const double by_lacks = std::abs(answer(with_lacking) - answer(jacobian));
    const double by_residual = std::sqrt(variance * (noise_squared + flaws / independent_flaws));
    return std::max(student_95(tiles * tiles - 1) * by_tiles, 1.96 * by_residual) / best.brightness + by_lacks;
}

double Target::detail_found(const Image& light) const {
    const Match best = match(light);
    if (best.brightness <= 0) return 0;
    const Image seen = image_of(roots_, shape_);
    const Image predicted = image_of(roots_ - best.residual, shape_);
    const Image response = image_of(response_, shape_);
    double shared = 0;
    double own = 1e-30;
    // Pixels two apart have one colour under a mosaic.
    for (const auto [down, right] : {std::pair(0, 2), {2, 0}}) {
        for (int y = down; y < shape_.rows; ++y) {
            for (int x = right; x < shape_.columns; ++x) {
                if (response(y, x) == 0 || response(y - down, x - right) == 0) continue;
                const double change = predicted(y, x) - predicted(y - down, x - right);
                shared += change * (seen(y, x) - seen(y - down, x - right));
                own += change * change;
            }
        }
    }
    return shared / own;
}

}  // namespace lightbench::twin

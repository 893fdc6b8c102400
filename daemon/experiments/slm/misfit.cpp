#include "daemon/experiments/slm/misfit.hpp"

#include <Eigen/Eigenvalues>
#include <numbers>
#include <numeric>
#include <opencv2/imgproc.hpp>

#include "calibration/reduction/pixels.hpp"
#include "daemon/experiments/slm/far_field.hpp"
#include "daemon/experiments/slm/views.hpp"
#include "sim/twin/parallel.hpp"

namespace lightbench::daemon::slm {
namespace {

using calibration::mat_of;
using Eigen::MatrixXf;
using Eigen::VectorXcf;
using Eigen::VectorXf;
using Complex = std::complex<float>;

constexpr int response_intervals = 8;
constexpr double least_crosstalk = 0.02;
constexpr double most_crosstalk = 3;
/// Added to the light before its root is taken, so that the noise of dark pixels counts no more than that of others.
/// The captures' mean is about 1.
constexpr float floor_of_light = 0.05F;

/// Cubic B-splines over these samples, a column each.
MatrixXf splines(int samples, int intervals) {
    return MatrixXf::NullaryExpr(samples, intervals + 3, [&](Eigen::Index sample, Eigen::Index spline) {
        const float place = static_cast<float>(sample * intervals) / static_cast<float>(samples - 1);
        const float t = std::abs(place + 1 - static_cast<float>(spline));
        return t < 1 ? 2.0F / 3 - t * t * (1 - t / 2) : std::pow(std::max(2 - t, 0.0F), 3.0F) / 6;
    });
}

/// The orthonormal columns that are nearest to these, and so nearly as local.
MatrixXf orthonormal(const MatrixXf& columns) {
    return columns * Eigen::SelfAdjointEigenSolver<MatrixXf>(columns.transpose() * columns).operatorInverseSqrt();
}

Image laplacian_of(const Image& image) {
    Image result(image.shape());
    cv::Laplacian(mat_of(image), mat_of(result), CV_32F, 1, 1, 0, cv::BORDER_CONSTANT);
    return result;
}

/// The sum of the squares of third differences, times `weight`. Its derivative is added to `gradient`. It carries the
/// beam smoothly on to where there is too little light to tell.
double roughness(const Grid<float>& values, double weight, Grid<float>& gradient) {
    constexpr std::array factors{1.0F, -3.0F, 3.0F, -1.0F};
    double sum = 0;
    for (const auto& [down, across] : {std::pair<Eigen::Index, Eigen::Index>(1, 0), {0, 1}}) {
        Grid<float> differences = Grid<float>::Zero(values.rows() - 3 * down, values.cols() - 3 * across);
        const auto shifted = [&](auto& of, int by) {
            return of.block(by * down, by * across, differences.rows(), differences.cols());
        };
        for (int by = 0; by < 4; ++by) differences += factors.at(by) * shifted(values, by);
        for (int by = 0; by < 4; ++by) shifted(gradient, by) += 2 * weight * factors.at(by) * differences;
        sum += weight * differences.square().sum();
    }
    return sum;
}

}  // namespace

Transmissions::Transmissions(const CoarseGrid& grid, const std::vector<Levels>& probes,
                             const twin::Modulator& modulator)
    : terms(probes.size()) {
    const auto levels = static_cast<int>(modulator.response.size());
    response_shapes = orthonormal(splines(levels, std::min(response_intervals, levels / 4))) * std::sqrt(levels);
    twin::parallel_jobs(static_cast<int>(probes.size()), [&](int index) {
        const Levels& probe = probes[index];
        Eigen::MatrixXcf& own = terms[index];
        own.resize(static_cast<Eigen::Index>(grid.shape().size()), 3 + response_shapes.cols());
        Field values = modulator.transmission(probe);
        own.col(0) = flat(grid.sampled(values));
        for (const int axis : {0, 1}) {
            constexpr float nudge = 0.02F;
            twin::Modulator nudged = modulator;
            nudged.crosstalk.at(axis) += nudge;
            own.col(1 + axis) = (flat(grid.sampled(nudged.transmission(probe))).matrix() - own.col(0)) / nudge;
        }
        // A pixel's phase reaches as far as the crosstalk spreads it.
        const Field reached = modulator.smoothed(values);
        for (Eigen::Index shape = 0; shape < response_shapes.cols(); ++shape) {
            const float* change = response_shapes.col(shape).data();
            std::ranges::transform(reached.values(), probe.values(), values.data(),
                                   [&](Complex value, std::uint8_t level) { return value * change[level]; });
            own.col(3 + shape) = Complex(0, 1) * flat(grid.sampled(values));
        }
    });
}

struct Misfit::State {
    Estimate estimate;
    Field beam;
    VectorXcf mixture;  ///< Of the transmissions' terms.
    FarField far_field;
};

/// One probe's part of the cost, and its derivatives.
struct Misfit::Share {
    Image prediction;
    double cost = 0;
    Field by_near;
    Eigen::ArrayXcf by_beam;
    VectorXf by_crystal;
    Eigen::Vector4f by_camera = Eigen::Vector4f::Zero();
    float by_gain = 0;
    Eigen::Vector2f by_sensor;
};

Misfit::Misfit(const Layout& layout, const std::vector<Sighting>& sightings, const Transmissions& transmissions,
               Estimate start, const Stage& stage)
    : grid_(layout),
      sightings_(sightings),
      transmissions_(transmissions),
      start_(std::move(start)),
      stage_(stage),
      used_(sightings.front().light.shape()) {
    for (const auto& [light, weight] : sightings) {
        power_ += (flat(light) * flat(weight)).cast<double>().sum();
        targets_.emplace_back((flat(light) * flat(weight) + floor_of_light).max(0).sqrt());
        flat(used_) += flat(weight);
    }
    cv::dilate(mat_of(used_), mat_of(used_), cv::Mat());

    const auto [rows, columns] = grid_.shape();
    const double spacing = std::max(rows, columns) / static_cast<double>(stage.intervals);
    const auto along = [&](int samples, double apart) {
        return orthonormal(splines(samples, std::max(1, static_cast<int>(std::lround(samples / apart)))));
    };
    down_ = along(rows, spacing);
    across_ = along(columns, spacing);
    // Unmodulated light is looked for within half of the reach. Near its edge, it would be free to take any value.
    const double fine_spacing = 1 / (layout.reach() * grid_.step());
    fine_down_ = along(rows, fine_spacing);
    fine_across_ = along(columns, fine_spacing);
    if (!stage.is_free()) {
        const auto smooth = [&](const MatrixXf& values) -> Grid<float> {
            return down_ * (down_.transpose() * values * across_) * across_.transpose();
        };
        view(start_.wavefront) = smooth(view(start_.wavefront));
        view(start_.amplitude) = smooth(view(start_.amplitude).max(1e-30F).log()).exp();
    }
    const auto samples = static_cast<Eigen::Index>(grid_.shape().size());
    // The finest ripple that the splines can make costs this share of what it would do to the captures in even light.
    constexpr double share = 0.01;
    stiffness_ = share * std::pow(spacing / std::numbers::pi, 6) / static_cast<double>(samples);

    const Eigen::Index knots = down_.cols() * across_.cols();
    const std::array<Eigen::Index, parts> sizes{
        knots,
        knots,
        2 + transmissions.response_shapes.cols(),
        4,
        std::ssize(sightings),
        2,
        stage.varies_unmodulated ? 2 * fine_down_.cols() * fine_across_.cols() : 0};
    std::partial_sum(sizes.begin(), sizes.end(), starts_.begin() + 1);
    choose_scales(layout);
}

/// Each is about one over the root of the cost's second derivative.
void Misfit::choose_scales(const Layout& layout) {
    scales_.resize(starts_.back());
    const MatrixXf light = view(start_.amplitude).square();
    const float power = light.sum();
    const MatrixXf lit = down_.cwiseAbs2().transpose() * light * across_.cwiseAbs2() / power;
    part(scales_, phase) = (lit.reshaped().array() + 0.03F / static_cast<float>(light.size())).rsqrt();
    if (stage_.is_free()) part(scales_, phase).setConstant(std::sqrt(power));
    part(scales_, brightness) = part(scales_, phase);
    part(scales_, crystal).setConstant(1);
    part(scales_, crystal).head(2).setConstant(2);
    if (!stage_.varies_crystal) part(scales_, crystal).setZero();
    const double per_pixel = std::sqrt(std::abs(start_.pose.determinant()));
    part(scales_, camera).setConstant(static_cast<float>(2 * per_pixel * layout.speckle() / layout.reach()));
    part(scales_, gains).setConstant(std::sqrt(2.0F * static_cast<float>(sightings_.size())));
    part(scales_, sensor).setConstant(0.5F);
    part(scales_, unmodulated).setConstant(std::sqrt(power));
}

Estimate Misfit::changed_by(const VectorXf& change) const {
    const VectorXf values = change.cwiseProduct(scales_);
    const auto surface = [&](Part which) -> Grid<float> {
        return down_ * part(values, which).reshaped(down_.cols(), across_.cols()) * across_.transpose();
    };
    Estimate estimate = start_;
    if (stage_.is_free()) {
        Field beam = start_.beam();
        view(beam).real() += surface(brightness);
        view(beam).imag() += surface(phase);
        flat(estimate.amplitude) = flat(beam).abs2().sqrt();
        flat(estimate.wavefront) = flat(beam).arg();
    } else {
        view(estimate.wavefront) += surface(phase);
        view(estimate.amplitude) *= surface(brightness).exp();
    }
    const VectorXf of_crystal = part(values, crystal);
    for (const int axis : {0, 1}) {
        double& crosstalk = estimate.modulator.crosstalk.at(axis);
        crosstalk = std::clamp(crosstalk + of_crystal[axis], std::max(least_crosstalk, crosstalk / 2),
                               std::min(most_crosstalk, crosstalk * 2));
    }
    const MatrixXf& shapes = transmissions_.response_shapes;
    VectorXf::Map(estimate.modulator.response.data(), shapes.rows()) += shapes * of_crystal.tail(shapes.cols());
    Eigen::Vector4d::Map(estimate.pose.matrix.data()) += part(values, camera).cast<double>();
    Eigen::ArrayXd::Map(estimate.gains.data(), std::ssize(estimate.gains)) *=
        part(values, gains).array().exp().cast<double>();
    estimate.background += part(values, sensor)[0];
    estimate.pixel_blur += part(values, sensor)[1];
    if (stage_.varies_unmodulated) {
        const auto both = part(values, unmodulated).reshaped(fine_down_.cols(), 2 * fine_across_.cols());
        const MatrixXf lines = fine_down_ * both;
        const Eigen::Index count = fine_across_.cols();
        view(estimate.unmodulated).real() += (lines.leftCols(count) * fine_across_.transpose()).array();
        view(estimate.unmodulated).imag() += (lines.rightCols(count) * fine_across_.transpose()).array();
    }
    return estimate;
}

Misfit::Share Misfit::share_of(std::size_t probe, const State& state) const {
    const Estimate& estimate = state.estimate;
    const Eigen::MatrixXcf& terms = transmissions_.terms[probe];
    const Eigen::ArrayXcf transmission = terms * state.mixture;
    Field near = estimate.unmodulated;
    flat(near) += flat(state.beam) * transmission;
    FarField::Pass pass = state.far_field.forward(near);

    const auto gain = static_cast<float>(estimate.gains[probe]);
    const auto pixel_blur = static_cast<float>(estimate.pixel_blur);
    const Shape shape = used_.shape();
    Image light(shape);
    flat(light) = gain * flat(pass.field).abs2();
    const Image spilt = laplacian_of(light);
    const auto weight = flat(sightings_[probe].weight);
    Share share{.prediction = Image(shape)};
    flat(share.prediction) = (flat(light) + pixel_blur * flat(spilt) + estimate.background) * weight;

    // Roots of the light are compared, whose shot noise is the same everywhere.
    const Eigen::ArrayXf raised = flat(share.prediction) + floor_of_light;
    const Eigen::ArrayXf roots = raised.max(floor_of_light / 4).sqrt();
    const Eigen::ArrayXf residuals = roots - targets_[probe];
    share.cost = residuals.cast<double>().square().sum() / power_;
    Image by_light(shape);
    flat(by_light) = (raised > floor_of_light / 4).select(weight * residuals / roots / power_, 0);
    share.by_sensor << flat(by_light).sum(), (flat(by_light) * flat(spilt)).sum();
    flat(by_light) += pixel_blur * flat(laplacian_of(by_light));
    share.by_gain = (flat(by_light) * flat(light)).sum();
    Field& by_field = pass.field;
    flat(by_field) *= 2 * gain * flat(by_light);
    for (Eigen::Index axis = 0; axis < 2; ++axis) {
        const auto slope = view(pass.slopes.at(axis));
        const Grid<float> by_frequency = view(by_field).real() * slope.real() + view(by_field).imag() * slope.imag();
        const auto moment = [](const VectorXf& sums_along, double centre) {
            const Eigen::Index count = sums_along.size();
            return sums_along.dot((Eigen::ArrayXf::LinSpaced(count, 0, count - 1) - centre).matrix());
        };
        share.by_camera.segment<2>(2 * axis) << moment(by_frequency.colwise().sum(), estimate.pose.centre[0]),
            moment(by_frequency.rowwise().sum(), estimate.pose.centre[1]);
    }
    share.by_near = state.far_field.backward(by_field);
    share.by_beam = flat(share.by_near) * transmission.conjugate();
    const VectorXcf by_transmission = flat(share.by_near) * flat(state.beam).conjugate();
    share.by_crystal = (terms.rightCols(terms.cols() - 1).adjoint() * by_transmission).real();
    return share;
}

Misfit::Point Misfit::at(VectorXf change, std::vector<Image>* predictions) const {
    const Estimate estimate = changed_by(change);
    VectorXcf mixture(transmissions_.terms.front().cols());
    mixture << 1, part(change, crystal).cwiseProduct(part(scales_, crystal)).cast<Complex>();
    const State state{estimate, estimate.beam(), mixture, FarField(grid_, estimate.pose, used_)};
    std::vector<Share> shares(sightings_.size());
    twin::parallel_jobs(static_cast<int>(shares.size()), [&](int probe) { shares[probe] = share_of(probe, state); });

    Point point{.change = std::move(change), .gradient = VectorXf::Zero(size())};
    Field by_beam(grid_.shape());
    Field by_unmodulated(grid_.shape());
    for (Eigen::Index probe = 0; Share& share : shares) {
        point.cost += share.cost;
        flat(by_beam) += share.by_beam;
        part(point.gradient, crystal) += share.by_crystal;
        part(point.gradient, camera) += share.by_camera;
        part(point.gradient, gains)[probe++] = share.by_gain;
        part(point.gradient, sensor) += share.by_sensor;
        flat(by_unmodulated) += flat(share.by_near);
        if (predictions != nullptr) predictions->push_back(std::move(share.prediction));
    }
    // The far field's scale goes with the root of the determinant.
    const auto& [xx, xy, yx, yy] = estimate.pose.matrix;
    part(point.gradient, camera) +=
        (Eigen::Vector4d(yy, -yx, -xy, xx) * part(point.gradient, gains).sum() / estimate.pose.determinant())
            .cast<float>();
    // A smooth beam is varied through its exponent.
    if (!stage_.is_free()) flat(by_beam) *= flat(state.beam).conjugate();
    const auto add_surface = [&](Part which, const Grid<float>& values, Grid<float> gradient) {
        if (!stage_.is_free()) point.cost += roughness(values, stiffness_, gradient);
        part(point.gradient, which) = (down_.transpose() * gradient.matrix() * across_).reshaped();
    };
    add_surface(phase, view(estimate.wavefront), view(by_beam).imag());
    add_surface(brightness, view(estimate.amplitude).max(1e-30F).log(), view(by_beam).real());
    if (stage_.varies_unmodulated) {
        MatrixXf lines(fine_down_.rows(), 2 * fine_across_.cols());
        lines << MatrixXf(view(by_unmodulated).real()) * fine_across_,
            MatrixXf(view(by_unmodulated).imag()) * fine_across_;
        part(point.gradient, unmodulated) = (fine_down_.transpose() * lines).reshaped();
    }
    point.gradient.array() *= scales_.array();
    return point;
}

}  // namespace lightbench::daemon::slm

#include "daemon/experiments/slm/fit.hpp"

#include <Eigen/Cholesky>
#include <Eigen/SVD>
#include <numbers>
#include <opencv2/imgproc.hpp>

#include "calibration/reduction/pixels.hpp"
#include "common/error.hpp"
#include "common/metrics.hpp"
#include "daemon/experiments/slm/far_field.hpp"
#include "daemon/experiments/slm/misfit.hpp"
#include "daemon/experiments/slm/probes.hpp"
#include "daemon/experiments/slm/unwrap.hpp"
#include "daemon/experiments/slm/views.hpp"
#include "sim/twin/fit/inverse_hessian.hpp"

namespace lightbench::daemon::slm {
namespace {

using calibration::mat_of;
using Eigen::VectorXf;

constexpr double turn = 2 * std::numbers::pi;

/// Of the smooth beam's splines, at each try. They follow a ripple of a third as many cycles across the modulator.
constexpr std::array smooth_intervals{32, 48, 64};
/// In radians rms. While a free beam differs by more than this from the smooth one, the fit tries again.
constexpr double settled = turn / 200;

Estimate first_estimate(const Layout& layout, std::size_t probes) {
    const Shape shape = CoarseGrid(layout).shape();
    Estimate estimate{{{.crosstalk = {0.5, 0.5}}, Image(shape, 1), Image(shape), Field(shape)},
                      std::vector(probes, 1.0)};
    for (int level = 0; level < layout.levels; ++level)
        estimate.modulator.response.push_back(static_cast<float>(turn * level / layout.two_pi));
    return estimate;
}

/// The light that every probe leaves on a pixel: stray light, and what is not modulated. A clipped pixel is infinite.
Image common_light(const std::vector<Image>& captures) {
    Image least(captures.front().shape(), INFINITY);
    for (const Image& capture : captures)
        flat(least) = (flat(capture) < flat(least)).select(flat(capture), flat(least));
    return least;
}

/// The middle of each cloud, as a row of its column and row. `width` is a part of a cloud's, in pixels. Probes with
/// stripes are left out, since a wide camera may see their further clouds on one side only.
Eigen::MatrixX2d middles_of(const std::vector<Image>& images, double width) {
    const Image common = common_light(images);
    Eigen::MatrixX2d middles(images.size(), 2);
    Eigen::Index found = 0;
    for (int probe = 0; const Image& image : images) {
        if (has_stripes(probe++)) continue;
        Image cloud(image.shape());
        // The root keeps a bright spot from outweighing the cloud.
        flat(cloud) = (flat(image) > 2 * flat(common)).select((flat(image) - flat(common)).max(0).sqrt(), 0);
        const int side = 2 * static_cast<int>(width) + 1;
        for (int pass = 0; pass < 2; ++pass)
            cv::blur(mat_of(cloud), mat_of(cloud), {side, side}, {-1, -1}, cv::BORDER_CONSTANT);
        flat(cloud) = (flat(cloud) - 0.4F * flat(cloud).maxCoeff()).max(0);
        const cv::Moments moments = cv::moments(mat_of(cloud));
        if (!(moments.m00 > 0))
            throw Error(Cause::calibration, "the camera sees no light that the patterns move", "Check the beam");
        middles.row(found++) << moments.m10 / moments.m00, moments.m01 / moments.m00;
    }
    return middles.topRows(found);
}

/// From where the clouds are, and where an even beam would put them. The camera may be turned or mirrored in any way.
Pose find_pose(const Layout& layout, const Transmissions& transmissions, const std::vector<Image>& captures) {
    const double per_pixel = layout.frequency_per_pixel() * layout.binning();
    const double radius = std::floor(layout.reach() / per_pixel);
    const int side = 2 * static_cast<int>(radius) + 1;
    const CoarseGrid grid(layout);
    const FarField upright(grid, {{radius, radius}, {per_pixel, 0, 0, per_pixel}}, Image({side, side}, 1));
    std::vector<Image> expected;
    for (const Eigen::MatrixXcf& terms : transmissions.terms) {
        Field near(grid.shape());
        flat(near) = terms.col(0);
        flat(expected.emplace_back(Shape{side, side})) = flat(upright.forward(near).field).abs2();
    }
    const Eigen::MatrixX2d wanted = middles_of(expected, radius / 8).array() - radius;
    const Eigen::MatrixX2d seen = middles_of(captures, radius / 8);
    const auto centred = [](const Eigen::MatrixX2d& points) -> Eigen::MatrixX2d {
        return points.rowwise() - points.colwise().mean();
    };
    const Eigen::JacobiSVD<Eigen::Matrix2d> svd(centred(wanted).transpose() * centred(seen),
                                                Eigen::ComputeFullU | Eigen::ComputeFullV);
    const Eigen::Matrix2d turned = svd.matrixU() * svd.matrixV().transpose();
    const double error = (centred(wanted) - centred(seen) * turned.transpose()).norm() / centred(wanted).norm();
    if (error > 0.6) {
        throw Error(Cause::calibration, "the light does not move on the camera as the patterns should make it",
                    "Check the polarization, that the unmodulated spot is near the middle of the camera, and the "
                    "bench file's 'pitch' and 'focal_length'");
    }
    const Eigen::RowVector2d centre = seen.colwise().mean() - wanted.colwise().mean() * turned;
    const Eigen::Matrix2d matrix = per_pixel * turned;
    return {{centre[0], centre[1]}, {matrix(0, 0), matrix(0, 1), matrix(1, 0), matrix(1, 1)}};
}

/// The captures within the reach, scaled so that their clouds have a mean of 1.
struct Window {
    Window(const Layout& layout, const Pose& pose, const std::vector<Image>& captures) {
        const double radius = layout.reach() / (layout.frequency_per_pixel() * layout.binning());
        const cv::Point2d centre(pose.centre[0], pose.centre[1]);
        const cv::Point2d corner(radius + 2, radius + 2);
        region = cv::Rect(centre - corner, centre + corner) &
                 cv::Rect(0, 0, captures.front().columns(), captures.front().rows());
        const Shape shape{region.height, region.width};
        const Image common = common_light(captures);
        double light = 0;
        double pixels = 0;
        for (const Image& capture : captures) {
            Sighting& sighting = all.emplace_back(Image(shape), Image(shape));
            // A pixel's prediction needs its neighbours, so those at the edge do not count.
            for (int y = 1; y + 1 < shape.rows; ++y) {
                for (int x = 1; x + 1 < shape.columns; ++x) {
                    const cv::Point at = region.tl() + cv::Point(x, y);
                    const float value = capture(at.y, at.x);
                    if (std::isnan(value) || cv::norm(cv::Point2d(at) - centre) > radius) continue;
                    sighting.light(y, x) = value;
                    sighting.weight(y, x) = 1;
                    light += value - common(at.y, at.x);
                    ++pixels;
                }
            }
        }
        const auto mean = static_cast<float>(light / pixels);
        for (Sighting& sighting : all) flat(sighting.light) /= mean;
        clouds = all;
        const auto in_region = view(common).block(region.y, region.x, region.height, region.width);
        for (Sighting& sighting : clouds) view(sighting.weight) *= (in_region < 2 * mean).cast<float>();
    }

    cv::Rect region;
    std::vector<Sighting> all;
    std::vector<Sighting> clouds;  ///< Without the pixels on which the unmodulated light falls.
};

VectorXf descend(const Misfit& misfit, int steps, const std::function<void()>& between_steps) {
    twin::InverseHessian<VectorXf> hessian(20);
    Misfit::Point point = misfit.at(VectorXf::Zero(misfit.size()));
    for (int taken = 0; taken < steps; ++taken) {
        between_steps();
        VectorXf step =
            hessian.empty() ? VectorXf(-0.5F * point.gradient) : hessian.newton_step(point.gradient, std::identity());
        Misfit::Point next = misfit.at(point.change + step);
        for (int cuts = 0; cuts < 5 && !(next.cost < point.cost); ++cuts) next = misfit.at(point.change + (step /= 4));
        if (!(next.cost < point.cost)) break;
        hessian.add(std::move(step), next.gradient - point.gradient);
        point = std::move(next);
    }
    return point.change;
}

/// A tilt of the wavefront is the same as a shift of the camera, and a correction should not have to steer the beam.
void move_tilt_to_pose(const CoarseGrid& grid, Findings& findings) {
    const auto [rows, columns] = grid.shape();
    const auto terms = [&](int y, int x) { return Eigen::Vector3d(1, x - columns / 2.0, y - rows / 2.0); };
    Eigen::Matrix3d matrix = Eigen::Matrix3d::Zero();
    Eigen::Vector3d sums = Eigen::Vector3d::Zero();
    for (int y = 0; y < rows; ++y) {
        for (int x = 0; x < columns; ++x) {
            if (!grid.covers(y, x) || findings.amplitude(y, x) < lit_amplitude) continue;
            matrix += terms(y, x) * terms(y, x).transpose();
            sums += findings.wavefront(y, x) * terms(y, x);
        }
    }
    const Eigen::Vector3d plane = matrix.ldlt().solve(sums);
    for (int y = 0; y < rows; ++y) {
        for (int x = 0; x < columns; ++x) {
            const auto tilt = static_cast<float>(plane.dot(terms(y, x)));
            findings.wavefront(y, x) -= tilt;
            findings.unmodulated(y, x) *= std::polar(1.0F, -tilt);
        }
    }
    findings.pose.centre = findings.pose.pixel_of({plane[1] / turn / grid.step(), plane[2] / turn / grid.step()});
}

/// Makes the brightest amplitude 1, and the response to level 0 zero.
void normalize(const CoarseGrid& grid, Findings& findings) {
    float brightest = 0;
    for (int y = 0; y < grid.shape().rows; ++y) {
        for (int x = 0; x < grid.shape().columns; ++x) {
            if (grid.covers(y, x)) brightest = std::max(brightest, findings.amplitude(y, x));
        }
    }
    const float lowest = findings.modulator.response.front();
    for (float& phase : findings.modulator.response) phase -= lowest;
    flat(findings.amplitude) = (flat(findings.amplitude) / brightest).min(1);
    flat(findings.unmodulated) *= std::polar(1 / brightest, -lowest);
}

double least_pcc(const std::vector<Sighting>& sightings, const std::vector<Image>& predictions) {
    double least = 1;
    for (std::size_t probe = 0; probe < sightings.size(); ++probe) {
        std::vector<float> seen;
        std::vector<float> predicted;
        for (std::size_t pixel = 0; pixel < predictions[probe].size(); ++pixel) {
            if (sightings[probe].weight.data()[pixel] == 0) continue;
            seen.push_back(sightings[probe].light.data()[pixel]);
            predicted.push_back(predictions[probe].data()[pixel]);
        }
        least = std::min(least, pcc(seen, predicted).value_or(0));
    }
    return least;
}

}  // namespace

Fit fit(const Layout& layout, const std::vector<Levels>& probes, const std::vector<Image>& captures,
        const std::function<void()>& between_steps) {
    const CoarseGrid grid(layout);
    Estimate estimate = first_estimate(layout, probes.size());
    Transmissions transmissions(grid, probes, estimate.modulator);
    estimate.pose = find_pose(layout, transmissions, captures);
    const Window window(layout, estimate.pose, captures);
    estimate.pose.centre[0] -= window.region.x;
    estimate.pose.centre[1] -= window.region.y;
    flat(estimate.amplitude) *= static_cast<float>(
        std::sqrt(sum_of(window.all.front().weight.values()) / transmissions.terms.front().col(0).squaredNorm()));

    // Each round starts from `estimate`, for which the transmissions must have been computed.
    const auto improved = [&](const Stage& stage, std::vector<Image>* predictions = nullptr) {
        const Misfit misfit(layout, stage.varies_unmodulated ? window.all : window.clouds, transmissions, estimate,
                            stage);
        const VectorXf change = descend(misfit, stage.steps, between_steps);
        if (predictions != nullptr) misfit.at(change, predictions);
        return misfit.changed_by(change);
    };
    const auto adopt = [&](Estimate next) {
        estimate = std::move(next);
        transmissions = Transmissions(grid, probes, estimate.modulator);
    };
    // The beam gains detail by steps. Until it is roughly right, the rest would only stand in for its errors.
    using enum Stage::Beam;
    const auto speckles = static_cast<int>(layout.reach() / layout.speckle());
    const Stage finest{free, 3 * speckles / 2, 30};
    estimate = improved({free, speckles / 2, 25, false, false});
    adopt(improved({free, speckles, 30, true, false}));
    Estimate freed = improved(finest);

    std::vector<Image> predictions;
    double doubt = INFINITY;
    for (const int intervals : smooth_intervals) {
        const Stage smoothing{smooth, std::min(intervals, 2 * speckles), 30};
        adopt(freed);
        unwrap(grid, estimate);
        adopt(improved(smoothing));
        predictions.clear();
        adopt(improved(smoothing, &predictions));
        // Where the unwrapping went wrong or the splines are too coarse, a free beam moves away from the smooth one.
        freed = improved(finest);
        doubt = phase_difference(grid, freed, estimate);
        if (doubt <= settled) break;
    }
    estimate.pose.centre[0] += window.region.x;
    estimate.pose.centre[1] += window.region.y;
    estimate.pose = estimate.pose.rescaled(1.0 / layout.binning());
    normalize(grid, estimate);
    move_tilt_to_pose(grid, estimate);
    return {estimate, least_pcc(window.clouds, predictions), layout.wavelength * (doubt / turn)};
}

}  // namespace lightbench::daemon::slm

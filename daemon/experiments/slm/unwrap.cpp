#include "daemon/experiments/slm/unwrap.hpp"

#include <Eigen/SparseCholesky>
#include <opencv2/imgproc.hpp>

#include "calibration/reduction/pixels.hpp"
#include "daemon/experiments/slm/views.hpp"

namespace lightbench::daemon::slm {
namespace {

using calibration::mat_of;

/// In samples.
constexpr double smoothing = 1.5;

template <class T>
Array2<T> smoothed(Array2<T> values) {
    cv::GaussianBlur(mat_of(values), mat_of(values), {}, smoothing, smoothing, cv::BORDER_CONSTANT);
    return values;
}

/// The phases whose slopes best match the field's. They bend little where it is dark.
Eigen::VectorXf integrated_slopes(const Field& field) {
    const auto [rows, columns] = field.shape();
    const double mean = flat(field).abs2().mean();
    constexpr double stiffness = 0.3;
    std::vector<Eigen::Triplet<double>> entries;
    std::vector<double> wanted;
    const auto ask = [&](int sample, int stride, std::initializer_list<double> factors, double weight, double value) {
        for (const double factor : factors) {
            entries.emplace_back(wanted.size(), sample, weight * factor);
            sample += stride;
        }
        wanted.push_back(weight * value);
    };
    ask(0, 0, {1}, 1, 0);
    for (const auto& [down, across] : {std::pair(1, 0), {0, 1}}) {
        Field steps({rows - down, columns - across});
        view(steps) = view(field).bottomRightCorner(steps.rows(), steps.columns()) *
                      view(field).topLeftCorner(steps.rows(), steps.columns()).conjugate();
        steps = smoothed(std::move(steps));
        const int stride = down * columns + across;
        for (int y = 0; y < steps.rows(); ++y) {
            for (int x = 0; x < steps.columns(); ++x) {
                ask(y * columns + x, stride, {-1, 1}, std::abs(steps(y, x)) / mean + 1e-4, std::arg(steps(y, x)));
                if (y >= down && x >= across) ask(y * columns + x - stride, stride, {1, -2, 1}, stiffness, 0);
            }
        }
    }
    Eigen::SparseMatrix<double> equations(std::ssize(wanted), std::ssize(field));
    equations.setFromTriplets(entries.begin(), entries.end());
    const Eigen::SimplicialLDLT<Eigen::SparseMatrix<double>> solver(equations.transpose() * equations);
    return solver.solve(equations.transpose() * Eigen::VectorXd::Map(wanted.data(), std::ssize(wanted))).cast<float>();
}

/// 1 on the modulator, and 0 beyond it.
Image cover_of(const CoarseGrid& grid) {
    Image covered(grid.shape());
    for (int y = 0; y < covered.rows(); ++y) {
        for (int x = 0; x < covered.columns(); ++x) covered(y, x) = grid.covers(y, x) ? 1 : 0;
    }
    return covered;
}

}  // namespace

void unwrap(const CoarseGrid& grid, Findings& findings) {
    const Image covered = cover_of(grid);
    Field rest = findings.beam();
    flat(rest) *= flat(covered);
    flat(findings.wavefront) = 0;
    const auto take = [&](const Eigen::ArrayXf& phases) {
        flat(findings.wavefront) += phases;
        flat(rest) *= (std::complex(0.0F, -1.0F) * phases).exp();
    };
    // Smoothing misjudges a slope that changes fast, so each pass goes over what the last has left.
    for (int pass = 0; pass < 3; ++pass) take(integrated_slopes(rest));
    take(Eigen::ArrayXf::Constant(std::ssize(rest), std::arg(flat(rest).sum())));

    Image light(grid.shape());
    flat(light) = flat(rest).abs2();
    const float least = 0.01F * flat(light).mean();
    flat(findings.amplitude) = (flat(smoothed(smoothed(light))) / flat(smoothed(smoothed(covered))) + least).sqrt();
}

double phase_difference(const CoarseGrid& grid, const Findings& one, const Findings& other) {
    const Image covered = cover_of(grid);
    Image amplitude = covered;
    flat(amplitude) *= flat(one.amplitude);
    Field rest(grid.shape());
    flat(rest) = flat(amplitude) * (std::complex(0.0F, 1.0F) * (flat(one.wavefront) - flat(other.wavefront))).exp();
    rest = smoothed(std::move(rest));
    flat(amplitude) = flat(covered) * flat(smoothed(amplitude)) / flat(smoothed(covered)).max(0.01F);
    const Eigen::ArrayX<bool> lit = flat(amplitude) > lit_amplitude * flat(amplitude).maxCoeff();
    const Eigen::ArrayXf phases = (flat(rest) * std::conj(flat(rest).sum())).arg();
    return std::sqrt(lit.select(phases.square(), 0).sum() / static_cast<double>(lit.count()));
}

}  // namespace lightbench::daemon::slm

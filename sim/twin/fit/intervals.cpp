// Noise alone would give intervals that are far too narrow, because what the model lacks matters more. So an interval
// also covers how far parts of the data disagree, and what a flaw as large as the unexplained residual could do.
#include "sim/twin/fit/intervals.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "sim/twin/fit/likeness.hpp"
#include "sim/twin/fit/student.hpp"

namespace lightbench::twin {
namespace {

using Eigen::MatrixXd;
using Eigen::VectorXd;
using enum ErrorTerm::Kind;

/// A flaw that the model lacks shows partly in the residual, and partly passes for the model's own terms. The interval
/// allows for this much of the latter for each unit of the former, which covers the flaws of the tests' rough bench. A
/// flaw that leaves a large `share` of each capture unexplained may have led the descent astray too.
double mimicry(const ErrorTerm& term, double share) {
    // Few flaws move all the speckle one way, while many change its contrast.
    constexpr std::array sideways{layer_x, layer_y, tilt_x, tilt_y, object_x, object_y, sensor_x, sensor_y};
    const bool is_turn = term.kind == layer_rotation || term.kind == rotation;
    return (std::ranges::count(sideways, term.kind) > 0 ? 0.12 : is_turn ? 0.18 : 0.26) + 2 * share;
}

/// A term is withheld where its margin is over this share of the size that it plausibly has.
constexpr double widest_margin = 0.25;
constexpr double close_correlation = 0.95;
constexpr int tiles_across = 3;

/// One tile of one capture.
struct Part {
    const Capture* capture;
    int tile;
    NormalEquations equations;
};

std::vector<Part> parts_of(const Problem& problem, const Stage& stage, const State& state) {
    std::vector<Part> parts;
    for (std::size_t index = 0; index < stage.captures.size(); ++index) {
        const Capture& capture = problem.captures()[stage.captures[index]];
        const auto [rows, columns] = binned_shape(capture.image.shape(), stage.binning);
        for (int tile = 0; tile < tiles_across * tiles_across; ++tile) {
            const int left = columns * (tile % tiles_across) / tiles_across;
            const int width = columns * (tile % tiles_across + 1) / tiles_across - left;
            NormalEquations equations(problem.unknowns().count());
            for (int y = rows * (tile / tiles_across) / tiles_across;
                 y < rows * (tile / tiles_across + 1) / tiles_across; ++y)
                equations.add(state.jacobian[index], state.residuals[index], y * columns + left, width);
            if (equations.matrix.trace() > 0) parts.push_back({&capture, tile, std::move(equations)});
        }
    }
    return parts;
}

/// The jackknife: how far each unknown moves as each group of parts that are `alike` is left out.
template <class Alike>
VectorXd disagreement(std::span<const Part> parts, const MatrixXd& normal, Alike alike) {
    const auto count = normal.rows();
    std::vector<Part> groups;
    for (const Part& part : parts) {
        const auto group = std::ranges::find_if(groups, [&](const Part& other) { return alike(part, other); });
        group == groups.end() ? groups.push_back(part) : void(group->equations += part.equations);
    }
    VectorXd squares = VectorXd::Zero(count);
    if (groups.size() < 2) return squares;
    VectorXd total = VectorXd::Zero(count);
    for (const Part& group : groups) total += group.equations.gradient.head(count);
    // The descent stops a little short of the minimum, which is no disagreement.
    const VectorXd shortfall = inverse_of(normal) * total;
    for (const Part& group : groups) {
        const MatrixXd own = group.equations.matrix.topLeftCorner(count, count);
        // A tenth of the group stays, since it may be all that there is of some terms.
        const VectorXd move = inverse_of(normal - 0.9 * own) * (group.equations.gradient.head(count) - own * shortfall);
        squares += move.cwiseAbs2();
    }
    const auto freedom = static_cast<double>(groups.size() - 1);
    // Two or three groups are weak evidence, which the other margins back up.
    return student_95(std::max(freedom, 3.0)) * (squares * freedom / (freedom + 1)).cwiseSqrt();
}

/// The capture that would tell these terms apart.
std::string remedy_for(const Problem& problem, std::span<const int> tied) {
    const Unknowns& unknowns = problem.unknowns();
    const auto has = [&](auto... kinds) {
        return std::ranges::any_of(tied, [&](int index) { return ((unknowns.term(index).kind == kinds) || ...); });
    };
    if (has(etch, rounding, thickness)) return "a capture at a wavelength far from these";
    if (has(falloff, background)) return "a capture of an object that fills the field";
    const bool has_bare = std::ranges::any_of(problem.captures(), &Capture::device_out);
    return std::string(has_bare ? "a capture " : "a capture with the device out, or ") +
           (has(tilt_x, tilt_y, cover, curvature, inner_gap, object_gap, sensor_gap)
                ? "at another distance from the device"
                : "on finer pixels");
}

/// Groups of unknowns that are linked by close correlations.
std::vector<std::vector<int>> ties_of(const MatrixXd& covariance) {
    std::vector<std::vector<int>> groups;
    std::vector<bool> placed(covariance.rows());
    for (int first = 0; first < covariance.rows(); ++first) {
        if (placed[first]) continue;
        std::vector<int> group{first};
        for (std::size_t next = 0; next < group.size(); ++next) {
            const int one = group[next];
            for (int other = first + 1; other < covariance.rows(); ++other) {
                const double correlation =
                    covariance(one, other) / std::sqrt(covariance(one, one) * covariance(other, other));
                if (placed[other] || std::abs(correlation) < close_correlation) continue;
                placed[other] = true;
                group.push_back(other);
            }
        }
        if (group.size() > 1) groups.push_back(std::move(group));
    }
    return groups;
}

std::string names_of(const Unknowns& unknowns, std::span<const int> indices) {
    std::vector<std::string> names;
    for (const int index : indices) names.push_back(unknowns.term(index).name);
    if (names.size() == 1) return names[0];
    return fmt::format("{} and {}", fmt::join(names.begin(), names.end() - 1, ", "), names.back());
}

}  // namespace

void add_terms(const Problem& problem, const Stage& stage, const State& state, std::span<const double> over_noise,
               Fit& fit) {
    const Unknowns& unknowns = problem.unknowns();
    const int count = unknowns.count();
    const std::vector<Part> parts = parts_of(problem, stage, state);
    NormalEquations whole(count);
    for (const Part& part : parts) whole += part.equations;
    const double prior = state.prior_weight(stage);
    const MatrixXd normal = whole.matrix.topLeftCorner(count, count) + prior * MatrixXd::Identity(count, count);
    const MatrixXd inverse = inverse_of(normal);

    // The same tile of every capture goes together, since a fault such as uneven light is in them all.
    const VectorXd by_tile = disagreement(parts, normal, [](const Part& a, const Part& b) { return a.tile == b.tile; });
    const VectorXd by_capture =
        disagreement(parts, normal, [](const Part& a, const Part& b) { return a.capture == b.capture; });
    const VectorXd by_line = disagreement(
        parts, normal, [](const Part& a, const Part& b) { return a.capture->wavelength == b.capture->wavelength; });
    const VectorXd by_object = disagreement(
        parts, normal, [](const Part& a, const Part& b) { return a.capture->amplitude == b.capture->amplitude; });
    double unexplained = 0;
    double values = 0;
    for (std::size_t index = 0; index < over_noise.size(); ++index) {
        unexplained += state.residuals[index].cast<double>().squaredNorm() * (1 - std::pow(over_noise[index], -2));
        values += static_cast<double>(state.residuals[index].size());
    }
    const double share = unexplained / static_cast<double>(over_noise.size());
    const double noise = whole.cost / values;
    const VectorXd by_parts = by_tile.cwiseMax(by_capture).cwiseMax(by_line).cwiseMax(by_object);
    const VectorXd from_prior = prior * inverse.rowwise().norm();
    const VectorXd from_wavelength = inverse * whole.matrix.col(count).head(count);

    const auto ties = ties_of(inverse);
    for (int index = 0; index < count; ++index) {
        const ErrorTerm& term = unknowns.term(index);
        const double by_residual =
            std::sqrt(inverse(index, index) * (std::pow(mimicry(term, share), 2) * unexplained + 4 * noise));
        // The samples of a relief do not resolve a very slight rounding, which may therefore be none.
        const double amount = state.values[index] - unknowns.lowest()[index];
        const double unresolved = term.kind == rounding && amount < 0.2 * 0.2 ? amount : 0;
        const double reach =
            std::hypot(std::max({by_parts[index], by_residual, unresolved}),
                       1.96 * std::hypot(from_prior[index], from_wavelength[index]), problem.resolution(index));
        const auto error_at = [&](double change) { return unknowns.error_at(index, state.values[index] + change); };
        const double margin = std::max(error_at(reach) - error_at(0), error_at(0) - error_at(-reach));
        if ((term.kind == rounding ? margin / unknowns.unit(index) : reach) <= widest_margin) {
            fit.terms.push_back({term, error_at(0), margin});
            continue;
        }
        std::string why = fmt::format("the captures fix it only to {}", margin_text(margin, term.dimension()));
        for (std::vector<int> tied : ties) {
            if (std::erase(tied, index) > 0) why += ", since it trades against " + names_of(unknowns, tied);
        }
        fit.withheld.push_back({term, error_at(0), std::move(why)});
    }
    for (const std::vector<int>& tied : ties) {
        fit.ambiguities.push_back(fmt::format("{} trade against each other: {} would separate them",
                                              names_of(unknowns, tied), remedy_for(problem, tied)));
    }
    if (from_wavelength.isZero(0))
        fit.ambiguities.emplace_back(
            "the wavelengths are taken as exact: an error in them looks like the same share of every gap");
}

}  // namespace lightbench::twin

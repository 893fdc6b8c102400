#include "daemon/experiments/classifier/classification.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>

#include "common/error.hpp"

namespace lightbench::calibration {
namespace {

/// Noise can take a dark class below zero.
std::vector<double> shares_of(std::vector<double> energies) {
    for (double& energy : energies) energy = std::max(energy, 0.0);
    const double total = std::reduce(energies.begin(), energies.end());
    if (!(total > 0)) return {};
    for (double& energy : energies) energy /= total;
    return energies;
}

}  // namespace

void check_sample(const Sample& sample, Shape input, std::size_t classes) {
    if (sample.input.shape() != input) {
        throw Error(Cause::bad_input,
                    fmt::format("the picture has {} x {} pixels, and the design's input {} x {}", sample.input.rows(),
                                sample.input.columns(), input.rows, input.columns),
                    "Give the projector a 'field' with the design's pixels, and show pictures of that size");
    }
    if (sample.label && *sample.label >= static_cast<int>(classes)) {
        throw Error(Cause::bad_input,
                    fmt::format("there is a label {}, but the design has only {} classes", *sample.label, classes),
                    "List the data set's 'classes' that it was trained for, in the same order");
    }
}

std::vector<std::pair<std::string, double>> results_of(const Classified& classified) {
    const std::vector<double> captured = shares_of(classified.energies);
    const std::vector<double> twin = shares_of(classified.twin);
    if (captured.empty()) throw Error(Cause::out_of_range, "no light reaches any class", "Check the source");

    std::vector<std::pair<std::string, double>> results;
    for (const auto& [prefix, shares] : {std::pair<std::string, std::vector<double>>("", captured), {"twin_", twin}}) {
        if (shares.empty()) continue;
        std::vector<double> ranked = shares;
        std::ranges::sort(ranked, std::greater());
        results.emplace_back(prefix + "predicted", std::ranges::max_element(shares) - shares.begin());
        results.emplace_back(prefix + "margin", ranked.at(0) - ranked.at(1));
        for (std::size_t index = 0; index < shares.size(); ++index)
            results.emplace_back(prefix + "energy@" + classified.classes.at(index), shares[index]);
    }
    if (!twin.empty()) {
        const auto shared = [](double first, double second) { return std::min(first, second); };
        results.emplace_back("energy_agreement", std::transform_reduce(captured.begin(), captured.end(), twin.begin(),
                                                                       0.0, std::plus(), shared));
    }
    results.emplace_back("signal", std::reduce(classified.energies.begin(), classified.energies.end()));
    results.insert(results.end(), classified.scores.begin(), classified.scores.end());
    return results;
}

bool is_of_camera(const Subject& subject) {
    return std::ranges::count(std::array{"lag", "dark", "gain", "flat", "colour"}, subject.kind) > 0;
}

}  // namespace lightbench::calibration

#include "calibration/uncertainty.hpp"

#include <gtest/gtest.h>

#include <array>
#include <cmath>
#include <random>

namespace lightbench::calibration {
namespace {

TEST(Uncertainty, FewValuesGiveStudentsInterval) {
    const auto [mean, error] = mean_of(std::array{1.0, 2.0, 3.0});
    EXPECT_DOUBLE_EQ(mean, 2);
    EXPECT_NEAR(1.96 * error, 4.303 / std::sqrt(3), 1e-3);
}

TEST(Uncertainty, OnlyDisagreementBeyondNoiseWidens) {
    EXPECT_DOUBLE_EQ(covering_error(1, {{{0, 2}, {2, 2}}}), 1);
    EXPECT_DOUBLE_EQ(covering_error(1, {{{0, 2}, {2, 2}}, {{0, 0}, {4, 0}}}), 3);
}

TEST(Uncertainty, NoErrorIsStatedWithNoValueToSpare) { EXPECT_FALSE(Regression({{1, 0}, {1, 1}}, {3, 4}).error_of(1)); }

/// As the grids of a slide's objects and a wafer's copies are fitted.
TEST(Uncertainty, ABowedGridIsCoveredAtItsCorner) {
    std::mt19937 random(1);
    std::normal_distribution<double> normal;
    int held = 0;
    for (int trial = 0; trial < 200; ++trial) {
        const double bow = 0.3 * normal(random);
        std::vector<Regression::Row> places;
        std::vector<double> corrections;
        for (const double x : {0, 1, 2, 3, 4}) {
            for (const double y : {0, 1, 2, 3}) {
                places.push_back({1, x, y});
                corrections.push_back(x + bow * x * x + 0.1 * normal(random));
            }
        }
        const Regression grid(places, corrections);
        held += std::abs(grid.coefficients[0]) < 1.96 * grid.error_of(0).value() ? 1 : 0;
    }
    EXPECT_GE(held, 190);
}

}  // namespace
}  // namespace lightbench::calibration

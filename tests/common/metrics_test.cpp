#include "common/metrics.hpp"

#include <cmath>

#include "tests/support.hpp"

namespace lightbench {
namespace {

using Values = std::vector<float>;

TEST(Metrics, MatchValuesWorkedOutByHand) {
    const Values image{2, 2, 2, 0};
    const Values target{1, 1, 0, 0};
    EXPECT_NEAR(*pcc(image, target), 1 / std::sqrt(3.0), 1e-12);
    EXPECT_NEAR(*nmse(image, target), 1.0 / 3, 1e-12);
    EXPECT_NEAR(*psnr(image, target), 10 * std::log10(6.0), 1e-12);
}

TEST(Metrics, IgnoreBrightnessButNotSign) {
    const Values target{0, 1, 4};
    EXPECT_NEAR(*pcc(Values{1e6, 1e6 + 2, 1e6 + 8}, target), 1, 1e-12);
    EXPECT_NEAR(*nmse(Values{0, 8, 32}, target), 0, 1e-12);
    EXPECT_EQ(nmse(Values{0, -1, -4}, target), 1);
}

TEST(Metrics, GiveNoValueWhereUndefined) {
    const Values target{0, 1, 4};
    EXPECT_FALSE(pcc(Values(3, 0.1F), target));
    EXPECT_FALSE(pcc(Values{}, Values{}));
    EXPECT_FALSE(pcc(Values{0, NAN, 1}, target));
    EXPECT_FALSE(nmse(Values(3, 0), target));
    EXPECT_FALSE(psnr(target, target));
}

}  // namespace
}  // namespace lightbench

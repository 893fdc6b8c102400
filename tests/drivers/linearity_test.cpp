#include "drivers/checkup/linearity.hpp"

#include <cmath>
#include <random>

#include "tests/drivers/rig.hpp"

namespace lightbench::testing {
namespace {

using ::testing::HasSubstr;

/// A 12-bit camera that sees a spot, with shot and read noise.
struct Model {
    double counts_a_second = 1e5;  ///< At the spot's middle.
    double gamma = 1;
    double black = 100;
    double full_well = 4095;
    double flicker = 0;  ///< From frame to frame, rms.
};

class ModelCamera final : public drivers::Camera {
public:
    explicit ModelCamera(const Model& model) : model_(model) {}

    Duration readout_time() const override { return 0_s; }
    SensorFormat format() const override { return {{48, 48}}; }
    drivers::Range<Duration> exposure_range() const override { return {10_us, 10_s}; }
    Task<Frame> capture(Duration exposure) override {
        const auto image = std::make_shared<RawImage>(format().shape);
        const double peak = model_.counts_a_second * exposure.si() * (1 + model_.flicker * normal_(random_));
        for (int at = 0; at < std::ssize(*image); ++at) {
            const double mean = peak * std::exp(-std::pow(std::hypot(at / 48 - 24, at % 48 - 24) / 10, 2));
            const double signal =
                std::clamp(mean + std::sqrt(9 + mean / 2) * normal_(random_), -model_.black, model_.full_well);
            const double value = 4095 * std::pow((signal + model_.black) / 4095, model_.gamma);
            image->data()[at] = static_cast<std::uint16_t>(std::min(value, 4095.0));
        }
        co_return Frame{image, exposure};
    }

private:
    Model model_;
    std::mt19937 random_{1};
    std::normal_distribution<> normal_;
};

std::string verdict_on(const Model& model) {
    Rig rig("instruments: {}");
    ModelCamera camera(model);
    try {
        return rig.run(drivers::check_linearity(&camera));
    } catch (const Error& error) {
        return error.problem();
    }
}

TEST(Linearity, PassesALinearSensorWhateverItsBlackLevelAndFullWell) {
    for (const Model& model : {Model{},
                               {.counts_a_second = 3e3},
                               {.counts_a_second = 3e6},
                               {.black = 0},
                               {.black = 900},
                               {.full_well = 1000}})
        EXPECT_THAT(verdict_on(model), HasSubstr("within"));
}

TEST(Linearity, FindsAGamma) {
    for (const double gamma : {0.4, 0.7, 1.5, 2.2}) {
        for (const double black : {0, 100})
            EXPECT_THAT(verdict_on({.gamma = gamma, .black = black}), HasSubstr("depart from a straight line"))
                << gamma;
    }
}

TEST(Linearity, GivesNoVerdictInLightThatCannotTell) {
    EXPECT_THAT(verdict_on({.counts_a_second = 0}), HasSubstr("too little light"));
    EXPECT_THAT(verdict_on({.counts_a_second = 1e9}), HasSubstr("too strong"));
    EXPECT_THAT(verdict_on({.flicker = 0.1}), HasSubstr("unsteady"));
}

}  // namespace
}  // namespace lightbench::testing

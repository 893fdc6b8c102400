#include <fstream>
#include <sstream>

#include "calibration/model.hpp"
#include "calibration/uncertainty.hpp"
#include "sim/twin/study/errors.hpp"
#include "tests/calibration/test_data.hpp"
#include "tests/calibration/test_rig.hpp"

namespace lightbench::calibration {
namespace {

/// A spectrometer behind a filter that passes `passed(asked)`. Both are in nanometres.
class Crystal : public TestRig {
public:
    explicit Crystal(std::function<double(double)> passed) : passed_(std::move(passed)) {
        optics.spectrometer = "spectrometer.wavelength";
        wavelengths = {627.5_nm, 525_nm, 467.5_nm};
    }

    double read(const Shot& shot, const std::string&) override {
        ++shots;
        return passed_(shot.scene.lines.at(0).wavelength / 1_nm) * 1e-9;
    }

    double believed(double asked) { return light_at(optics, records, asked * 1_nm).wavelength / 1_nm; }

    /// From 467.5 to 627.5 nm.
    double rms_error(const std::function<double(double)>& truth) {
        double squares = 0;
        for (int step = 0; step <= 320; ++step)
            squares += std::pow(believed(467.5 + step / 2.0) - truth(467.5 + step / 2.0), 2);
        return std::sqrt(squares / 321);
    }

    const Record& record() const { return require(records, {"tuning", ""}); }

private:
    std::function<double(double)> passed_;
};

TEST(Tuning, FollowsAMeasuredCrystalThatIsDrivenByItsCubic) {
    const auto path = test_data("aotf_measured/table.txt");
    if (!path) GTEST_SKIP() << "LIGHTBENCH_TEST_DATA is not set";
    const auto powers = [](double nanometres) {
        const double x = nanometres / 100 - 6;
        return Regression::Row{1, x, x * x, x * x * x};
    };
    std::map<double, double> table;
    std::vector<Regression::Row> rows;
    std::vector<double> frequencies;
    std::ifstream file(*path);
    for (std::string line; std::getline(file, line);) {
        double megahertz = 0;
        double nanometres = 0;
        if (!(std::istringstream(line) >> megahertz >> nanometres)) continue;
        table[megahertz] = nanometres;
        rows.push_back(powers(nanometres));
        frequencies.push_back(megahertz);
    }
    const Regression law(rows, frequencies);
    const auto passed = [&](double asked) { return table.lower_bound(law.at(powers(asked)).value - 0.005)->second; };

    Crystal rig(passed);
    const double before = rig.rms_error(passed);
    rig.calibrate({"tuning"});
    const double after = rig.rms_error(passed);
    RecordProperty("rms_before", std::to_string(before));
    RecordProperty("rms_after", std::to_string(after));
    RecordProperty("summary", rig.record().summary);
    EXPECT_GT(before, 0.6);
    EXPECT_LE(rig.shots, 12);
    EXPECT_LT(after, 0.2);
    EXPECT_LT(after, rig.record().values.at("tuning_error") * 1e9);
}

TEST(Tuning, FollowsAnSAndGoesOnStraightBeyondIt) {
    const auto truth = [](double asked) { return asked + 2 * std::sin((asked - 540) / 45); };
    twin::Draws noise(1, 0);
    Crystal rig([&](double asked) { return truth(asked) + noise.between(-0.05, 0.05); });
    rig.calibrate({"tuning"});
    EXPECT_LT(rig.rms_error(truth), 0.05);
    EXPECT_NEAR(rig.believed(700) - rig.believed(670), rig.believed(670) - rig.believed(640), 1e-6);
}

TEST(Tuning, SeldomTakesNoiseForABend) {
    int bent = 0;
    for (int seed = 0; seed < 40; ++seed) {
        twin::Draws noise(seed, 0);
        Crystal rig([&](double asked) { return 1.002 * asked + noise.between(-0.2, 0.2); });
        rig.calibrate({"tuning"});
        bent += rig.record().values.contains("tuning_power2") ? 1 : 0;
    }
    EXPECT_LE(bent, 4);
}

}  // namespace
}  // namespace lightbench::calibration

#pragma once

#include <deque>
#include <functional>
#include <random>

#include "calibration/comparison.hpp"
#include "calibration/procedure.hpp"
#include "calibration/reduction/colour.hpp"
#include "calibration/reduction/placement.hpp"

namespace lightbench::calibration {

/// A small bench with no instruments: a rough two-layer device before a noisy sensor. Tests set its hidden errors.
class TestRig : public Rig {
public:
    explicit TestRig(Mosaic mosaic = Mosaic::rggb);

    std::vector<Frame> measure(const Shot& shot) override;
    double read(const Shot& shot, const std::string& parameter) override;
    void rest(const std::string& instruction) override;
    void check_running() override {}

    /// Runs procedures by name, and keeps their records.
    void calibrate(std::initializer_list<std::string_view> names = {"dark", "colour", "registration"});
    Context context();
    /// The scores when `truth` is captured and taken for `believed`.
    std::map<std::string, double> scores(const Scene& believed, const Scene& truth);
    std::map<std::string, double> scores(const Scene& scene) { return scores(scene, scene); }

    twin::Twin twin;
    Optics optics;
    Records records;
    std::vector<Length> wavelengths{525_nm};

    twin::Design true_design;
    Mosaic true_mosaic;
    Placement true_placement;
    std::function<Planes(Length)> response;
    double brightness = 2e5;  ///< Counts per second, at unit intensity and response.
    double black = 200;
    double dark_current = 40;
    double read_noise = 3;
    int ceiling = 4095;
    std::vector<std::pair<int, int>> hot_pixels;
    Image pixel_gains;
    int lag = 0;
    Angle polarizer_zero;
    double polarizer_leak = 0;
    Length tuning;
    double meter_background = 0;
    /// What the stages do, and where each object really is.
    std::function<void(const Scene&, const Trim&, twin::Design&)> place;
    bool diffuser_by_hand = false;
    int shots = 0;

private:
    Image rates_for(const Shot& shot);
    Frame expose(const Image& rates, Duration exposure);

    std::mt19937 random_{1};
    std::deque<Frame> stale_;
};

}  // namespace lightbench::calibration

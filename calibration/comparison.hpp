#pragma once

#include <span>

#include "calibration/record.hpp"
#include "calibration/scene.hpp"
#include "sim/twin/twin.hpp"

namespace lightbench::calibration {

/// Counts per second and pixel, averaged over the field, for each line of a scene, in the scene's order.
using Signals = std::vector<double>;

struct Comparison {
    /// By their names in the store, with a suffix such as "@525nm" where several lines are lit. One that is undefined
    /// is left out.
    std::vector<std::pair<std::string, double>> scores;
    /// On the object's grid: "object", and "capture" and "twin" with the same suffix.
    std::vector<std::pair<std::string, Image>> images;
    Signals signals;
};

/// What each line of the scene adds to the names of its scores: nothing if it is alone, and otherwise as in "@525nm".
std::vector<std::string> score_suffixes(const Scene& scene);

/// The calibrations without which `scene` cannot be compared.
std::vector<Subject> needed_for(const Optics& optics, const Scene& scene);

/// Compares captures with their objects and with the twin, under frozen calibrations. Thread-safe.
class Comparer {
public:
    Comparer(Optics optics, Records records, twin::Twin& twin);
    ~Comparer();

    /// Refuses a scene that cannot be compared, such as lines too close to unmix. Cheap, and runs before anything
    /// moves.
    void check(const Scene& scene) const;

    /// `frames` are averaged. `dark` holds the run's latest dark frames, if it takes any. `reference` holds the signals
    /// of the same scene with the device out; without them there is no `efficiency_capture`. With the device out, the
    /// only scores are the signals. Throws where no right score can be given, as for a frame with no signal.
    Comparison compare(const Scene& scene, std::span<const Frame> frames, std::span<const Frame> dark,
                       const Signals& reference) const;

    /// For the calibration object, with the device in: "drift", "drift_x" and "drift_y", which say how far its image
    /// lies from the twin's, and "drift_pcc".
    Comparison drift(const Scene& scene, std::span<const Frame> frames, std::span<const Frame> dark) const;

    /// The images of `compare` with each pixel of the field divided, until its parts are no larger than the sensor's.
    std::vector<std::pair<std::string, Image>> sensor_images(const Scene& scene, std::span<const Frame> frames,
                                                             std::span<const Frame> dark) const;

    /// The signals alone, without the twin.
    Signals signals(const Scene& scene, std::span<const Frame> frames, std::span<const Frame> dark) const;

private:
    struct State;
    std::unique_ptr<State> state_;
};

}  // namespace lightbench::calibration

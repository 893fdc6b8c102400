// Classifying by light: each class has an energy, and the largest wins.
#pragma once

#include "calibration/record.hpp"
#include "common/sensor.hpp"
#include "common/units.hpp"

namespace lightbench::calibration {

/// What was shown for one point, and how.
struct Sample {
    Image input;               ///< On the design's input grid.
    std::optional<int> label;  ///< None for a picture that is not from a labelled data set.
    std::string task;          ///< The choice of the selector `task`; empty where the bench has none.
    Length wavelength;
    Length bandwidth;
    Power source_power;  ///< Zero where the readout does not need it.
    bool with_twin = true;
    std::vector<double> readings;         ///< In watts: one for each place that a meter visited.
    std::map<std::string, double> moves;  ///< As in `Scene`.
};

struct Classified {
    std::vector<std::string> classes;
    std::vector<double> energies;                        ///< By class, in any one unit.
    std::vector<double> twin;                            ///< Likewise, or none.
    std::vector<std::pair<std::string, double>> scores;  ///< Any further ones, by their names in the store.
    std::vector<std::pair<std::string, Image>> images;
};

/// Gives each class its energy, under frozen calibrations. Where one of those is absent, the bench is taken to be as
/// drawn. Thread-safe.
class Classifier {
public:
    virtual ~Classifier() = default;

    /// The calibrations that a run needs, unless its plan asks to go without.
    virtual std::vector<Subject> needed_for(const Sample& sample) const = 0;
    /// Refuses a sample that could not be classified. Cheap, and runs before anything moves.
    virtual void check(const Sample& sample) const = 0;
    /// The class that should win for this sample.
    virtual std::optional<int> label_of(const Sample& sample) const { return sample.label; }
    /// `frames` are averaged, and `dark` holds the run's latest dark frames. Without a camera, both are empty. Throws
    /// where no right answer can be given, as with no signal.
    virtual Classified classify(const Sample& sample, std::span<const Frame> frames,
                                std::span<const Frame> dark) const = 0;
};

/// Refuses a picture that is not on the `input` grid, and a label that is not one of `classes`.
void check_sample(const Sample& sample, Shape input, std::size_t classes);

/// All results but the label, by their names in the store. docs/classifying.md lists them.
std::vector<std::pair<std::string, double>> results_of(const Classified& classified);

/// Whether a calibration is of the camera alone, and so still holds for a run that asks to go without calibration.
bool is_of_camera(const Subject& subject);

}  // namespace lightbench::calibration

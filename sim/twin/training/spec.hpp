#pragma once

#include "sim/twin/study/errors.hpp"
#include "sim/twin/training/objective.hpp"

namespace lightbench::twin {

/// How a layer's features are trained.
struct ReliefRules {
    enum class Start { design, flat, random };

    Start start = Start::design;
    std::optional<int> levels;          ///< A phase layer with none stays continuous.
    std::vector<int> scales{1, 4, 16};  ///< The relief is a sum of maps, with pixels so many features wide.
};

/// A training file, read and checked. docs/training.md describes each key.
struct TrainingSpec {
    Design design;
    std::vector<int> trained_layers;
    ReliefRules relief;

    DataSet data;
    int shift = 0;
    bool flip = false;
    Fraction warp;
    std::optional<DataSet> test_data;
    int test_every = 500;

    std::vector<WavelengthBand> bands;
    ErrorRanges errors;
    std::unique_ptr<Objective> objective;

    int steps = 0;
    int batch = 8;
    double learning_rate = 0.03;
    Fraction quantise_from = 60_percent;
    Fraction coarse_until;
    Length coarse_sampling;
    std::uint64_t seed = 1;

    std::uint64_t fingerprint = 0;  ///< Of every file that was read.
};

TrainingSpec load_training_spec(const File& file);

}  // namespace lightbench::twin

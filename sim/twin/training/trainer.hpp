#pragma once

#include "sim/twin/training/relief_model.hpp"

namespace lightbench::twin {

/// Trains a design, a step at a time. The same spec on the same back end gives the same result, resumed or not.
class Trainer {
public:
    Trainer(TrainingSpec spec, const Twin& twin);

    struct StepRecord {
        double loss;
        double seconds;  ///< Spent on steps so far, tests aside.
    };
    struct TestRecord {
        int step;
        std::vector<double> figures;  ///< Named by the objective.
    };

    /// Takes one step, and tests if that is due.
    void step();

    bool is_finished() const { return steps_done_ == spec_.steps; }
    const TrainingSpec& spec() const { return spec_; }
    /// As it would be made now: in whole levels.
    Design design() { return current_design(true); }
    std::span<const StepRecord> history() const { return {history_.data(), static_cast<std::size_t>(steps_done_)}; }
    std::vector<TestRecord> tests() const;

    std::string checkpoint();
    /// Refuses a checkpoint that is damaged or belongs to other files.
    void resume(const File& checkpoint);

private:
    Design current_design(bool quantised);
    std::vector<Example> draw_batch(Draws& draws) const;
    double descend();
    void test();
    std::vector<std::span<std::byte>> state();

    TrainingSpec spec_;
    const Twin& twin_;
    std::vector<RangedParameter> errors_;
    std::vector<ReliefModel> models_;  ///< One for each trained layer.
    double density_ = 0;               ///< The limit on the grid after the coarse steps; 0 until then.
    int steps_done_ = 0;
    std::vector<StepRecord> history_;
    std::vector<double> test_figures_;
};

/// How a checkpoint of this spec begins, if it was trained with these reliefs.
std::string checkpoint_heading(const TrainingSpec& spec, ReliefOptics relief);

}  // namespace lightbench::twin

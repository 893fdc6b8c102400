#include "daemon/bench/experiment.hpp"

namespace lightbench::daemon {

const std::vector<ExperimentKind>& experiment_kinds() {
    static const std::vector<ExperimentKind> kinds = [] {
        std::vector<ExperimentKind> all;
// Each line names a function that one folder defines.
#define EXPERIMENT(kind)          \
    extern ExperimentKind kind(); \
    all.push_back(kind())
        EXPERIMENT(delay_kind);
        EXPERIMENT(chip_kind);
        EXPERIMENT(classifier_kind);
        EXPERIMENT(imager_kind);
        EXPERIMENT(optics_kind);
        EXPERIMENT(fibre_kind);
        EXPERIMENT(metalens_kind);
        EXPERIMENT(slm_kind);
#undef EXPERIMENT
        return all;
    }();
    return kinds;
}

}  // namespace lightbench::daemon

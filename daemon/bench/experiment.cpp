#include "daemon/bench/experiment.hpp"

#include <algorithm>

namespace lightbench::daemon {

std::vector<std::string> experiment_sections() {
    std::vector<std::string> sections;
    for (const ExperimentKind& kind : experiment_kinds()) {
        if (std::ranges::count(sections, kind.section) == 0) sections.push_back(kind.section);
    }
    return sections;
}

std::vector<std::string> with_those_of_experiments(std::vector<std::string> own,
                                                   std::vector<std::string> ExperimentKind::* list) {
    for (const ExperimentKind& kind : experiment_kinds()) {
        for (const std::string& name : kind.*list) {
            if (std::ranges::count(own, name) == 0) own.push_back(name);
        }
    }
    return own;
}

}  // namespace lightbench::daemon

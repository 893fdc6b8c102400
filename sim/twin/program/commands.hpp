#pragma once

#include <filesystem>

#include "sim/twin/twin.hpp"

namespace lightbench::twin {

struct SimulateCommand {
    std::filesystem::path design;
    std::filesystem::path input;
    std::filesystem::path out;
    Light light;
};

void run(const SimulateCommand& command, const Twin& twin);

}  // namespace lightbench::twin

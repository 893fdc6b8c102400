#pragma once

#include <filesystem>

#include "sim/twin/study/errors.hpp"
#include "sim/twin/study/masks.hpp"
#include "sim/twin/study/measures.hpp"

namespace lightbench::twin {

inline Design with_relief(Design design, std::optional<ReliefOptics> relief) {
    design.relief_model = relief.value_or(design.relief_model);
    return design;
}

struct SimulateCommand {
    std::filesystem::path design;
    std::optional<ReliefOptics> relief;  ///< In place of the design's, here and in the other commands.
    std::filesystem::path input;         ///< With none, the input is white.
    std::filesystem::path out;
    Light light;
    bool field = false;
};

struct TrainCommand {
    std::filesystem::path spec;
    std::optional<ReliefOptics> relief;
    std::filesystem::path out;
    std::optional<int> stop_after;
};

struct ExportCommand {
    std::filesystem::path design;
    std::filesystem::path out;
    MaskOptions masks;
    std::filesystem::path slots;  ///< For a slab: the table of a slot's phase against its length, if any.
};

/// Where a study's result goes.
struct Reporting {
    std::filesystem::path out;  ///< A folder for tables and plots, if any.
    bool json = false;
};

struct EvaluateCommand {
    std::filesystem::path design;
    std::optional<ReliefOptics> relief;
    DataSource data;
    std::string wavelengths;
    Length bandwidth;
    bool by_wavelength = false;  ///< Of a slab: each wavelength has its own group of ports.
    std::string share;
    Reporting reporting;
};

struct ToleranceCommand {
    EvaluateCommand evaluation;
    ErrorRanges errors;
    int trials = 100;
    int seed = 1;
    std::map<std::string_view, double> limits;  ///< By the name of the measure.
};

struct CombineCommand {
    std::vector<std::filesystem::path> shares;
    Reporting reporting;
};

void run(const SimulateCommand& command, const Twin& twin);
void run(const TrainCommand& command, const Twin& twin);
void run(const EvaluateCommand& command, const Twin& twin);
void run(const ToleranceCommand& command, const Twin& twin);
void run(const CombineCommand& command);
void run(const ExportCommand& command);

/// Makes a folder for results, with its parents.
void make_folder(const std::filesystem::path& folder);

struct FitCommand {
    std::filesystem::path design;
    std::optional<ReliefOptics> relief;
    std::filesystem::path captures;
    std::filesystem::path out;
    Length wavelength_error;
    bool free_input = false;
    bool json = false;
};

void run(const FitCommand& command, const Twin& twin);

}  // namespace lightbench::twin

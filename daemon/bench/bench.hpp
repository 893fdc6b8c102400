#pragma once

#include "daemon/bench/actuator.hpp"
#include "daemon/bench/bench_facts.hpp"
#include "daemon/bench/optical_path.hpp"

namespace lightbench::daemon {

struct ChipSetup;
struct FibreSetup;

/// A bench file's devices, made but not yet opened.
struct BenchFile {
    BenchFile(const std::filesystem::path& path, const std::filesystem::path& data, const Executor& executor);

    yaml::Node root;
    std::filesystem::path virtual_file;  ///< Empty on a real bench.
    Duration idle_timeout = 900_s;       ///< Light that a client holds goes off after this long with no command.
    drivers::Context context;
    Instruments instruments;
};

/// A bench whose instruments have all answered. Making it reads every file that the bench file names, so that a fault
/// shows at once, every run keeps those files, and any thread may open them again.
struct Bench {
    explicit Bench(BenchFile& connected);

    const Instruments& instruments() const { return file.instruments; }
    /// Refuses an unknown name, with the nearest.
    Instrument& instrument(std::string_view name) const;
    const OpticalPath& optical_path() const;
    /// What must be the same for a run to be resumed, besides the `facts`.
    std::map<std::string, std::string> identity() const;

    /// Those of its optics or its chip, and the `facts`: all on which a record can depend and that no plan can change.
    calibration::Conditions conditions() const;

    /// The present value of everything that can be set and read back, light aside.
    Task<Settings> snapshot() const;

    BenchFile& file;
    Catalog catalog;
    KeepOut keep_out;
    Lights lights;
    Actuator actuator;
    // Each is there if the file has its section.
    std::optional<OpticalPath> path;
    std::shared_ptr<const FibreSetup> fibre;
    std::shared_ptr<const ChipSetup> chip;
    BenchFacts facts;
};

}  // namespace lightbench::daemon

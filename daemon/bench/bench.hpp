#pragma once

#include "daemon/bench/actuator.hpp"
#include "daemon/bench/bench_facts.hpp"
#include "daemon/bench/detector.hpp"
#include "daemon/bench/experiment.hpp"
#include "daemon/bench/logged_readings.hpp"
#include "daemon/hooks/hook.hpp"

namespace lightbench::daemon {

/// A bench file's devices, made but not yet opened.
struct BenchFile {
    BenchFile(const std::filesystem::path& path, const std::filesystem::path& data, const Executor& executor);

    yaml::Node root;
    std::filesystem::path virtual_file;  ///< Empty on a real bench.
    Duration idle_timeout = 900_s;       ///< Light that a client holds goes off after this long with no command.
    std::vector<Hook> hooks;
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
    /// Its camera if it has one, and otherwise its first reading. Refuses an instrument that measures nothing.
    const Detector& detector(const Instrument& instrument) const;
    /// Null unless the bench has an experiment of this type.
    template <class T>
    const T* experiment() const {
        for (const auto& each : experiments) {
            if (const auto* found = dynamic_cast<const T*>(each.get())) return found;
        }
        return nullptr;
    }
    /// What `lightbench calibrate` takes.
    std::vector<std::string> procedures() const;

    /// What must be the same for a run to be resumed, besides the `facts`.
    std::map<std::string, std::string> identity() const;
    /// All on which a calibration record can depend, under these expanded settings.
    calibration::Conditions conditions(const Settings& settings) const;
    /// An identity or conditions, in the terms of a run that began with the identity `then`.
    calibration::Conditions restated(calibration::Conditions now, const calibration::Conditions& then) const;

    /// The present value of everything that can be set and read back, light aside.
    Task<Settings> snapshot(InstrumentSet except = {}) const;

    BenchFile& file;
    Catalog catalog;
    KeepOut keep_out;
    Lights lights;
    Actuator actuator;
    Detectors detectors;
    std::vector<LoggedReading> logged;
    /// Those whose sections the file has. Each comes before those that it builds on.
    std::deque<std::unique_ptr<const Experiment>> experiments;
    BenchFacts facts;
};

}  // namespace lightbench::daemon

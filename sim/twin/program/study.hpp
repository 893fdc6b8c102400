#pragma once

#include "sim/twin/program/commands.hpp"

namespace lightbench::twin {

/// A list of cases, each of which gives an imager's or a slab's figures and can be computed by itself.
///
/// An evaluation has a case for each wavelength. A tolerance study has the nominal design, then each error at its
/// lower and upper end, then the random trials; each of those gives its worst figures over the wavelengths.
struct Study {
    struct Tolerance {
        struct Source {
            std::string name;
            Dimension dimension;
            double range;
        };
        std::vector<Source> errors;
        int trials;
        std::vector<std::optional<double>> limits;  ///< One for each measure.
    };

    std::string fingerprint;  ///< Of the files and options, so that shares of different studies are not mixed.
    std::vector<Length> wavelengths;
    std::optional<Tolerance> tolerance;
    std::vector<std::optional<Values>> cases;  ///< With no value where another share computes it.
    std::size_t objects = 0;
    std::size_t uniform_objects = 0;  ///< These have no PCC.
    bool is_of_slab = false;

    const Measures& measures() const { return is_of_slab ? slab_measures() : imager_measures(); }
};

/// The cases that are there, as JSON that `add_share` reads.
std::string share_json(const Study& study);
void add_share(std::optional<Study>& study, const File& file);

/// Prints a complete study, and writes its tables and plots.
void report(const Study& study, const Reporting& reporting);

}  // namespace lightbench::twin

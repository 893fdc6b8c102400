#pragma once

#include <functional>

#include "daemon/analysis/layout.hpp"

namespace lightbench::daemon {

/// Those of a point's values that other points have to share, if they are to be compared with it.
class Conditions {
public:
    using Values = std::map<std::string, store::Cell>;

    Conditions() = default;
    Conditions(const RunLayout& layout, std::function<bool(const store::Column&)> matters);

    Values of(const Observation& observation) const;
    /// The names of those that differ, as in "laser.power and aotf.wavelength".
    static std::string differences(const Values& one, const Values& other);

private:
    std::function<bool(const store::Column&)> matters_;
    /// None where there is no sweep, since a script may set what its plan does not name.
    std::optional<std::vector<store::Column>> columns_;
};

/// One result of a run's points, a number or an array, and what it reads in the dark. A number is an array of one here.
class Signal {
public:
    struct Reading {
        std::vector<double> values;      ///< None if the point lacks them.
        std::optional<double> error;     ///< Of a number that was averaged.
        std::optional<double> exposure;  ///< The detector's, in seconds.
        Conditions::Values settings;     ///< Those of the detector that its dark depends on.
    };

    struct Dark {
        Reading latest;
        int changes = 0;             ///< How many dark points have followed the first.
        double squared_changes = 0;  ///< The sum of the squares of a number's steps between them.
    };

    /// Refuses a formula of readings in a run that has dark points, since their darks cannot be taken off it.
    Signal(const yaml::Node& name, const RunLayout& layout);

    const store::Column& column() const { return column_; }
    /// Empty for a formula, and for whatever else has several sources.
    const std::string& detector() const { return detector_; }
    /// Whether it grows in proportion to the exposure.
    bool is_counts() const { return is_counts_; }
    bool is_per_pass() const { return is_per_pass_; }
    /// Whether a dark point holds only at one value of this parameter.
    bool has_dark_for_each(std::string_view parameter) const;

    /// What is computed from frames, directly or through other results, is absent where they clip.
    Reading read(const Observation& observation) const;
    bool needs_dark() const { return needs_dark_; }
    void remember_dark(const Observation& observation);
    /// Remembers the dark points that a resumed run has already.
    void recall_darks(store::Reader& reader, store::RunId run);
    /// The latest with the detector set as for `reading`. Null where there is nothing to subtract.
    /// Throws if the run has dark points, and none of them will do.
    const Dark* dark_for(const Reading& reading) const;
    std::vector<double> less_dark(const Reading& reading) const;

private:
    store::Column column_;
    std::string detector_;
    std::map<std::string, double> most_clipped_;  ///< By the results that say how much of its frames clips.
    bool is_counts_ = false;
    bool needs_dark_ = false;
    bool is_per_pass_ = false;
    Conditions settings_;
    std::map<Conditions::Values, Dark> darks_;
    Conditions::Values latest_settings_;
};

}  // namespace lightbench::daemon

#pragma once

#include <functional>

#include "calibration/record.hpp"
#include "sim/twin/fit/errors.hpp"

// What the twin says each error costs, and what moving a stage would win back.
namespace lightbench::calibration {

/// Forward PCC against the object, and efficiency, as means.
struct Quality {
    double pcc = 0;
    double efficiency = 0;
};

/// Scores the twin on a few objects, under any errors.
class Judge {
public:
    struct Case {
        Image object;
        Length wavelength;
    };

    /// `between_scores` may throw, to stop a long search.
    Judge(const twin::Design& design, std::vector<Case> cases, const twin::Twin& twin,
          std::function<void()> between_scores = {});

    Quality operator()(const twin::Errors& errors) const;
    /// The PCC without the steepest rays, at a quarter of the cost. It serves to find a best place, not to quote.
    double roughly(const twin::Errors& errors) const;
    const twin::Design& design() const { return design_; }

private:
    Quality score(const twin::Errors& errors, Length sampling) const;

    twin::Design design_;
    std::vector<Case> cases_;
    const twin::Twin& twin_;
    std::function<void()> between_scores_;
    mutable std::map<std::pair<twin::Errors, Length>, Quality> scored_;
};

/// Errors that belong together, such as a layer's x and y.
struct ErrorGroup {
    std::string key;  ///< Such as "layer2.offset", "etch", "gap2", "beam.tilt" or "object.gap".
    std::vector<twin::ErrorTerm> terms;
    bool is_movable = false;  ///< A stage could change it.
};

/// Those that bear on the forward image.
std::vector<ErrorGroup> error_groups(const twin::Design& design);
/// One of the errors in the group with this key, which has the group's label, dimension and owner.
twin::Parameter member_of_group(const std::string& key);
std::string label_of_group(const std::string& key);

/// What is lost to each group, as the errors are added to the design one after another. It is the mean of their own
/// order and the reverse, and the costs add up to the whole loss.
std::vector<Quality> costs_of(const std::vector<ErrorGroup>& groups, const twin::Errors& errors, const Judge& judge);

/// `errors`, with `terms` moved to where the forward PCC is highest.
twin::Errors best_place(const std::vector<twin::ErrorTerm>& terms, twin::Errors errors, const Judge& judge);

/// The forward PCC that each remedy wins back, after those before it. Together they give the design's.
struct Remedies {
    double stages = 0;  ///< Moving the terms that are `movable`.
    double bench = 0;   ///< Mending all else that is not the device's, such as the beam.
    double device = 0;  ///< What is then left, which only a new device can win back.
};

Remedies remedies_for(const twin::Errors& errors, const std::vector<twin::ErrorTerm>& movable, const Judge& judge);

/// Each group's key and its cost, from the values of a record `twin`. The costliest comes first.
std::vector<std::pair<std::string, Quality>> costs_in(const std::map<std::string, double>& values);

/// From the same, as clauses: how much of the loss its budget explains, and what would win it back.
std::vector<std::string> budget_verdicts(const std::map<std::string, double>& values);

}  // namespace lightbench::calibration

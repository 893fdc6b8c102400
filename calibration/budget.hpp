#pragma once

#include <optional>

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

    Judge(const twin::Design& design, std::vector<Case> cases, const twin::Twin& twin);

    Quality operator()(const twin::Errors& errors) const;
    const twin::Design& design() const { return design_; }

private:
    twin::Design design_;
    std::vector<Case> cases_;
    const twin::Twin& twin_;
    std::vector<double> bare_;  ///< The light in the field with the device out.
};

/// Errors that belong together, such as a layer's x and y.
struct ErrorGroup {
    std::string key;  ///< "layer2.offset", "etch", "gap2", "object.offset", "object.gap", "sensor.gap".
    std::vector<twin::ErrorTerm> terms;
    bool is_movable = false;  ///< A stage could change it.
};

/// Those that bear on the forward image.
std::vector<ErrorGroup> error_groups(const twin::Design& design);
std::string label_of_group(const std::string& key);

/// What is lost to a group: the mean of its cost alone and its cost on top of all the others.
Quality cost_of(const ErrorGroup& group, const twin::Errors& errors, const Judge& judge, Quality as_drawn,
                Quality as_fitted);

/// `errors`, with `terms` moved to where the forward PCC is highest.
twin::Errors best_place(const std::vector<twin::ErrorTerm>& terms, twin::Errors errors, const Judge& judge);

}  // namespace lightbench::calibration

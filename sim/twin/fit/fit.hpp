#pragma once

#include <functional>
#include <optional>
#include <span>

#include "sim/twin/fit/errors.hpp"

namespace lightbench::twin {

struct Capture {
    Field amplitude;  ///< Of the input's pixels.
    Length wavelength;
    Length bandwidth;
    Mounting mounting = Mounting::forward;
    Image image;  ///< Dark-subtracted, of unknown brightness.
    /// What each pixel makes of unit light, as under a colour mosaic; 0 leaves a pixel out. Empty where all are alike.
    Image response;
    std::optional<OutputPlane> sensor;  ///< In place of the design's output.
    bool held_out = false;              ///< It is scored, but takes no part in the fit.
    /// With no device in the beam. That ties the sensor to the object, which the device's own errors can mimic.
    bool device_out = false;
    std::optional<Length> distance;  ///< In place of the gap before the sensor, as in a focal stack.
};

struct FitOptions {
    Errors start;
    std::vector<Errors> guesses;   ///< Other places to start from, as changes to `start`. The likeliest is taken.
    bool device_is_known = false;  ///< Only the object and the sensor are fitted.
    Length wavelength_error;       ///< A standard error, common to all lines. It is carried into the margins.
    /// Called between steps. It may throw, to stop the fit.
    std::function<void()> between_steps;
    bool free_input = false;  ///< The complex field at the input plane is refined too.
};

struct FittedTerm {
    ErrorTerm term;
    double value = 0;
    double margin = 0;  ///< Half of the 95 % interval.
};

/// A term that the captures cannot support.
struct WithheldTerm {
    ErrorTerm term;
    double value = 0;  ///< What the fitted twin uses. It is not to be quoted.
    std::string why;
};

struct CaptureScore {
    double pcc_before = 0;  ///< With the twin from which the fit started.
    double pcc = 0;
    double pcc_without_noise = 0;    ///< What it would be, were the capture free of noise.
    std::optional<Length> distance;  ///< The gap before the sensor, as found.
    Image residual;                  ///< The capture less the twin, in standard deviations of the capture's noise.
};

struct Fit {
    std::vector<FittedTerm> terms;
    std::vector<WithheldTerm> withheld;
    std::vector<CaptureScore> scores;  ///< In the order of the captures.
    /// What the captures cannot tell apart, or say nothing about, as clauses.
    std::vector<std::string> ambiguities;
    /// Why the model does not explain the captures. If there is such a reason, the terms mean nothing.
    std::optional<std::string> unexplained;
    std::optional<Field> input;  ///< As refined, where it was free.

    /// Those of the fitted twin: withheld terms too.
    Errors errors() const;
};

/// Finds the errors under which the twin predicts the captures best.
Fit fit(const Design& design, std::span<const Capture> captures, const Twin& twin, const FitOptions& options = {});

}  // namespace lightbench::twin

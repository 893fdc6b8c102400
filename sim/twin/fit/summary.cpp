#include "sim/twin/fit/summary.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <nlohmann/json.hpp>

namespace lightbench::twin {
namespace {

/// None where the distance was not fitted, or is withheld.
std::optional<Length> distance_margin(const Fit& fit, std::size_t index) {
    const auto found =
        std::ranges::find(fit.terms, distance_term_name(index), [](const FittedTerm& each) { return each.term.name; });
    return found == fit.terms.end() ? std::nullopt : std::optional(Length::from_si(found->margin));
}

std::string distance_text(const Fit& fit, const Capture& capture, std::size_t index) {
    const std::optional<Length> distance = fit.scores[index].distance;
    if (fit.unexplained || !distance) return {};
    if (const auto margin = distance_margin(fit, index))
        return "  at " + error_text(distance->si(), margin->si(), Dimension::length);
    return capture.distance ? fmt::format("  taken to be at {:.5g} um", *distance / 1_um) : "";
}

}  // namespace

std::string distance_term_name(std::size_t index) { return fmt::format("capture{}.distance", index + 1); }

std::string fit_text(const Fit& fit, std::span<const Capture> captures, std::span<const std::string> names) {
    std::string text;
    if (!fit.unexplained) {
        if (!fit.terms.empty()) text += "Errors from the design, with 95 % intervals:\n";
        for (const FittedTerm& each : fit.terms) {
            text +=
                fmt::format("  {:<26}{}\n", each.term.name, error_text(each.value, each.margin, each.term.dimension()));
        }
        if (!fit.withheld.empty()) text += "Withheld:\n";
        for (const WithheldTerm& each : fit.withheld) text += fmt::format("  {:<26}{}\n", each.term.name, each.why);
        for (const std::string& ambiguity : fit.ambiguities) text += fmt::format("Note: {}.\n", ambiguity);
    }
    text += "PCC with the twin, before and after:\n";
    for (std::size_t index = 0; index < fit.scores.size(); ++index) {
        text += fmt::format("  {:.3f}  {:.3f}  {}  {}{}\n", fit.scores[index].pcc_before, fit.scores[index].pcc,
                            captures[index].held_out ? "held out" : "fitted  ", names[index],
                            distance_text(fit, captures[index], index));
    }
    if (std::ranges::none_of(captures, &Capture::held_out) &&
        std::ranges::none_of(captures, [](const Capture& capture) { return capture.distance.has_value(); }))
        text += "Note: none could be held out. Add captures of another object or wavelength.\n";
    return text;
}

nlohmann::ordered_json fit_json(const Fit& fit, std::span<const Capture> captures, std::span<const std::string> names) {
    nlohmann::ordered_json json{{"explained", !fit.unexplained}};
    if (!fit.unexplained) {
        for (const char* key : {"errors", "withheld"}) json[key] = nlohmann::ordered_json::object();
        for (const FittedTerm& each : fit.terms)
            json["errors"][each.term.name] = {{"value", each.value}, {"margin", each.margin}};
        for (const WithheldTerm& each : fit.withheld) json["withheld"][each.term.name] = each.why;
        json["ambiguities"] = fit.ambiguities;
    }
    for (std::size_t index = 0; index < fit.scores.size(); ++index) {
        const CaptureScore& score = fit.scores[index];
        nlohmann::ordered_json capture{{"capture", names[index]},
                                       {"held_out", captures[index].held_out},
                                       {"pcc_before", score.pcc_before},
                                       {"pcc", score.pcc}};
        if (score.distance && !fit.unexplained) capture["distance"] = score.distance->si();
        if (const auto margin = distance_margin(fit, index); margin && !fit.unexplained)
            capture["distance_margin"] = margin->si();
        json["captures"].push_back(std::move(capture));
    }
    return json;
}

}  // namespace lightbench::twin

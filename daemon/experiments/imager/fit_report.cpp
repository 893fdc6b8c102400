#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <ranges>

#include "calibration/budget.hpp"
#include "calibration/fit_record.hpp"
#include "daemon/experiments/imager/fit_findings.hpp"
#include "daemon/experiments/imager/imager.hpp"

namespace lightbench::daemon::report {
namespace {

using Rows = std::vector<std::vector<Html>>;
using Values = std::map<std::string, double>;

double value_or_nan(const Values& values, const std::string& name) {
    return values.contains(name) ? values.at(name) : NAN;
}

Html signed_text(double value, int digits, const char* unit) {
    const double rounded = std::round(value * std::pow(10, digits)) / std::pow(10, digits);
    return std::isfinite(value) ? fmt::format("{:+.{}f}{}", rounded + 0.0, digits, unit) : "\u2013";
}

Html budget_table(const Values& values) {
    const auto level = [&](const Html& label, const std::string& suffix) -> std::vector<Html> {
        const double efficiency = value_or_nan(values, "efficiency_" + suffix);
        return {tag("b", label), tag("b", fmt::format("{:.3f}", value_or_nan(values, "pcc_" + suffix))),
                tag("b", std::isfinite(efficiency) ? fmt::format("{:.1f} %", 100 * efficiency) : "\u2013")};
    };
    const auto change = [](const Html& label, double pcc, double efficiency) -> std::vector<Html> {
        return {label, signed_text(pcc, 3, ""), signed_text(100 * efficiency, 1, " %")};
    };
    Rows rows{level("As designed", "design")};
    double pcc = values.at("pcc_design");
    double efficiency = values.at("efficiency_design");
    for (const auto& [key, loss] : calibration::costs_in(values)) {
        const auto [cost, dimming] = loss;
        if (std::max(std::abs(cost), std::abs(dimming)) < 5e-4) continue;
        rows.push_back(change(calibration::label_of_group(key), -cost, -dimming));
        pcc -= cost;
        efficiency -= dimming;
    }
    rows.push_back(
        change("all else in the twin", values.at("pcc_fitted") - pcc, values.at("efficiency_fitted") - efficiency));
    rows.push_back(change("unexplained", values.at("pcc_capture") - values.at("pcc_fitted"),
                          values.at("efficiency_capture") - values.at("efficiency_fitted")));
    rows.push_back(level("As captured", "capture"));
    if (values.contains("pcc_aligned")) rows.push_back(level("After alignment", "aligned"));
    return tag("div", tag("h3", "Error budget, forward") + table("numbers", {"", "PCC", "Efficiency"}, rows));
}

Html best_move(const Values& values) {
    std::pair<double, std::string> best;
    for (const auto& [name, value] : values) {
        if (name.starts_with("gain.")) best = std::max(best, {value, name.substr(5)});
    }
    const auto& [gain, key] = best;
    if (gain < 0.002) return "No move of a stage would win back as much as 0.002 of PCC.";
    std::vector<double> moves;
    for (const auto& [name, value] : values) {
        const std::string part = key.ends_with("offset") ? "move.forward.object." : "move.forward." + key;
        if (name.starts_with(part) && name.ends_with("gap") == key.ends_with("gap")) moves.push_back(value * 1e6);
    }
    return fmt::format("The move that wins back most, {:.3f} of PCC, changes the {} by {:+.1f} um.", gain,
                       calibration::label_of_group(key), fmt::join(moves, ", "));
}

Html verdict_of(const calibration::Record& record) {
    const Values& values = record.values;
    if (!values.contains("held_out_pcc"))
        return record.summary.substr(0, record.summary.find(calibration::note_mark)) + ".";
    Html verdict = fmt::format(
        "On objects and lines that the fit did not see, capture and twin agree with a PCC of {:.3f}, and {:.3f} at "
        "sensor resolution. ",
        values.at("held_out_pcc"), values.at("held_out_pcc_sensor"));
    if (const auto clauses = calibration::budget_verdicts(values); !clauses.empty())
        verdict += fmt::format("Before any move, {}. ", fmt::join(clauses, "; "));
    verdict += best_move(values);
    if (record.subject.kind == "alignment") verdict += " Alignment then " + record.summary + ".";
    return verdict;
}

}  // namespace

Html fit_section(store::Reader& reader, std::span<const store::CalibrationEntry> entries) {
    const auto newest_first = std::views::reverse(entries);
    const auto found = std::ranges::find_if(newest_first, [](const store::CalibrationEntry& entry) {
        const std::string& kind = entry.record.subject.kind;
        return kind == "twin" || kind == "alignment" || kind == calibration::unexplained_kind;
    });
    if (found == newest_first.end()) return {};
    const auto record = reader.with_arrays(found->record);
    if (record->subject.kind == calibration::unexplained_kind) {
        return tag("section", tag("h2 id=fit", "The fit") +
                                  tag("p class='notice bad'", "No errors are given, because " + record->summary + ".") +
                                  residual_gallery(*record));
    }
    const bool has_budget = record->values.contains("pcc_design");
    return tag(
        "section",
        tag("h2 id=fit", has_budget ? "Fit and error budget" : "The fit") + tag("p", verdict_of(*record)) +
            tag("div class=beside", (has_budget ? budget_table(record->values) : Html()) + error_tables(*record)) +
            tag("p class=note",
                fmt::format("From calibration record {}. Errors are the real value less the design's, with 95 % "
                            "intervals, and count from the first layer.",
                            record->id)) +
            fit_notes(*record) + residual_gallery(*record));
}

}  // namespace lightbench::daemon::report

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>

#include "common/overwrite.hpp"
#include "common/proportion.hpp"
#include "common/svg_plot.hpp"
#include "sim/twin/program/study.hpp"

namespace lightbench::twin {
namespace {

using Json = nlohmann::ordered_json;

/// `value` in `format`, or `absent` for NaN.
std::string shown(double value, std::string_view format, const char* absent) {
    return std::isnan(value) ? absent : fmt::format(fmt::runtime(format), value);
}

std::string printed(const Measure& measure, double value) {
    if (measure.dimension == Dimension::fraction) return shown(100 * value, "{:.1f} %", "-");
    return shown(value, measure.dimension == Dimension::decibels ? "{:.1f} dB" : "{:.3f}", "-");
}

/// A study's result in each of its forms.
struct Report {
    const Measures& measures;
    Json json;
    std::string text;
    FileSet::Contents files;

    std::size_t columns() const { return measures.list.size(); }

    void add_heading(std::string_view first_column) {
        text += fmt::format("{:<28}", first_column);
        for (const Measure& measure : measures.list) text += fmt::format("{:>{}}", measure.heading, measure.width);
        text += '\n';
    }

    void add_line(std::string_view label, const Values& values) {
        text += fmt::format("{:<28}", label);
        for (std::size_t column = 0; column < columns(); ++column)
            text += fmt::format("{:>{}}", printed(measures.list[column], values[column]), measures.list[column].width);
        text += '\n';
    }

    void add_row(const std::string& file, std::string_view headers, std::string_view cells, const Values& values) {
        if (!files.contains(file)) files[file] = fmt::format("{},{}\n", headers, fmt::join(measures.names(), ","));
        files[file] += cells;
        for (const double value : values) files[file] += "," + shown(value, "{:.6g}", "");
        files[file] += '\n';
    }

    Json json_of(const Values& values, Json object = Json::object()) const {
        for (std::size_t column = 0; column < columns(); ++column) {
            if (!std::isnan(values[column])) object[measures.list[column].name] = values[column];
        }
        return object;
    }

    void deliver(const Reporting& reporting) const {
        fmt::print("{}", reporting.json ? json.dump() + "\n" : text);
        if (!reporting.out.empty()) write_files(reporting.out, files);
    }
};

/// Why a PCC is absent or rests on fewer images. Empty if none does.
std::string note_on_pcc(const Study& study, const std::vector<Values>& cases) {
    if (study.is_of_slab) return "";
    if (study.uniform_objects == study.objects) return "There is no PCC, since every object is uniform.";
    std::vector<std::string> notes;
    if (study.uniform_objects > 0) {
        notes.push_back(fmt::format("The PCCs leave out the uniform objects, which have none: {} of {}.",
                                    study.uniform_objects, study.objects));
    }
    if (const Values worst = study.measures().worst_of(cases); std::isnan(worst[forward_pcc] + worst[backward_pcc]))
        notes.emplace_back("A PCC is absent where an image is uniform, as when no light reaches the sensor.");
    return fmt::format("{}", fmt::join(notes, " "));
}

void add_imager_plots(const Study& study, const std::vector<Values>& cases, Report& report) {
    std::array<Series, all_figures.size()> curves;
    for (const Figure figure : all_figures) {
        Series& curve = curves[figure];
        curve.name = sense_of(figure) > 0 ? "forward" : "backward";
        for (std::size_t index = 0; index < cases.size(); ++index)
            curve.points.push_back(
                {study.wavelengths[index] / 1_nm, cases[index][figure] * (is_efficiency(figure) ? 100 : 1)});
        std::ranges::sort(curve.points, {}, &Series::Point::x);
    }
    report.files["pcc.svg"] = to_svg({"Simulated image against object",
                                      "wavelength (nm)",
                                      "PCC (backward, in magnitude)",
                                      {curves[forward_pcc], curves[backward_pcc]},
                                      {0, 1}});
    report.files["efficiency.svg"] = to_svg({"Simulated efficiency",
                                             "wavelength (nm)",
                                             "efficiency (%)",
                                             {curves[forward_efficiency], curves[backward_efficiency]},
                                             {0}});
}

void add_evaluation(const Study& study, const std::vector<Values>& cases, Report& report) {
    report.add_heading("wavelength");
    for (std::size_t index = 0; index < cases.size(); ++index) {
        const Length wavelength = study.wavelengths[index];
        report.json["wavelengths"].push_back(report.json_of(cases[index], {{"wavelength", wavelength.si()}}));
        report.add_line(format_named("wavelength", wavelength.si(), Dimension::length), cases[index]);
        report.add_row("figures.csv", "wavelength (nm)", fmt::format("{:.9g}", wavelength / 1_nm), cases[index]);
    }
    const Values worst = report.measures.worst_of(cases);
    report.json["worst"] = report.json_of(worst);
    report.add_line("worst", worst);
    if (!study.is_of_slab) add_imager_plots(study, cases, report);
}

void add_sensitivity(const Study::Tolerance& tolerance, const std::vector<Values>& cases, Report& report) {
    report.text += '\n';
    report.add_heading("change from one error alone");
    Plot plot{"What each error alone does, at its worse end",
              "",
              fmt::format("change in {}", report.measures.list[0].heading),
              {{.marks = Series::Marks::points}},
              {0}};
    for (std::size_t index = 0; index < tolerance.errors.size(); ++index) {
        const auto& [name, dimension, range] = tolerance.errors[index];
        Values change = report.measures.worst_of({&cases[1 + 2 * index], 2});
        for (std::size_t column = 0; column < change.size(); ++column) change[column] -= cases[0][column];
        report.json["sensitivity"].push_back(report.json_of(change, {{"error", name}, {"range", range}}));
        report.add_line(fmt::format("{} +/- {}", name, format_named(name, range, dimension)), change);
        report.add_row("sensitivity.csv", "error,range",
                       fmt::format("{},{}", name, format_named(name, range, dimension)), change);
        plot.x_names.push_back(name);
        plot.series[0].points.push_back({static_cast<double>(index), change[0]});
    }
    report.files["sensitivity.svg"] = to_svg(plot);
}

void add_yield(const Study::Tolerance& tolerance, std::span<const Values> trials, Report& report) {
    std::vector<std::string> rules;
    std::vector<bool> passes(trials.size(), true);
    for (std::size_t column = 0; column < report.columns(); ++column) {
        const auto limit = tolerance.limits[column];
        if (!limit) continue;
        const Measure& measure = report.measures.list[column];
        rules.push_back(fmt::format("{} at {} {:.6g}", measure.name, measure.sense > 0 ? "least" : "most", *limit));
        report.json["limits"][measure.name] = *limit;
        for (std::size_t index = 0; index < trials.size(); ++index) {
            if (measure.merit(trials[index][column]) < measure.merit(*limit)) passes[index] = false;
        }
    }
    for (std::size_t index = 0; const bool is_good : passes) {
        report.json["trials"].push_back(report.json_of(trials[index], {{"passes", is_good}}));
        report.add_row("trials.csv", "trial,passes", fmt::format("{},{}", index, is_good), trials[index]);
        ++index;
    }
    const long passed = std::count(passes.begin(), passes.end(), true);
    const auto [low, high] = Proportion{passed, std::ssize(trials)}.interval();
    const double share = static_cast<double>(passed) / static_cast<double>(trials.size());
    report.json["yield"] = share;
    report.json["yield_interval"] = std::array{low, high};
    report.text += fmt::format("\nSimulated yield: {:.1f} % of {} trials (95 % interval {:.1f} to {:.1f} %) have {}\n",
                               100 * share, trials.size(), 100 * low, 100 * high, fmt::join(rules, ", "));
}

void add_tolerance(const Study::Tolerance& tolerance, const std::vector<Values>& cases, Report& report) {
    const auto trials = std::span(cases).last(tolerance.trials);
    Plot shares{"Spread over the trials", "share of trials that are worse (%)", "figure", {}, {0, 1}};
    Plot decibels{shares.title, shares.x_label, "dB", {}, {0}};
    Values median(report.columns());
    for (std::size_t column = 0; column < report.columns(); ++column) {
        const Measure& measure = report.measures.list[column];
        std::vector<double> sorted(trials.size());
        std::ranges::transform(trials, sorted.begin(), [&](const Values& values) { return values[column]; });
        std::ranges::sort(sorted, {}, [&](double value) { return measure.merit(value); });
        median[column] = (sorted[(sorted.size() - 1) / 2] + sorted[sorted.size() / 2]) / 2;
        Plot& plot = measure.dimension == Dimension::decibels ? decibels : shares;
        Series& series =
            plot.series.emplace_back(Series{.name = std::string(measure.name), .marks = Series::Marks::line});
        for (int rank = 0; rank < tolerance.trials; ++rank)
            series.points.push_back({100.0 * rank / tolerance.trials, sorted[rank]});
    }
    report.files["trials.svg"] = to_svg(shares);
    if (!decibels.series.empty()) report.files["trials-db.svg"] = to_svg(decibels);

    report.add_heading("at the worst wavelength");
    for (const auto& [name, values] :
         {std::pair{"nominal", cases[0]}, {"median", median}, {"worst", report.measures.worst_of(trials)}}) {
        report.json[name] = report.json_of(values);
        report.add_line(name, values);
    }
    add_sensitivity(tolerance, cases, report);
    add_yield(tolerance, trials, report);
}

Study study_in(const Json& json) {
    Study study{json.at("study")};
    study.is_of_slab = json.value("slab", false);
    const std::size_t columns = study.measures().list.size();
    for (const double wavelength : json.at("wavelengths")) study.wavelengths.push_back(Length::from_si(wavelength));
    for (const Json& figures : json.at("cases")) {
        study.cases.emplace_back();
        if (figures.is_null()) continue;
        Values& values = study.cases.back().emplace();
        for (std::size_t column = 0; column < columns; ++column)
            values.push_back(figures.at(column).is_null() ? NAN : figures[column].get<double>());
    }
    study.objects = json.at("objects");
    study.uniform_objects = json.at("uniform_objects");
    std::size_t cases = study.wavelengths.size();
    if (json.contains("trials")) {
        auto& tolerance = study.tolerance.emplace(Study::Tolerance{.trials = json.at("trials")});
        for (const Json& error : json.at("errors"))
            tolerance.errors.push_back({error.at(0), dimension_of(error.at(1).get<std::string>()), error.at(2)});
        for (std::size_t column = 0; column < columns; ++column) {
            const Json& limit = json.at("limits").at(column);
            tolerance.limits.push_back(limit.is_null() ? std::nullopt : std::optional(limit.get<double>()));
        }
        cases = tolerance.trials < 1 ? 0 : 1 + 2 * tolerance.errors.size() + tolerance.trials;
    }
    if (cases == 0 || cases != study.cases.size()) throw std::length_error("cases");
    return study;
}

}  // namespace

std::string share_json(const Study& study) {
    Json json{{"study", study.fingerprint}, {"objects", study.objects}, {"uniform_objects", study.uniform_objects}};
    if (study.is_of_slab) json["slab"] = true;
    for (const Length wavelength : study.wavelengths) json["wavelengths"].push_back(wavelength.si());
    if (study.tolerance) {
        json["trials"] = study.tolerance->trials;
        for (const auto& [name, dimension, range] : study.tolerance->errors)
            json["errors"].push_back({name, si_unit(dimension), range});
        for (const auto& limit : study.tolerance->limits) json["limits"].push_back(limit ? Json(*limit) : Json());
    }
    for (const auto& figures : study.cases) json["cases"].push_back(figures ? Json(*figures) : Json());
    return json.dump();
}

void add_share(std::optional<Study>& study, const File& file) {
    Study share;
    try {
        share = study_in(Json::parse(file.bytes()));
    } catch (const std::exception&) {
        throw Error(Cause::bad_input, "this is not a whole share of a study",
                    "Give what evaluate or tolerance printed with --share", {file.path()});
    }
    if (!study) study = share;
    if (share.fingerprint != study->fingerprint || share.cases.size() != study->cases.size() ||
        share.is_of_slab != study->is_of_slab) {
        throw Error(Cause::bad_input, "this share belongs to another study than the first",
                    "Run every share with the same design, images and options", {file.path()});
    }
    for (std::size_t index = 0; index < share.cases.size(); ++index) {
        if (share.cases[index]) study->cases[index] = share.cases[index];
    }
}

void report(const Study& study, const Reporting& reporting) {
    std::vector<Values> cases(study.cases.size());
    std::ranges::transform(study.cases, cases.begin(), [](const auto& figures) { return figures.value(); });
    Report result{study.measures()};
    if (study.tolerance) {
        add_tolerance(*study.tolerance, cases, result);
    } else {
        add_evaluation(study, cases, result);
    }
    if (const std::string note = note_on_pcc(study, cases); !note.empty()) {
        result.json["note"] = note;
        result.text += note + '\n';
    }
    result.deliver(reporting);
}

}  // namespace lightbench::twin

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

/// A study's result in each of its forms.
struct Report {
    Json json;
    std::string text;
    FileSet::Contents files;

    void add_heading(std::string_view first_column) {
        text += fmt::format("{:<28}{:>12}{:>16}{:>14}{:>15}\n", first_column, "forward PCC", "|backward PCC|",
                            "forward eff.", "backward eff.");
    }

    void add_line(std::string_view label, const Figures& f) {
        text += fmt::format("{:<28}{:>12}{:>16}{:>12.1f} %{:>13.1f} %\n", label, shown(f[forward_pcc], "{:.3f}", "-"),
                            shown(f[backward_pcc], "{:.3f}", "-"), 100 * f[forward_efficiency],
                            100 * f[backward_efficiency]);
    }

    void add_row(const std::string& file, std::string_view headers, std::string_view cells, const Figures& figures) {
        if (!files.contains(file)) files[file] = fmt::format("{},{}\n", headers, fmt::join(figure_names, ","));
        files[file] += cells;
        for (const double figure : figures) files[file] += "," + shown(figure, "{:.6g}", "");
        files[file] += '\n';
    }

    void deliver(const Reporting& reporting) const {
        fmt::print("{}", reporting.json ? json.dump() + "\n" : text);
        if (!reporting.out.empty()) write_files(reporting.out, files);
    }
};

Json json_of(const Figures& figures, Json object = Json::object()) {
    for (const Figure figure : all_figures) {
        if (!std::isnan(figures[figure])) object[figure_names[figure]] = figures[figure];
    }
    return object;
}

/// Why a PCC is absent or rests on fewer images. Empty if none does.
std::string note_on_pcc(const Study& study, const std::vector<Figures>& cases) {
    if (study.uniform_objects == study.objects) return "There is no PCC, since every object is uniform.";
    std::vector<std::string> notes;
    if (study.uniform_objects > 0) {
        notes.push_back(fmt::format("The PCCs leave out the uniform objects, which have none: {} of {}.",
                                    study.uniform_objects, study.objects));
    }
    if (const Figures worst = worst_of(cases); std::isnan(worst[forward_pcc] + worst[backward_pcc]))
        notes.emplace_back("A PCC is absent where an image is uniform, as when no light reaches the sensor.");
    return fmt::format("{}", fmt::join(notes, " "));
}

Report evaluation_report(const Study& study, const std::vector<Figures>& cases) {
    Report report;
    report.add_heading("wavelength");
    std::array<Series, all_figures.size()> curves;
    for (std::size_t index = 0; index < cases.size(); ++index) {
        const Length wavelength = study.wavelengths[index];
        report.json["wavelengths"].push_back(json_of(cases[index], {{"wavelength", wavelength.si()}}));
        report.add_line(to_string(wavelength), cases[index]);
        report.add_row("figures.csv", "wavelength (nm)", fmt::format("{:.9g}", wavelength / 1_nm), cases[index]);
        for (const Figure figure : all_figures) {
            curves[figure].name = sense_of(figure) > 0 ? "forward" : "backward";
            curves[figure].points.push_back(
                {wavelength / 1_nm, cases[index][figure] * (is_efficiency(figure) ? 100 : 1)});
        }
    }
    report.json["worst"] = json_of(worst_of(cases));
    report.add_line("worst", worst_of(cases));
    for (Series& curve : curves) std::ranges::sort(curve.points, {}, &Series::Point::x);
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
    return report;
}

void add_sensitivity(const Study::Tolerance& tolerance, const std::vector<Figures>& cases, Report& report) {
    report.text += '\n';
    report.add_heading("change from one error alone");
    Plot plot{"What each error alone does, at its worse end",
              "",
              "change in forward PCC",
              {{.marks = Series::Marks::points}},
              {0}};
    for (std::size_t index = 0; index < tolerance.errors.size(); ++index) {
        const auto& [name, dimension, range] = tolerance.errors[index];
        Figures change = worst_of({&cases[1 + 2 * index], 2});
        for (const Figure figure : all_figures) change[figure] -= cases[0][figure];
        report.json["sensitivity"].push_back(json_of(change, {{"error", name}, {"range", range}}));
        report.add_line(fmt::format("{} +/- {}", name, format_named(name, range, dimension)), change);
        report.add_row("sensitivity.csv", "error,range",
                       fmt::format("{},{}", name, format_named(name, range, dimension)), change);
        plot.x_names.push_back(name);
        plot.series[0].points.push_back({static_cast<double>(index), change[forward_pcc]});
    }
    report.files["sensitivity.svg"] = to_svg(plot);
}

void add_yield(const Study::Tolerance& tolerance, std::span<const Figures> trials, Report& report) {
    std::vector<std::string> rules;
    for (const Figure figure : all_figures) {
        if (const auto limit = tolerance.limits[figure]) {
            rules.push_back(
                fmt::format("{} at {} {:.6g}", figure_names[figure], sense_of(figure) > 0 ? "least" : "most", *limit));
            report.json["limits"][figure_names[figure]] = *limit;
        }
    }
    int passed = 0;
    for (std::size_t index = 0; index < trials.size(); ++index) {
        const bool passes = std::ranges::all_of(all_figures, [&](Figure figure) {
            return !tolerance.limits[figure] ||
                   sense_of(figure) * (trials[index][figure] - *tolerance.limits[figure]) >= 0;
        });
        passed += passes ? 1 : 0;
        report.json["trials"].push_back(json_of(trials[index], {{"passes", passes}}));
        report.add_row("trials.csv", "trial,passes", fmt::format("{},{}", index, passes), trials[index]);
    }
    const auto [low, high] = Proportion{static_cast<long>(passed), std::ssize(trials)}.interval();
    const std::array interval{low, high};
    const auto count = static_cast<double>(trials.size());
    report.json["yield"] = passed / count;
    report.json["yield_interval"] = interval;
    report.text +=
        fmt::format("\nSimulated yield: {:.1f} % of {} trials (95 % interval {:.1f} to {:.1f} %) have {}\n",
                    100 * passed / count, trials.size(), 100 * interval[0], 100 * interval[1], fmt::join(rules, ", "));
}

Report tolerance_report(const Study::Tolerance& tolerance, const std::vector<Figures>& cases) {
    const auto trials = std::span(cases).last(tolerance.trials);
    Plot spread{"Spread over the trials", "share of trials that are worse (%)", "figure", {}, {0, 1}};
    Figures median{};
    for (const Figure figure : all_figures) {
        std::vector<Figures> sorted(trials.begin(), trials.end());
        std::ranges::sort(sorted, {}, [&](const Figures& figures) { return merit_of(figures, figure); });
        median[figure] = (sorted[(sorted.size() - 1) / 2][figure] + sorted[sorted.size() / 2][figure]) / 2;
        Series& series = spread.series.emplace_back(Series{.name = figure_names[figure], .marks = Series::Marks::line});
        for (int rank = 0; rank < tolerance.trials; ++rank)
            series.points.push_back({100.0 * rank / tolerance.trials, sorted[rank][figure]});
    }

    Report report{.files = {{"trials.svg", to_svg(spread)}}};
    report.add_heading("at the worst wavelength");
    for (const auto& [name, figures] :
         {std::pair{"nominal", cases[0]}, {"median", median}, {"worst", worst_of(trials)}}) {
        report.json[name] = json_of(figures);
        report.add_line(name, figures);
    }
    add_sensitivity(tolerance, cases, report);
    add_yield(tolerance, trials, report);
    return report;
}

Study study_in(const Json& json) {
    Study study{json.at("study")};
    for (const double wavelength : json.at("wavelengths")) study.wavelengths.push_back(Length::from_si(wavelength));
    for (const Json& figures : json.at("cases")) {
        study.cases.emplace_back();
        if (figures.is_null()) continue;
        Figures& values = study.cases.back().emplace();
        for (const Figure figure : all_figures)
            values[figure] = figures.at(figure).is_null() ? NAN : figures[figure].get<double>();
    }
    study.objects = json.at("objects");
    study.uniform_objects = json.at("uniform_objects");
    std::size_t cases = study.wavelengths.size();
    if (json.contains("trials")) {
        auto& tolerance = study.tolerance.emplace(Study::Tolerance{.trials = json.at("trials")});
        for (const Json& error : json.at("errors"))
            tolerance.errors.push_back({error.at(0), dimension_of(error.at(1).get<std::string>()), error.at(2)});
        for (const Figure figure : all_figures) {
            if (const Json& limit = json.at("limits").at(figure); !limit.is_null())
                tolerance.limits[figure] = limit.get<double>();
        }
        cases = tolerance.trials < 1 ? 0 : 1 + 2 * tolerance.errors.size() + tolerance.trials;
    }
    if (cases == 0 || cases != study.cases.size()) throw std::length_error("cases");
    return study;
}

}  // namespace

std::string share_json(const Study& study) {
    Json json{{"study", study.fingerprint}, {"objects", study.objects}, {"uniform_objects", study.uniform_objects}};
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
    if (share.fingerprint != study->fingerprint || share.cases.size() != study->cases.size()) {
        throw Error(Cause::bad_input, "this share belongs to another study than the first",
                    "Run every share with the same design, images and options", {file.path()});
    }
    for (std::size_t index = 0; index < share.cases.size(); ++index) {
        if (share.cases[index]) study->cases[index] = share.cases[index];
    }
}

void report(const Study& study, const Reporting& reporting) {
    std::vector<Figures> cases(study.cases.size());
    std::ranges::transform(study.cases, cases.begin(), [](const auto& figures) { return figures.value(); });
    Report result = study.tolerance ? tolerance_report(*study.tolerance, cases) : evaluation_report(study, cases);
    if (const std::string note = note_on_pcc(study, cases); !note.empty()) {
        result.json["note"] = note;
        result.text += note + '\n';
    }
    result.deliver(reporting);
}

void report(std::span<const Length> wavelengths, std::span<const PortFigures> figures, const Reporting& reporting) {
    Report result{.text = fmt::format("{:<14}{:>10}{:>11}{:>12}\n", "wavelength", "accuracy", "loss", "isolation")};
    std::string& table = result.files["figures.csv"] = "wavelength (nm),accuracy,loss_db,isolation_db\n";
    for (std::size_t index = 0; index < figures.size(); ++index) {
        const auto [accuracy, loss, isolation] = figures[index];
        const Length wavelength = wavelengths[index];
        result.json["wavelengths"].push_back(
            {{"wavelength", wavelength.si()}, {"accuracy", accuracy}, {"loss_db", loss}, {"isolation_db", isolation}});
        result.text += fmt::format("{:<14}{:>8.1f} %{:>8.1f} dB{:>9.1f} dB\n",
                                   format_named("wavelength", wavelength.si(), Dimension::length), 100 * accuracy, loss,
                                   isolation);
        table += fmt::format("{:.9g},{:.6g},{:.6g},{:.6g}\n", wavelength / 1_nm, accuracy, loss, isolation);
    }
    result.deliver(reporting);
}

}  // namespace lightbench::twin

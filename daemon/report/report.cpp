#include "daemon/report/report.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <span>
#include <utility>

#include "daemon/bench/experiment.hpp"
#include "daemon/report/findings.hpp"
#include "daemon/report/overlay.hpp"
#include "daemon/report/sections.hpp"
#include "daemon/report/style.hpp"

namespace lightbench::daemon {
namespace {

using namespace report;

constexpr std::size_t most_runs = 100;
constexpr std::size_t most_table_rows = 200;

std::string title_of(const store::Run& run) {
    return fmt::format("Run {}{}{}", run.id, run.name.empty() ? "" : ": ", run.name);
}

Html link_to(const store::Run& run) { return tag(fmt::format("a href=#run{}", run.id), title_of(run)); }

Html facts_of(const RunData& data) {
    const store::Run& run = data.run;
    std::string facts = fmt::format("{} point{}", run.points, run.points == 1 ? "" : "s");
    if (run.planned_points > run.points) facts += fmt::format(" of {}", run.planned_points);
    if (run.started > 0) facts += " \u00B7 " + utc_text(run.started);
    if (run.started > 0 && run.ended > run.started) facts += fmt::format(" \u00B7 {:.1f} s", run.ended - run.started);
    for (const std::string& name : run.tags) facts += " \u00B7 #" + name;
    for (const auto& [name, value] : data.fields) facts += fmt::format(" \u00B7 {}: {}", name, value);
    const bool completed = run.status == store::Status::completed;
    Html html = tag("p class=facts",
                    tag(completed ? "span class=badge" : "span class='badge bad'", store::name_of(run.status)) +
                        (run.is_virtual ? tag("span class='badge simulated'", "simulated") : Html()) + facts);
    if (!completed && !run.message.empty()) html += tag("p class='notice bad'", "It stopped short: " + run.message);
    if (data.stride > 1)
        html += tag("p class=note", fmt::format("The figures and plots use one point in every {}.", data.stride));
    return html;
}

Html notice_of(const RunData& data, const Variable& fault, const std::vector<std::size_t>& rows,
               std::string_view what) {
    constexpr std::size_t most_causes = 5;
    if (rows.empty()) return {};
    Html causes;
    for (const std::size_t row : std::span(rows).first(std::min(rows.size(), most_causes)))
        causes += tag("li", fmt::format("Point {}: {}", data.points[row], fault.text(fault.values[row])));
    return tag("div class='notice bad'", fmt::format("{} of {} points {}{}", rows.size(), data.points.size(), what,
                                                     rows.size() > most_causes ? ". The first are:" : ":") +
                                             tag("ul", causes));
}

Html faults_of(const RunData& data, const Findings& findings) {
    const Variable* fault = data.find("fault", store::Role::about);
    if (fault == nullptr || !fault->is_text()) return {};
    std::vector<std::size_t> unscored;
    std::vector<std::size_t> incomplete;
    for (std::size_t row = 0; row < data.points.size(); ++row) {
        if (std::isnan(fault->values[row])) continue;
        (findings.is_scored && !findings.is_scored(row) ? unscored : incomplete).push_back(row);
    }
    return notice_of(data, *fault, unscored, "have no scores, and " + findings.unscored) +
           notice_of(data, *fault, incomplete, "lack a value");
}

Html rejections_of(const RunData& data) {
    if (data.rejected.empty()) return {};
    Html reasons;
    for (std::size_t listed = 0; const auto& [point, reason] : data.rejected) {
        if (++listed <= most_table_rows) reasons += tag("li", fmt::format("Point {}: {}", point, reason));
    }
    const std::string summary =
        fmt::format("Rejected, and left out: {} of {} points", data.rejected.size(), data.run.points);
    return tag("details", tag("summary", summary) + tag("ul", reasons)) +
           tag("p class=note",
               "What was computed from several points before one was rejected, such as a fit, still "
               "rests on that point. 'lightbench reprocess' makes the plan's fits again without it.");
}

Html values_of(const RunData& data) {
    Rows rows;
    for (const Variable& variable : data.variables) {
        const Statistics all = statistics_of(variable.values);
        if (variable.column.role != store::Role::result || all.count == 0 || rows.size() == most_table_rows) continue;
        if (variable.is_text()) {
            rows.push_back({variable.column.name, all.most > all.least ? "various" : variable.text(all.least), "", ""});
        } else {
            rows.push_back(
                {variable.column.name, variable.text(all.mean()), variable.text(all.least), variable.text(all.most)});
        }
    }
    return rows.empty() ? Html() : table("numbers", {"Value", "Mean", "Least", "Most"}, rows);
}

Html provenance_of(const store::Run& run, std::span<const store::CalibrationEntry> used) {
    Rows rows{{"software", run.software}};
    if (!run.plan_path.empty()) rows.push_back({"plan", run.plan_path});
    if (!run.bench_path.empty()) rows.push_back({"bench", run.bench_path});
    for (const auto& [name, value] : run.bench) rows.push_back({name, value});
    std::string ids;
    for (const store::CalibrationEntry& entry : used)
        ids += (ids.empty() ? "" : ", ") + std::to_string(entry.record.id);
    if (!ids.empty()) rows.push_back({"calibration records", ids});
    return table("records", {}, rows);
}

Html notes_of(store::Reader& reader, store::RunId run) {
    Html notes;
    for (const store::Event& event : reader.events(run)) {
        if (event.action == "note") notes += tag("blockquote", event.detail);
    }
    return notes;
}

Html section_of(const RunData& data, const Findings& findings, std::span<const store::CalibrationEntry> used) {
    Html body = tag(fmt::format("h2 id=run{}", data.run.id), title_of(data.run)) + facts_of(data) +
                notes_of(findings.reader, data.run.id) + faults_of(data, findings) + rejections_of(data) +
                (data.rejected.empty() ? sweep_fit_tables(data)
                                       : sweep_fit_tables(RunData(findings.reader, data.run.id, true)));
    body += findings.body.empty() ? reading_plots(findings.reader, data) + frame_gallery(findings.reader, data)
                                  : findings.body + own_result_plots(findings.reader, data);
    if (const Html values = values_of(data); !values.empty())
        body += tag(findings.body.empty() ? "details open" : "details", tag("summary", "Values") + values);
    body += tag("details", tag("summary", "Provenance") + provenance_of(data.run, used));
    return tag("section", body) + "\n";
}

/// The runs, each followed by the fit that its scores rest on, or else by the newest fit of its captures.
std::vector<std::int64_t> with_their_fits(store::Reader& reader, std::span<const std::int64_t> asked) {
    std::vector<store::Run> fits = reader.runs({.status = "completed"});
    std::erase_if(fits, [](const store::Run& run) { return run.kind != "fit"; });
    std::vector<std::int64_t> runs;
    for (const std::int64_t id : asked) {
        runs.push_back(id);
        const std::vector<store::CalibrationEntry> used = reader.calibrations(id);
        const auto newest = std::find_if(fits.rbegin(), fits.rend(), [&](const store::Run& fit) {
            return fit.parent == id || std::ranges::count(used, fit.id, &store::CalibrationEntry::run) > 0;
        });
        if (newest != fits.rend() && std::ranges::count(asked, newest->id) + std::ranges::count(runs, newest->id) == 0)
            runs.push_back(newest->id);
    }
    return runs;
}

/// Says so where a run's scores are older than the fit that the report shows.
Html fit_pending(store::Reader& reader, const store::Run& run, std::span<const std::int64_t> runs) {
    const auto is_its_fit = [&](std::int64_t id) {
        const store::Run other = reader.run(id);
        return other.kind == "fit" && other.parent == run.id && other.status == store::Status::completed;
    };
    if (std::ranges::none_of(runs, is_its_fit)) return {};
    return tag("p class=note", fmt::format("The scores of run {0} are from before its fit. 'lightbench reprocess {0}' "
                                           "computes them with the fitted twin.",
                                           run.id));
}

}  // namespace

std::string render_report(store::Reader& reader, std::span<const std::int64_t> asked) {
    if (asked.empty()) throw Error(Cause::not_found, "there is no run to report on", "Run a plan first");
    if (asked.size() > most_runs) throw Error(Cause::too_large, "a report holds up to 100 runs", "Name fewer");
    const std::vector<std::int64_t> runs = with_their_fits(reader, asked);
    std::map<std::int64_t, store::CalibrationEntry> records;
    for (store::CalibrationEntry& entry : reader.calibrations()) {
        if (std::ranges::count(runs, entry.run) > 0) records.emplace(entry.record.id, std::move(entry));
    }
    Html sections;
    Html contents;
    Html pending;
    Overlay overlay;
    std::vector<std::pair<Html (*)(const Rows&), Rows>> summaries;
    std::vector<std::int64_t> simulated;
    for (const std::int64_t id : runs) {
        const RunData data(reader, id);
        const std::vector<store::CalibrationEntry> used = reader.calibrations(id);
        for (const store::CalibrationEntry& entry : used) records.emplace(entry.record.id, entry);
        Findings findings{reader};
        for (const ExperimentKind& kind : experiment_kinds()) {
            if (kind.report != nullptr) kind.report(data, findings);
        }
        sections += section_of(data, findings, used);
        if (asked.size() > 1) overlay.add(reader, data);
        contents += link_to(data.run);
        pending += fit_pending(reader, data.run, runs);
        Html name = link_to(data.run);
        for (std::vector<Html>& row : findings.summary_rows) {
            row.insert(row.begin(), std::exchange(name, {}));
            auto table = std::ranges::find(summaries, findings.summarize, [](const auto& each) { return each.first; });
            if (table == summaries.end()) table = summaries.emplace(table, findings.summarize, Rows());
            table->second.push_back(std::move(row));
        }
        if (data.run.is_virtual) simulated.push_back(id);
    }
    std::vector<store::CalibrationEntry> entries;
    entries.reserve(records.size());
    for (auto& [id, entry] : records) entries.push_back(std::move(entry));

    const std::string title =
        asked.size() == 1 ? title_of(reader.run(asked.front())) : fmt::format("{} runs", asked.size());
    Html header = tag("h1", "Lightbench report");
    if (!simulated.empty()) {
        const std::string which =
            simulated.size() == runs.size()
                ? "Everything here"
                : fmt::format("The data of run{} {}", simulated.size() > 1 ? "s" : "", fmt::join(simulated, ", "));
        header += tag("p class='notice simulated'",
                      tag("b", "Simulated. ") + which + " comes from virtual instruments, and is not a measurement.");
    }
    Html summary;
    for (const auto& [summarize, rows] : summaries) summary += summarize(rows);
    Html fit;
    for (const ExperimentKind& kind : experiment_kinds()) {
        if (kind.report_records != nullptr) fit += kind.report_records(reader, entries);
    }
    const Html together = overlay.section();
    if (!together.empty()) contents += tag("a href=#overlay", "The runs together");
    if (!fit.empty()) contents += tag("a href=#fit", "The fit");
    if (!entries.empty()) contents += tag("a href=#calibrations", "Calibrations");
    if (runs.size() > 1) header += tag("nav", contents);
    const Html head = Html::trusted(std::string(page_head)) + tag("title", "Lightbench: " + title);
    const Html body = tag("header", header) +
                      tag("main", summary + pending + together + fit + sections + calibration_section(entries));
    return "<!doctype html>\n" + tag("html lang=en", tag("head", head) + tag("body", body)).markup() + "\n";
}

}  // namespace lightbench::daemon

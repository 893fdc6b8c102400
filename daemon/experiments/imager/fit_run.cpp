#include "daemon/experiments/imager/fit_run.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "calibration/budget.hpp"
#include "calibration/model.hpp"
#include "calibration/stored_fit.hpp"
#include "common/json.hpp"
#include "common/npy_bytes.hpp"
#include "daemon/exchange/setup.hpp"
#include "daemon/exchange/stored_run.hpp"
#include "daemon/store/run_writer.hpp"
#include "sim/twin/fit/summary.hpp"

namespace lightbench::daemon::exchange {
namespace {

using store::Role;

/// One for each capture, with what was asked of it in the run that it came from.
void add_points(store::RunWriter& writer, store::Reader& reader, store::RunId parent, const StoredCaptures& offered,
                const calibration::StoredFit& stored, const nlohmann::ordered_json& json) {
    std::vector<store::Point> points(stored.captures.size());
    for (std::size_t index = 0; index < points.size(); ++index) {
        const auto put = [&](const store::Column& column, store::Cell cell) {
            points[index].put(writer.columns().position(column), std::move(cell));
        };
        const std::int64_t source = offered.points[stored.sources[index]];
        const store::Table row = reader.points(parent, source, source + 1);
        for (std::size_t position = 0; position < row.columns.size(); ++position) {
            if (row.columns[position].role == Role::asked) put(row.columns[position], row.cells[position].at(0));
        }
        put({"step", Role::about}, static_cast<double>(index));
        put({"parent_point", Role::about}, static_cast<double>(source));
        // The same names as in the JSON.
        for (const auto& [name, value] : json.at("captures").at(index).items()) {
            const Dimension dimension =
                name.starts_with("pcc") || !value.is_number() ? Dimension::number : Dimension::length;
            if (value.is_boolean()) put({name}, value.get<bool>() ? "yes" : "no");
            if (value.is_string()) put({name}, value.get<std::string>());
            if (value.is_number()) put({name, Role::result, dimension}, value.get<double>());
        }
    }
    writer.commit(points);
}

FileSet::Contents files_of(const calibration::StoredFit& stored, const calibration::Optics& optics,
                           const std::string& stem) {
    calibration::Records records;
    for (const calibration::Record& record : stored.records)
        records[record.subject] = std::make_shared<calibration::Record>(record);
    twin::Design design = calibration::design_for(optics, records, calibration::View::forward);
    design.input.pixels = optics.design.input.pixels;  // A design file has no light beyond its input's frame.
    if (stored.fit.input) design.input.encodes = twin::Encoding::field;
    FileSet::Contents files = twin::design_files(design, stem);
    if (stored.fit.input) files[stem + "-input.npy"] = encode_npy(*stored.fit.input);
    return files;
}

}  // namespace

void fit_run(const FitRequest& request, store::Store& store, twin::Twin& twin, const Requester& requester,
             const std::function<void(const FitOutcome&)>& deliver) {
    store::Reader reader(store.folder());
    const store::Run parent = run_with_frames(reader, request.run);
    if (reader.cells(parent.id, "scene", Role::about).empty()) {
        throw Error(Cause::bad_input, fmt::format("run {} compared no captures with the twin", parent.id),
                    "Fit a run with 'compare', or an import with a design");
    }
    const auto [camera, optics] = stored_optics(reader, parent);
    calibration::Context context{.optics = optics, .records = records_used_by(reader, parent.id), .twin = twin};
    take_newest(reader, parent, context.records);
    const StoredCaptures offered = captures_of(reader, parent.id, camera);
    // A table of captures states its wavelengths, where a bench only asks a filter for them.
    const bool is_imported = !reader.cells(parent.id, "file", Role::about).empty();
    const Length tuning_error = request.wavelength_error.value_or(is_imported ? 0_nm : calibration::usual_tuning_error);

    std::vector<std::int64_t> used;
    for (const auto& [subject, record] : context.records) {
        if (subject.kind != "twin" && subject.kind != "alignment" && subject.kind != "registration")
            used.push_back(record->id);
    }
    const store::RunId run =
        store.create_run({.name = "fit of " + (parent.name.empty() ? fmt::format("run {}", parent.id) : parent.name),
                          .kind = "fit",
                          .is_virtual = parent.is_virtual,
                          .plan_path = parent.plan_path,
                          .bench_path = parent.bench_path,
                          .bench = parent.bench,
                          .parent = parent.id},
                         reader.files(parent.id).contents(), used);
    FitOutcome outcome;
    const auto work = [&](const std::function<void()>& now_and_then) {
        const calibration::StoredFit stored =
            fit_stored(context, offered.captures, {request.free_input, tuning_error, now_and_then});
        nlohmann::ordered_json json = twin::fit_json(stored.fit, stored.captures, stored.names);
        store::RunWriter writer(store, run, {});
        add_points(writer, reader, parent.id, offered, stored, json);
        keep_records(store, run, stored.records,
                     stored.fit.unexplained ? calibration::Conditions{{"fit", fmt::format("run {}", run)}}
                                            : conditions_of_fit(parent));
        json["run"] = run;
        outcome = {dumped(json), twin::fit_text(stored.fit, stored.captures, stored.names)};
        if (stored.fit.unexplained) {
            deliver(outcome);
            throw Error(Cause::calibration, *stored.fit.unexplained,
                        fmt::format("Check the design, the objects and the wavelengths. 'lightbench report {}' shows "
                                    "what is left unexplained",
                                    run));
        }
        for (const std::string& verdict : calibration::budget_verdicts(stored.records.back().values))
            outcome.text += "Budget: " + verdict + ".\n";
        if (!request.design_stem.empty()) outcome.files = files_of(stored, context.optics, request.design_stem);
        return std::optional<Error>();
    };
    conduct(store, run, requester, work);
    deliver(outcome);
}

}  // namespace lightbench::daemon::exchange

// Plans a run that scores another's frames again.
#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "calibration/model.hpp"
#include "common/text.hpp"
#include "daemon/bench/optics_file.hpp"
#include "daemon/exchange/derived_run.hpp"
#include "daemon/exchange/setup.hpp"
#include "daemon/exchange/stored_run.hpp"

namespace lightbench::daemon::exchange {
namespace {

using store::Role;

/// Whether the bench gave it. The rest was computed from frames, and must not outlive a computation that now fails.
bool is_observed(const store::Column& column, const store::Table& table,
                 const std::map<std::string, SensorFormat>& cameras) {
    if (column.role == Role::about)
        return std::ranges::count(std::array{"scene", "reference", "fault", "sample", "classes"}, column.name) == 0;
    if (column.role == Role::asked || table.find(column.name, Role::asked) != nullptr) return true;
    const std::string name = column.name.substr(0, column.name.find('@'));
    const auto dot = name.find('.');
    return dot != std::string::npos && !(cameras.contains(name.substr(0, dot)) && name.ends_with(".rate"));
}

void keep_design(DerivedRun& derived, const File& file, const twin::Design& design) {
    derived.run.bench[other_design] = file.path();
    derived.run.bench["design"] = digest_of(design);
    for (const auto& [path, bytes] : file.set().contents()) derived.files[path] = bytes;
}

void set_up_classifying(DerivedRun& derived, store::Reader& reader, const std::optional<File>& design) {
    const FileSet files = reader.files(derived.run.id);
    ClassifierSource source{yaml::Node::parse(files.open(derived.run.bench_path)), derived.cameras};
    source.relief_model = relief_model_in(derived.run.bench);
    if (design) {
        source.design = twin::load_design(*design);
        keep_design(derived, *design, *source.design);
    } else if (derived.run.bench.contains(other_design)) {
        source.design = twin::load_design(files.open(derived.run.bench.at(other_design)));
        if (source.relief_model == twin::ReliefOptics::thin) source.design->relief_model = source.relief_model;
    }
    const auto optics = source.bench.find("optics");
    for (const auto& [name, format] : derived.cameras) {
        if (optics && lowered(name) == lowered((*optics)["camera"].text())) derived.compared_camera = name;
    }
    derived.classifier = std::move(source);
}

void replace_design(DerivedRun& derived, const File& file) {
    calibration::Optics& optics = derived.optics.value();
    twin::Design other = twin::load_design(file);
    if (const Shape grid = optics.design.input.pixels; other.input.pixels != grid) {
        throw Error(Cause::bad_input, fmt::format("the run's objects have {} x {} pixels", grid.rows, grid.columns),
                    "Give the design that input grid", {file.path()});
    }
    // A design that was fitted to files has the sensor's pixels as its output, and those are not the field.
    const auto has_sensor_pitch = [&](const twin::Design& design) {
        return std::abs(design.output.pitch / optics.sensor.pitch - 1) < 1e-6;
    };
    if (has_sensor_pitch(other) && !has_sensor_pitch(optics.design)) {
        other = with_field_of(optics.design, std::move(other));
        derived.run.bench[own_field] = "the bench's own";
    } else {
        derived.run.bench.erase(own_field);
    }
    optics.design = std::move(other);
    keep_design(derived, file, optics.design);
}

/// Whether the two put an image in different places on the field.
bool moves_the_image(const twin::Design& first, const twin::Design& second) {
    const auto sideways = [](const twin::Design& design) {
        std::vector places{std::pair(design.input.offset, design.illumination.tilt_x),
                           std::pair(twin::Offset(), design.illumination.tilt_y),
                           std::pair(design.output.offset, design.output.rotation)};
        for (int index = 0; index < design.layer_count(); ++index)
            places.emplace_back(design.layer(index).offset, design.layer(index).rotation);
        return places;
    };
    return sideways(first) != sideways(second);
}

/// A registration says where the image of one twin lies on the sensor. Under a twin whose image lies elsewhere, it
/// would count that offset a second time.
void register_again(DerivedRun& derived, store::Reader& reader, const calibration::Brief& before) {
    const calibration::Brief after{.optics = derived.optics.value(), .records = derived.records, .twin = before.twin};
    const StoredCaptures stored = captures_of(reader, derived.run.id, derived.compared_camera);
    for (calibration::Record& record : register_captures(after, stored.captures)) {
        const calibration::View view =
            *std::ranges::find(calibration::all_views, record.subject, calibration::registration_subject);
        std::shared_ptr<const calibration::Record>& kept = derived.records[record.subject];
        if (kept && calibration::Placement::is_in(*kept)) {
            const auto made_for = kept->depends_on.find("design");
            if (made_for != kept->depends_on.end() && made_for->second == derived.run.bench.at("design")) continue;
            const twin::Design was = design_for(before.optics, before.records, view);
            const twin::Design is = design_for(after.optics, after.records, view);
            const bool is_better = calibration::Placement::is_in(record) && was.stack != is.stack &&
                                   record.values.at("pcc_sensor") > kept->values.at("pcc_sensor");
            if (!is_better && !moves_the_image(was, is)) continue;
        }
        kept = std::make_shared<calibration::Record>(std::move(record));
    }
}

void set_up_comparing(DerivedRun& derived, store::Reader& reader, const std::optional<File>& design,
                      bool same_calibration, twin::Twin& twin) {
    const auto bring_up_to_date = [&] {
        if (same_calibration) return;
        take_newest(reader, derived.run, derived.records);
        take_fit(reader, derived.run, derived.records);
    };
    std::tie(derived.compared_camera, derived.optics) = stored_optics(reader, derived.run);
    bring_up_to_date();
    if (!design) return;
    const calibration::Brief before{.optics = *derived.optics, .records = derived.records, .twin = twin};
    replace_design(derived, *design);
    if (digest_of(derived.optics->design) == digest_of(before.optics.design)) return;
    // A fit belongs to the design that it was made for.
    derived.records.erase({"twin", ""});
    bring_up_to_date();
    register_again(derived, reader, before);
}

}  // namespace

DerivedRun plan_reprocessing(store::Reader& reader, store::RunId run, const std::optional<File>& design,
                             bool same_calibration, twin::Twin& twin) {
    DerivedRun derived{.run = run_with_frames(reader, run)};
    const store::RunId parent = derived.run.id;
    derived.files = reader.files(parent).contents();
    const bool classified = !reader.cells(parent, "sample", Role::about).empty();
    if (!classified && reader.cells(parent, "scene", Role::about).empty()) {
        throw Error(Cause::bad_input, fmt::format("run {} compared no captures with the twin", parent),
                    "Only a run with 'compare' or 'classify', or an import with a design, has scores to compute again");
    }
    for (const store::CameraEntry& camera : reader.cameras(parent)) derived.cameras[camera.name] = camera.format;
    derived.records = records_used_by(reader, parent);
    if (classified) {
        if (!same_calibration) take_newest(reader, derived.run, derived.records);
        set_up_classifying(derived, reader, design);
    } else {
        set_up_comparing(derived, reader, design, same_calibration, twin);
    }
    derived.run.bench[frames_key] = origin_of_frames(derived.run);
    derived.run.kind = "reprocess";
    derived.run.parent = parent;
    derived.run.planned_points = derived.run.points;

    derived.point = [&reader, parent, cameras = derived.cameras](std::int64_t index) {
        const store::Table table = reader.points(parent, index, index + 1);
        RawPoint point;
        for (std::size_t position = 0; position < table.columns.size(); ++position) {
            const store::Column& column = table.columns[position];
            const store::Cell& cell = table.cells[position].at(0);
            if (is_observed(column, table, cameras)) point.cells.emplace_back(column, cell);
            const auto* text = column.role == Role::about ? std::get_if<std::string>(&cell) : nullptr;
            if (text != nullptr && column.name == "kind") point.kind = kind_named(*text);
            if (text != nullptr && column.name == "scene") point.view = parse_view(*text);
            if (text == nullptr || column.name != "sample") continue;
            for (auto& [name, image] : reader.images(parent, index)) {
                if (name == "object") point.view = View{.sample = parse_sample(*text, std::move(image))};
            }
        }
        for (const auto& [camera, format] : cameras)
            point.captures.push_back({camera, format, reader.frames(parent, index, camera)});
        return point;
    };
    return derived;
}

}  // namespace lightbench::daemon::exchange

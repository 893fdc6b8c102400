// Where each class's region lies on the camera: the twin's prediction of the calibration object is found in the frame.
#include "calibration/procedures/regions.hpp"

#include <fmt/format.h>

#include "calibration/adjustments.hpp"
#include "calibration/model.hpp"
#include "calibration/procedures/procedures.hpp"
#include "common/svg_plot.hpp"

namespace lightbench::calibration {
namespace {

/// At sensor resolution. A wrong layer can send light to much the same places, but never in the same speckle.
constexpr double least_agreement = 0.8;

std::vector<Record> run(const Context& context, Rig& rig) {
    require_key(!context.optics.tasks.empty(), "optics.design", "a design with regions");
    std::vector<Record> records;
    for (const TaskOptics* task : tasks_to_do(context, "regions")) {
        const Snapshot snapshot =
            snapshot_of_task(context, rig, *task, layer_positions(context.optics, context.records, task->name));
        records.push_back(regions_record(context, *task, locate_task(context, *task, snapshot, std::nullopt)));
    }
    return records;
}

}  // namespace

std::vector<Subject> subject_for_each_task(const Context& context, const char* kind) {
    std::vector<Subject> subjects;
    subjects.reserve(context.optics.tasks.size());
    for (const TaskOptics& task : context.optics.tasks) subjects.push_back({kind, task.name});
    return subjects;
}

std::vector<const TaskOptics*> tasks_to_do(const Context& context, const char* kind) {
    std::vector<const TaskOptics*> all;
    std::vector<const TaskOptics*> lacking;
    for (const TaskOptics& task : context.optics.tasks) {
        all.push_back(&task);
        if (!context.records.contains({kind, task.name})) lacking.push_back(&task);
    }
    return lacking.empty() ? all : lacking;
}

void assign_to_task(Record& record, const Context& context, const char* kind, const TaskOptics& task) {
    record.subject = {kind, task.name};
    const std::string own = task_condition(task.name);
    record.depends_on =
        new_record(context, {}, {"camera.serial", "camera.region", "layer stages", own.c_str()}).depends_on;
}

Snapshot snapshot_of_task(const Context& context, Rig& rig, const TaskOptics& task,
                          const std::map<std::string, double>& positions) {
    return take_snapshot(context, rig,
                         {.scene = scene_in(View::forward, context.optics.calibration_object, middle_line(context)),
                          .settings = positions,
                          .task = task.name});
}

Located locate_task(const Context& context, const TaskOptics& task, const Snapshot& snapshot,
                    std::optional<Orientation> orientation) {
    const Optics& optics = context.optics;
    return locate({snapshot.corrected.rates, optics.sensor, snapshot.response, task.design,
                   twin::amplitude_of(task.design.input, object_named(optics, optics.calibration_object)),
                   light_at(optics, context.records, middle_line(context))},
                  context.twin, orientation);
}

Record regions_record(const Context& context, const TaskOptics& task, const Located& located) {
    if (located.pcc_on_sensor < least_agreement) {
        throw unsound(fmt::format("{}the capture does not resemble the twin's prediction (PCC {:.2f})",
                                  task.name.empty() ? "" : "for '" + task.name + "', ", located.pcc_on_sensor),
                      "Check that the right layers are in and within reach of their places, the light's handedness, "
                      "and the camera's pitch as seen through its objective");
    }
    Context of_task = context;
    of_task.optics.design = task.design;
    Record record = registration_record(of_task, View::forward, located);
    assign_to_task(record, context, "regions", task);
    Plot plot{"The regions' centres", "Column", "Row", {}, {0, static_cast<double>(context.optics.sensor.shape.rows)}};
    for (const twin::Region& region : task.design.regions) {
        const auto [column, row] = located.placement.on_frame(context.optics.sensor, region.centre);
        const Series::Point centre{column, row};
        record.values.insert({{"column@" + region.name, centre.x}, {"row@" + region.name, centre.y}});
        plot.series.push_back({region.name, {centre}, Series::Marks::points});
    }
    record.summary = fmt::format("{} regions; {}", task.design.regions.size(), record.summary);
    record.plot = to_svg(plot);
    return record;
}

const Procedure regions_procedure{
    "regions", [](const Context& context) { return subject_for_each_task(context, "regions"); }, run};

}  // namespace lightbench::calibration

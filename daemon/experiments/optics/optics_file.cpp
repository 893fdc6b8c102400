#include "daemon/experiments/optics/optics_file.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "common/grid.hpp"
#include "daemon/store/database.hpp"

namespace lightbench::daemon {

namespace {

constexpr std::string_view thick_mark = " with thick reliefs";

bool has_thick_relief(const twin::Design& design) {
    const auto is_etched = [](const auto& entry) {
        const auto* layer = std::get_if<twin::Layer>(&entry);
        return layer != nullptr && layer->kind == twin::Layer::Kind::levels;
    };
    return design.relief_model != twin::ReliefOptics::thin && !design.slab &&
           std::ranges::any_of(design.stack, is_etched);
}

std::vector<Image> read_objects(const yaml::Node& node, std::size_t count, Shape grid) {
    Stack<float> stack = images_for_points(node, count, grid);
    for (Image& image : stack.images) {
        for (float& level : image.values()) level /= static_cast<float>(stack.full_scale);
        if (std::ranges::min(image.values()) < 0 || std::ranges::max(image.values()) > 1)
            node.fail(node.text() + " has values outside 0 to 1", "Give the share of the light that each pixel passes");
    }
    return std::move(stack.images);
}

/// Each choice of the selector `task`, or else the bench itself, whose design has regions.
std::vector<calibration::TaskOptics> tasks_in(const yaml::Node& bench) {
    const yaml::Node optics = bench["optics"];
    std::vector<calibration::TaskOptics> tasks;
    if (const auto selector = bench["selectors"].find("task")) {
        for (const auto& [name, entry] : selector->entries()) {
            const yaml::Node& owner = entry.find("design") || !optics.find("design") ? entry : optics;
            tasks.push_back({name, twin::load_design(owner["design"].file())});
        }
    } else {
        tasks.push_back({"", twin::load_design(optics["design"].file())});
    }
    std::erase_if(tasks, [](const calibration::TaskOptics& task) { return task.design.regions.empty(); });
    return tasks;
}

}  // namespace

calibration::Optics read_optics(const yaml::Node& node, const twin::Design* otherwise) {
    const bool has_own = otherwise == nullptr || node.find("design");
    calibration::Optics optics{.design = has_own ? twin::load_design(node["design"].file()) : *otherwise};
    optics.sampling = node.get("sampling", Length());
    if (optics.sampling < Length()) node["sampling"].fail("the sampling is negative", "Give a length, or leave it out");
    optics.bandwidth = node.get("bandwidth", 0_nm);
    if (optics.bandwidth < 0_nm) node["bandwidth"].fail("the bandwidth is negative", "Give the full width of a line");
    if (const auto primaries = node.find("primaries")) {
        for (const yaml::Node& line : primaries->one_or_more()) optics.primaries.push_back(line.as<Length>());
    }
    return optics;
}

calibration::Optics optics_of_bench(const yaml::Node& bench) {
    const yaml::Node node = bench["optics"];

    const auto selectors = bench.find("selectors");
    if (!selectors || !selectors->find("object"))
        node.fail("optics needs the selector 'object'", "Add it under 'selectors', with an image for each choice");
    std::vector<calibration::TaskOptics> tasks = tasks_in(bench);
    calibration::Optics optics = read_optics(node, tasks.empty() ? nullptr : &tasks.front().design);
    optics.tasks = std::move(tasks);
    std::vector<std::string> names;
    for (const auto& [name, entry] : (*selectors)["object"].entries()) {
        const std::vector<GridPoint> points = grid_points(name, entry);
        std::vector<Image> images = read_objects(entry["image"], points.size(), optics.design.input.pixels);
        for (std::size_t index = 0; index < points.size(); ++index) {
            if (!optics.objects.emplace(points[index].name, std::move(images[index])).second)
                entry.fail("there are two objects named '" + points[index].name + "'", "Rename one");
            names.push_back(points[index].name);
        }
    }
    optics.calibration_object = names[node["calibration"]["object"].choice(names)];
    optics.can_turn = selectors->find("direction").has_value();
    optics.can_take_out = selectors->find("device").has_value();
    return optics;
}

Image read_object(const yaml::Node& node, Shape grid) { return read_objects(node, 1, grid).front(); }

std::string digest_of(const twin::Design& design) {
    // The model stands beside the hash, and not in it. So a digest that does not name one is that of thin reliefs.
    twin::Design drawing = design;
    if (drawing.relief_model == twin::ReliefOptics::thin) drawing.relief_model = twin::Design().relief_model;
    std::string bytes;
    for (const auto& file : twin::design_files(drawing, "design")) bytes += file.second;
    return store::content_key(bytes).substr(0, 12).append(has_thick_relief(design) ? thick_mark : "");
}

twin::ReliefOptics relief_model_in(const calibration::Conditions& conditions) {
    const auto is_thick = [](const auto& entry) { return entry.second.find(thick_mark) != std::string::npos; };
    return std::ranges::any_of(conditions, is_thick) ? twin::ReliefOptics::thick : twin::ReliefOptics::thin;
}

calibration::Conditions under(twin::ReliefOptics model, calibration::Conditions conditions) {
    for (auto& [name, value] : conditions) {
        const std::size_t mark = value.find(thick_mark);
        if (model == twin::ReliefOptics::thin && mark != std::string::npos) value.erase(mark, thick_mark.size());
    }
    return conditions;
}

calibration::Optics under(twin::ReliefOptics model, calibration::Optics optics) {
    if (model == twin::ReliefOptics::thick) return optics;
    if (has_thick_relief(optics.design)) optics.design.relief_model = model;
    for (calibration::TaskOptics& task : optics.tasks) task.design.relief_model = model;
    return optics;
}

}  // namespace lightbench::daemon

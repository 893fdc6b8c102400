// What is put into the light path: the devices as they were made, and the objects or a projector's picture.
#include <algorithm>
#include <cmath>

#include "common/grid.hpp"
#include "sim/bench/optics/light_path.hpp"

namespace lightbench::virtual_bench {
namespace {

twin::Design as_made(twin::Design design, const HiddenErrors& hidden, const SensorFormat& sensor) {
    for (int index = 0; index < design.layer_count(); ++index) {
        twin::Layer& layer = design.layer(index);
        layer.offset.x += hidden.layer_offsets[index].x;
        layer.offset.y += hidden.layer_offsets[index].y;
        layer.step = layer.step * (1 + hidden.etch.si());
        if (layer.conversion)
            layer.conversion = std::clamp(*layer.conversion + hidden.conversion, 0_percent, 100_percent);
    }
    for (twin::Plate& plate : design.plates) {
        if (plate.is_polarizer()) {
            plate.across = std::max(plate.across, hidden.polarizer_leak);
        } else {
            plate.retardance += hidden.retardance;
        }
    }
    for (int index = 0; index < design.gap_count(); ++index) design.gap(index).length += hidden.gaps[index];
    design.output.pixels = sensor.shape;
    design.output.pitch = sensor.pitch;
    design.output.offset = hidden.sensor_offset;
    design.output.rotation = hidden.sensor_rotation;
    design.input.offset.x += hidden.object_offset.x;
    design.input.offset.y += hidden.object_offset.y;
    return twin::with_errors(std::move(design), hidden.terms, twin::Mounting::forward);
}

}  // namespace

void LightPath::read_designs(const yaml::Node& root, const SensorFormat& sensor, std::uint64_t seed) {
    const yaml::Node path = root["light_path"];
    const auto tasks = path.find("tasks");
    if (tasks && (path.find("design") || tasks->entries().empty()))
        tasks->fail("the light path needs either a design, or a design for each task", "Keep one of them");
    for (const auto& [task, file] : tasks ? tasks->entries() : std::vector{std::pair(std::string(), path["design"])}) {
        twin::Design drawn = twin::load_design(file.file());
        if (drawn.gap_count() == 0) file.fail("the design has no gap", "Put the sensor at a distance");
        const bool is_first = design_.stack.empty();
        if (is_first) hidden_ = read_hidden_errors(root.find("hidden"), drawn, seed);
        if (!is_first && (drawn.layer_count() != design_.layer_count() || drawn.gap_count() != design_.gap_count() ||
                          drawn.plates.size() != design_.plates.size())) {
            file.fail("this design has other parts than the first task's", "Give each as many layers, gaps and plates");
        }
        if (projector_ != nullptr) {
            // An iris stops all but the mirrors in the middle, which fill the design's input.
            const auto pitch = path["mirror_pitch"].as<Length>();
            const double mirrors = drawn.input.pitch / pitch;
            if (mirrors < 0.1 || mirrors > 64)
                path["mirror_pitch"].fail("the pitch is out of range",
                                          "Give 1/64 to 10 times the design's input pitch");
            const auto covering = [&](int pixels) {
                return 2 * static_cast<int>(std::ceil(pixels * mirrors / 2 - 1e-6));
            };
            drawn.input.pixels = {covering(drawn.input.pixels.rows), covering(drawn.input.pixels.columns)};
            drawn.input.pitch = pitch;
        }
        width_ = std::max(width_, widest_plane(drawn));
        twin::Design made = as_made(std::move(drawn), hidden_, sensor);
        if (const auto seating = hidden_.seating.find(task); seating != hidden_.seating.end()) {
            const auto [x, y, z] = seating->second;
            twin::Offset& offset = made.layer(made.layer_count() - 1).offset;
            offset = {offset.x + x, offset.y + y};
            move_along_beam(made, made.layer_count() - 1, z);
        }
        if (is_first) design_ = made;
        if (tasks) tasks_[task] = std::move(made);
    }
    for (const auto& [task, offset] : hidden_.seating) {
        if (!tasks_.contains(task))
            root["hidden"]["seating"][task].fail("the light path has no such task", "Remove it");
    }
}

void LightPath::put_in(const std::string& task) {
    if (tasks_.empty()) return;
    if (!tasks_.contains(task))
        throw Error(Cause::not_found, "it has no design for '" + task + "'", "Add one under 'light_path.tasks'");
    design_ = tasks_.at(task);
    task_ = std::distance(tasks_.begin(), tasks_.find(task));
}

Image LightPath::lit(Image image, double full_scale) const {
    const bool intensity = design_.input.encodes == twin::Encoding::intensity;
    for (int y = 0; y < image.rows(); ++y) {
        for (int x = 0; x < image.columns(); ++x) {
            const double share = 1 + hidden_.illumination_slope.si() * ((2.0 * x + 1) / image.columns() - 1);
            image(y, x) *= static_cast<float>((intensity ? share : std::sqrt(share)) / full_scale);
        }
    }
    return image;
}

bool LightPath::project(Scene& scene) const {
    if (projector_ == nullptr) return true;
    Image image(scene.design.input.pixels);
    const auto mirrors = projector_->mirrors(image.shape());
    if (!mirrors) return false;
    std::ranges::copy(mirrors->values(), image.data());
    scene.projected = lit(std::move(image), 1);
    return true;
}

void LightPath::read_objects(const yaml::Node& objects) {
    for (const auto& [name, entry] : objects.entries()) {
        entry.allow_keys({"x", "y", "grid", "image"});
        const auto grid = entry.find("grid");
        const auto ranges = grid ? grid->allow_keys({"x", "y"}).entries() : decltype(grid->entries())();
        const std::vector<GridPoint> points = grid_points(name, entry);
        Stack<float> stack = images_for_points(entry["image"], points.size(), design_.input.pixels);
        for (std::size_t index = 0; index < points.size(); ++index) {
            Object& object = objects_.emplace_back(Object{entry.get("x", 0_mm), entry.get("y", 0_mm),
                                                          lit(std::move(stack.images[index]), stack.full_scale)});
            for (auto step = points[index].steps.begin(); const auto& [along, range] : ranges) {
                (along == "x" ? object.x : object.y) =
                    range["from"].as<Length>() + range["step"].as<Length>() * static_cast<double>(*step++);
            }
        }
    }
    if (objects_.empty()) objects.fail("the slide has no objects", "Add one");
}

}  // namespace lightbench::virtual_bench

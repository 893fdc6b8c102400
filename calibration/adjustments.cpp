#include "calibration/adjustments.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <optional>

#include "calibration/camera_region.hpp"
#include "common/error.hpp"

namespace lightbench::calibration {
namespace {

/// Along a table whose column `from` rises.
std::optional<double> interpolated(const Image& table, int from, double value) {
    constexpr double slack = 1e-6;
    for (int row = 0; row < table.rows(); ++row) {
        if (std::abs(table(row, from) - value) <= slack * value) return table(row, 1 - from);
        if (row == 0 || value < table(row - 1, from) || value > table(row, from)) continue;
        return std::lerp<double>(table(row - 1, 1 - from), table(row, 1 - from),
                                 (value - table(row - 1, from)) / (table(row, from) - table(row - 1, from)));
    }
    return std::nullopt;
}

/// An object's own correction if it was measured where the bench file has it now, and otherwise the grid's.
Length slide_correction(const Record& slide, const std::string& axis, const std::string& object,
                        const twin::Offset& position) {
    const auto& values = slide.values;
    const std::string own = "object." + object + ".";
    if (values.contains(own + axis) &&
        std::hypot(values.at(own + "at_x") - position.x.si(), values.at(own + "at_y") - position.y.si()) < 1e-10) {
        return Length::from_si(values.at(own + axis));
    }
    return Length::from_si(values.at(axis)) + values.at(axis + "_per_x") * position.x +
           values.at(axis + "_per_y") * position.y;
}

}  // namespace

bool adjusts_the_bench(const Subject& subject) {
    return subject.kind == "twin" || subject.kind == "slide" || subject.kind == "layers" || subject.kind == "lag" ||
           subject.kind == "power" || subject.kind == "wafer" || subject.kind == "find";
}

Conditions after_finding(const Records& records, Conditions now) {
    const Record* found = find(records, {"find", ""});
    if (found == nullptr) return now;
    now["mounting"] = fmt::format("{}, as found in calibration {}", now.at(given_mounting), found->id);
    now["camera.region"] = now.at(whole_frame);
    if (const SensorFormat region = region_of({}, records); region != SensorFormat()) {
        now["camera.region"] += fmt::format(", of which {} x {} from row {}, column {}", region.shape.rows,
                                            region.shape.columns, region.top, region.left);
    }
    return now;
}

std::string trim_name(bool backward, std::size_t stage) {
    return fmt::format("trim.{}.{}", backward ? "backward" : "forward", stage_names.at(stage));
}

Trim trim_for(const Optics& optics, const Records& records, const Scene& scene) {
    Trim trim;
    if (const Record* fitted = find(records, {"twin", ""})) {
        for (std::size_t stage = 0; stage < trim.size(); ++stage) {
            trim[stage] = Length::from_si(fitted->values.at(trim_name(scene.backward && scene.device_in, stage)));
        }
    } else if (const Record* found = find(records, {"find", ""})) {
        for (std::size_t stage = 0; stage < trim.size(); ++stage)
            trim[stage] = Length::from_si(found->values.at(trim_name(false, stage)));
    }
    const Record* slide = find(records, {"slide", ""});
    const auto position = optics.slide_positions.find(scene.object);
    if (slide == nullptr || position == optics.slide_positions.end()) return trim;
    for (const Stage stage : {slide_x, slide_y})
        trim[stage] += slide_correction(*slide, stage_names[stage], scene.object, position->second);
    return trim;
}

std::vector<Length> wafer_trim(const Optics& optics, const Records& records, const std::string& copy) {
    const Record* grid = find(records, {"wafer", ""});
    const auto position = optics.wafer.positions.find(copy);
    if (grid == nullptr || position == optics.wafer.positions.end()) return {};
    std::vector<Length> trim(optics.wafer.stages.size());
    for (std::size_t stage = 0; stage < trim.size(); ++stage) {
        for (const std::size_t along : {0, 1}) {
            trim[stage] += grid->values.at(wafer_slope_name(stage, along)) *
                           (position->second[along] - optics.wafer.positions.at("in")[along]);
        }
    }
    return trim;
}

std::string wafer_slope_name(std::size_t stage, std::size_t along) {
    return fmt::format("{}_per_{}", stage_names.at(stage), stage_names.at(along));
}

std::map<std::string, double> layer_positions(const Optics& optics, const Records& records, const std::string& task) {
    std::map<std::string, double> positions;
    const Record* layers = find(records, {"layers", task});
    if (layers == nullptr) return positions;
    for (const auto& stages : optics.layer_stages) {
        for (const std::string& stage : stages) {
            if (!stage.empty()) positions[stage] = layers->values.at(stage);
        }
    }
    return positions;
}

std::string task_condition(const std::string& task) { return task.empty() ? "task" : "task " + task; }

int frame_lag(const Records& records) {
    const Record* lag = find(records, {"lag", ""});
    return lag != nullptr ? static_cast<int>(lag->values.at("frames")) : 0;
}

Fraction amplitude_for_equal_power(const Records& records, Length line) {
    const Record& power = require(records, {"power", ""});
    const auto full = interpolated(power.arrays.at("spectrum"), 0, line / 1_nm);
    if (!full) {
        throw Error(Cause::calibration,
                    "the source's power was not calibrated either side of " + lightbench::to_string(line),
                    "Run 'lightbench calibrate power' with --wavelength for the lines that you need");
    }
    return Fraction::from_si(
        interpolated(power.arrays.at("amplitude"), 1, std::min(1.0, power.values.at("weakest") / *full)).value());
}

}  // namespace lightbench::calibration

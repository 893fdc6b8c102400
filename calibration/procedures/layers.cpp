// Aligns layers that stand on stages of their own, in the loop: the stages move until the camera sees the calibration
// object as the twin predicts it. That needs no knowledge of which way a stage runs.
#include <fmt/format.h>

#include <algorithm>

#include "calibration/model.hpp"
#include "calibration/procedures/procedures.hpp"
#include "calibration/procedures/regions.hpp"
#include "calibration/reduction/matching.hpp"
#include "calibration/reduction/pixels.hpp"
#include "calibration/reduction/unmix.hpp"
#include "common/parabola.hpp"
#include "common/svg_plot.hpp"

namespace lightbench::calibration {
namespace {

using Positions = std::map<std::string, double>;
/// One step of a search: how far each of some stages goes.
using Stride = std::map<std::string, Length>;

constexpr int most_rounds = 6;
constexpr int most_strides = 6;
constexpr int most_scan_steps = 15;

Positions moved(Positions positions, const Stride& stride, double times) {
    for (const auto& [stage, length] : stride) positions.at(stage) += times * length.si();
    return positions;
}

class Aligner {
public:
    Aligner(const Context& context, Rig& rig, const TaskOptics& task)
        : context_(context), rig_(rig), task_(task), at_(task.positions) {}

    /// The records `layers` and `regions`.
    std::array<Record, 2> align() {
        // Bins that hide the speckle show where the light goes, whichever way the sensor lies.
        resemblance_.emplace(prediction({}), binning_for(50), all_orientations());
        for (int layer = 1; layer < task_.design.layer_count(); ++layer) scan(layer);

        std::optional<Orientation> orientation;
        std::vector<Stride> strides;
        double largest = HUGE_VAL;
        for (int round = 0; round < 2 || (round < most_rounds && largest > 0.15); ++round) {
            if (round < 2) {
                const Snapshot snapshot = snapshot_at(at_);
                orientation = orientation_in(snapshot);
                const Angle rotation = locate_task(context_, task_, snapshot, orientation).placement.rotation;
                resemblance_.emplace(prediction(rotation), binning_for(256), std::span(&*orientation, 1));
            }
            if (round == 0) strides = choose_strides();
            largest = 0;
            for (const Stride& stride : strides) largest = std::max(largest, climb(stride));
        }
        const std::vector<std::array<Image, 2>> sides = frames_either_side(strides);
        const Snapshot aligned = snapshot_at(at_);
        const Located located = locate_task(context_, task_, aligned, orientation);
        Record regions = regions_record(context_, task_, located);
        if (largest > 0.5)
            throw unsound("the layers' best place keeps moving",
                          "Check the stages' backlash, and let the bench settle");
        return {record(errors_of(strides, sides, grey_of(aligned), located.placement)), std::move(regions)};
    }

private:
    Snapshot snapshot_at(const Positions& positions) { return snapshot_of_task(context_, rig_, task_, positions); }

    /// On the sensor's pixels, upright.
    Image prediction(Angle rotation) const {
        const Optics& optics = context_.optics;
        twin::Design design = task_.design;
        const double scale = design.output.pitch / optics.sensor.pitch;
        design.output.pixels = {static_cast<int>(design.output.pixels.rows * scale),
                                static_cast<int>(design.output.pixels.columns * scale)};
        design.output.pitch = optics.sensor.pitch;
        design.output.rotation += rotation;
        return context_.twin.simulate(design, object_named(optics, optics.calibration_object),
                                      light_at(optics, context_.records, middle_line(context_)));
    }

    int binning_for(int most_bins) const {
        const twin::OutputPlane& field = task_.design.output;
        const double pixels =
            std::max(field.pixels.rows, field.pixels.columns) * (field.pitch / context_.optics.sensor.pitch);
        return static_cast<int>(std::ceil(pixels / most_bins));
    }

    Image grey_of(const Snapshot& snapshot) const {
        const Length line = middle_line(context_);
        const ColourMatrix weights = unmixing_matrix({&snapshot.response, 1}, {&line, 1});
        return channels_of(snapshot.corrected.rates, context_.optics.sensor.mosaic, weights).front();
    }

    /// A row of regions looks much the same in a mirror, until the layers are nearly in place.
    Orientation orientation_in(const Snapshot& snapshot) const {
        const Image frame = grey_of(snapshot);
        std::pair<double, Orientation> best(-HUGE_VAL, {});
        for (const Angle rotation : {0_deg, -3_deg, 3_deg}) {
            const Image turned = prediction(rotation);
            for (const Orientation& orientation : all_orientations()) {
                const double value = Resemblance(turned, binning_for(100), {&orientation, 1}).of(frame);
                if (value > best.first) best = {value, orientation};
            }
        }
        return best.second;
    }

    double score(const Positions& positions) {
        const double value = resemblance_->of(grey_of(snapshot_at(positions)));
        history_.points.push_back({static_cast<double>(history_.points.size() + 1), value});
        return value;
    }

    /// Empty where the layer has no such stage.
    const std::string& stage_of(int layer, Stage along) const { return context_.optics.layer_stages[layer][along]; }

    /// Goes to the best of a grid over the whole reach, since a layer that is a few features off shows no slope.
    void scan(int layer) {
        const Length reach = context_.optics.layer_reach;
        const int steps = static_cast<int>(std::ceil(reach / (1.5 * task_.design.layer(layer).pitch)));
        if (steps > most_scan_steps) {
            throw unsound(
                fmt::format("a scan of layer {} would take {} captures", layer + 1, std::pow(2 * steps + 1, 2)),
                "Bring it nearer by hand, and lower 'optics.layer_reach'");
        }
        const auto stride = [&](Stage along) {
            return stage_of(layer, along).empty() ? Stride() : Stride{{stage_of(layer, along), reach / steps}};
        };
        const Stride across = stride(slide_x);
        const Stride down = stride(slide_y);
        const int columns = across.empty() ? 0 : steps;
        const int rows = down.empty() ? 0 : steps;
        std::pair<double, Positions> best(-HUGE_VAL, at_);
        for (int row = -rows; row <= rows; ++row) {
            for (int column = -columns; column <= columns; ++column) {
                const Positions positions = moved(moved(at_, down, row), across, row % 2 == 0 ? column : -column);
                best = std::max(best, {score(positions), positions});
            }
        }
        at_ = best.second;
    }

    /// Each later layer alone, by part of a feature or of its depth of focus; and all together, which only moves the
    /// device across the input and so needs a longer stride.
    std::vector<Stride> choose_strides() {
        std::vector<Stride> strides;
        const int layers = task_.design.layer_count();
        for (int layer = 1; layer < layers; ++layer) {
            const Length pitch = task_.design.layer(layer).pitch;
            for (const Stage along : {slide_x, slide_y, slide_z}) {
                if (stage_of(layer, along).empty()) continue;
                const Length length = along == slide_z ? pitch * (pitch / middle_line(context_)) : pitch / 2;
                strides.push_back({{stage_of(layer, along), length}});
            }
        }
        for (const Stage along : {slide_x, slide_y}) {
            if (stage_of(0, along).empty()) continue;
            const Length length = task_.design.input.pitch / 2;
            Stride together{{stage_of(0, along), length}};
            for (int layer = 1; layer < layers; ++layer) {
                if (stage_of(layer, along).empty()) continue;
                // Its stage may run the other way. The right sense is the one that keeps the image.
                Stride opposed = together;
                together[stage_of(layer, along)] = length;
                opposed[stage_of(layer, along)] = -length;
                if (score(moved(at_, opposed, 1)) > score(moved(at_, together, 1))) together = opposed;
            }
            strides.push_back(std::move(together));
        }
        return strides;
    }

    /// Walks uphill, and then to the top of the parabola through three scores. Returns how many strides that was.
    double climb(const Stride& stride) {
        std::map<int, double> scores;
        const auto at = [&](int steps) {
            if (!scores.contains(steps)) scores[steps] = score(moved(at_, stride, steps));
            return scores.at(steps);
        };
        for (const int steps : {-1, 0, 1}) at(steps);
        const double times = climb_to_top(at, most_strides);
        at_ = moved(at_, stride, times);
        return std::abs(times);
    }

    std::vector<std::array<Image, 2>> frames_either_side(const std::vector<Stride>& strides) {
        std::vector<std::array<Image, 2>> frames;
        frames.reserve(strides.size());
        for (const Stride& stride : strides)
            frames.push_back(
                {grey_of(snapshot_at(moved(at_, stride, -1))), grey_of(snapshot_at(moved(at_, stride, 1)))});
        return frames;
    }

    /// Each stage's standard error: how far the best place still is, and how far halves of the field disagree on it.
    Positions errors_of(const std::vector<Stride>& strides, const std::vector<std::array<Image, 2>>& sides,
                        const Image& here, const Placement& placement) const {
        const auto tops_by = [&](const Resemblance& resemblance) {
            const double middle = resemblance.of(here);
            std::vector<double> tops;
            tops.reserve(sides.size());
            for (const auto& [below, above] : sides)
                tops.push_back(
                    std::clamp(Parabola{resemblance.of(below), middle, resemblance.of(above)}.top(), -2.0, 2.0));
            return tops;
        };
        const Image whole = prediction(placement.rotation);
        std::vector<std::vector<Parts>> divisions(strides.size());
        for (const auto& halves : halves_of(mat_of(whole).size())) {
            const auto tops_in = [&](const cv::Rect& half) {
                return tops_by({image_of(mat_of(whole)(half)), binning_for(256), {&placement.orientation, 1}});
            };
            const std::vector<double> one = tops_in(halves[0]);
            const std::vector<double> other = tops_in(halves[1]);
            for (std::size_t index = 0; index < strides.size(); ++index)
                divisions[index].push_back({{one[index]}, {other[index]}});
        }
        const std::vector<double> left = tops_by(*resemblance_);
        Positions errors;
        for (std::size_t index = 0; index < strides.size(); ++index) {
            const double error = covering_error(left[index], divisions[index]);
            for (const auto& [stage, length] : strides[index])
                errors[stage] = std::hypot(errors[stage], error * length.si());
        }
        return errors;
    }

    Record record(const Positions& errors) {
        Record record;
        assign_to_task(record, context_, "layers", task_);
        std::vector<std::string> moves;
        for (const auto& [stage, position] : at_) {
            record.values[stage] = position;
            if (errors.contains(stage)) record.values[stage + "_error"] = errors.at(stage);
            moves.push_back(fmt::format("{} {:+.1f}", stage, 1e6 * (position - task_.positions.at(stage))));
        }
        record.summary = fmt::format("moved {} um, in {} captures", fmt::join(moves, ", "), history_.points.size());
        record.plot = to_svg({"Aligning the layers", "Capture", "PCC with the twin", {history_}, {1}});
        return record;
    }

    const Context& context_;
    Rig& rig_;
    const TaskOptics& task_;
    Positions at_;
    std::optional<Resemblance> resemblance_;
    Series history_{"", {}, Series::Marks::line};
};

std::vector<Subject> subjects(const Context& context) {
    return context.optics.layer_stages.empty() ? std::vector<Subject>() : subject_for_each_task(context, "layers");
}

std::vector<Record> run(const Context& context, Rig& rig) {
    require_key(!subjects(context).empty(), "optics.layers", "a classifier whose layers stand on stages");
    std::vector<Record> records;
    for (const TaskOptics* task : tasks_to_do(context, "layers"))
        std::ranges::move(Aligner(context, rig, *task).align(), std::back_inserter(records));
    return records;
}

}  // namespace

const Procedure layers_procedure{"layers", subjects, run};

}  // namespace lightbench::calibration

// From nothing to within the fit's reach: light, then the calibration object's shadow, then the device's axis and
// focus.
#include "calibration/procedures/find/find.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <set>
#include <utility>

#include "calibration/adjustments.hpp"
#include "calibration/camera_region.hpp"
#include "calibration/exposure.hpp"
#include "calibration/model.hpp"
#include "calibration/procedures/find/misplacement.hpp"
#include "calibration/procedures/find/shadow.hpp"
#include "calibration/reduction/pixels.hpp"

namespace lightbench::calibration {
namespace {

constexpr std::array all_stages{slide_x, slide_y, slide_z, sensor_z};
/// Long enough for any light that could serve the other procedures. The frame may clip.
constexpr Duration first_exposure = 100_ms;
constexpr int most_hops = 3;
constexpr int most_rounds = 10;
/// The fit sees 1.2 fields. The rest is room for objects that lie off their places on the slide.
constexpr double fields_across_region = 1.6;
constexpr std::string_view try_again = ", and run 'lightbench calibrate find' again";

/// Where the search has ended.
struct Found {
    Trim trim;
    std::array<double, 2> centre;  ///< The field's column and row in the whole frame.
    Misplacement left;             ///< What it could not take out, where that is beyond the fit's reach.
};

class Search {
public:
    Search(const Context& context, Rig& rig)
        : context_(context),
          optics_(context.optics),
          rig_(rig),
          line_(middle_line(context)),
          field_(field_width(optics_)),
          reach_(optics_.stages[slide_x].empty() ? Length() : optics_.find_reach.value_or(1.5 * field_)),
          finder_(context, line_),
          start_(trim_for(optics_, context.records, {})) {
        if (context.records.contains({"stage", ""})) stages_ = context.records;
    }

    Found run() {
        const std::vector<Trim> places = places_to_look();
        const std::size_t first_lit = look_for_light(places);
        for (const Trim& place : std::span(places).subspan(first_lit)) {
            if (is_barred(place)) continue;
            if (const std::optional<Found> found = search_from(place)) return *found;
        }
        if (!best_pcc_) {
            throw unsound(fmt::format("there is light, but no shadow of '{}' {}", optics_.calibration_object, where()),
                          fmt::format("With the device out and 'lightbench console' open, move the slide by hand until "
                                      "that object shows. Check its image and the sensor's pitch{}",
                                      try_again));
        }
        throw unsound(
            fmt::format("the shadow of '{}' is there, but the light through the device does not settle on the design's "
                        "(PCC {:.2f} at best) {}",
                        optics_.calibration_object, *best_pcc_, where()),
            fmt::format("Check that this device is the design's, and which way it faces. Then, with 'lightbench "
                        "console' open, move it across the beam by hand until an image shows{}",
                        try_again));
    }

    int lag() const { return lag_; }

private:
    std::string where() const {
        if (reach_ == Length()) return "with the slide where it is";
        return fmt::format("within {:.0f} um of the slide's position{}", reach_ / 1_um,
                           obstacle_.empty() ? "" : ", as far as it may move (" + obstacle_ + ")");
    }

    Shot shot_at(View view, const Trim& trim) const {
        return {.scene = scene_in(view, optics_.calibration_object, line_),
                .exposure = exposure_,
                .trim = trim,
                .lag = lag_};
    }

    Image above_dark(const Frame& frame) const {
        Image grey = grey_of(frame, optics_.sensor);
        mat_of(grey) -= mat_of(dark_);
        return grey;
    }

    Image look(View view, const Trim& trim) { return above_dark(rig_.measure(shot_at(view, trim)).front()); }

    /// Whether the way there from where the stages now stand is barred, with the device in or out.
    bool is_barred(const Trim& trim) {
        std::optional<std::string> obstacle = rig_.obstacle(shot_at(View::device_out, trim));
        if (!obstacle) obstacle = rig_.obstacle(shot_at(View::forward, trim));
        if (obstacle) obstacle_ = *obstacle;
        return obstacle.has_value();
    }

    /// Goes as far from `trim` towards `wanted` as the limits and zones allow, with the device in and out.
    Trim towards(Trim trim, const Trim& wanted) {
        for (const Stage stage : all_stages) {
            if (optics_.stages[stage].empty() || wanted[stage] == trim[stage]) continue;
            for (const double share : {1.0, 0.75, 0.5, 0.25}) {
                Trim next = trim;
                next[stage] += share * (wanted[stage] - trim[stage]);
                if (is_barred(next)) continue;
                trim = next;
                break;
            }
        }
        return trim;
    }

    /// A field apart, and the nearest first.
    std::vector<Trim> places_to_look() {
        const int rings = static_cast<int>(std::ceil(reach_ / field_ - 0.501));
        std::vector<std::pair<int, int>> steps;
        for (int y = -rings; y <= rings; ++y) {
            for (int x = -rings; x <= rings; ++x) steps.emplace_back(x, y);
        }
        std::ranges::stable_sort(steps, {}, [](const auto& step) { return std::hypot(step.first, step.second); });
        std::vector<Trim> places{start_};
        for (const auto& [x, y] : steps) {
            Trim wanted = start_;
            wanted[slide_x] += std::clamp(x * field_, -reach_, reach_);
            wanted[slide_y] += std::clamp(y * field_, -reach_, reach_);
            if (const Trim place = towards(start_, wanted); std::ranges::count(places, place) == 0)
                places.push_back(place);
        }
        return places;
    }

    bool is_lit(const Frame& frame) const {
        const Image grey = above_dark(frame);
        return cv::mean(mat_of(grey))[0] > (1 << optics_.sensor.bits) / 4.0 || finder_.shows_patch(grey);
    }

    /// Takes the frame that is subtracted from the others, with whatever stray light there is.
    void take_dark(int lag) {
        dark_ = grey_of(rig_.measure({.exposure = exposure_, .lag = lag}).front(), optics_.sensor);
    }

    /// A long exposure, but one that stray light does not fill.
    void choose_first_exposure(int lag) {
        for (Duration wanted = first_exposure;; wanted = wanted / 8) {
            exposure_ = std::clamp(wanted, optics_.shortest_exposure, optics_.longest_exposure);
            take_dark(lag);
            if (cv::mean(mat_of(dark_))[0] < (1 << optics_.sensor.bits) / 4.0) return;
            if (wanted < first_exposure / 10 || wanted <= optics_.shortest_exposure) throw stray_light();
        }
    }

    static Error stray_light() {
        return unsound("the sensor sees light while the source is dark",
                       fmt::format("Shield it from stray light{}", try_again));
    }

    /// Returns the first place that has light, and sets the exposure, the dark frame and the lag.
    std::size_t look_for_light(const std::vector<Trim>& places) {
        const auto has_light = [&](const Trim& place, int lag) {
            lag_ = lag;
            return !is_barred(place) && is_lit(rig_.measure(shot_at(View::device_out, place)).front());
        };
        // Until the camera's lag is known, a frame may be of an earlier place.
        const int known = frame_lag(context_.records);
        const int safe = context_.records.contains({"lag", ""}) ? known : longest_lag;
        choose_first_exposure(safe);
        for (const int lag : std::set{known, safe}) {
            for (std::size_t index = 0; index < places.size(); ++index) {
                if (!has_light(places[index], lag) || (lag < safe && !has_light(places[index], safe))) continue;
                lag_ = std::max(known, count_stale_frames());
                exposure_.reset();
                exposure_ = rig_.measure(shot_at(View::device_out, places[index])).front().exposure;
                take_dark(lag_);
                return index;
            }
        }
        throw unsound(
            "with the device out, no light reaches the sensor " + where(),
            fmt::format("Check the source, the shutter and the polarizer in 'optics.calibration.set'. Then, with "
                        "'lightbench console' open, move the slide and the camera by hand until light shows{}",
                        try_again));
    }

    /// How many frames still show light once it is off.
    int count_stale_frames() {
        for (int stale = 0; stale <= longest_lag; ++stale) {
            if (!is_lit(rig_.measure({.exposure = exposure_, .lag = 0}).front())) return stale;
        }
        throw stray_light();
    }

    /// Those that a slide which is within reach of its place could show at `trim`.
    std::vector<std::string> objects_near(const Trim& trim) const {
        if (optics_.slide_positions.empty()) return {optics_.calibration_object};
        const twin::Offset origin = optics_.slide_positions.at(optics_.calibration_object);
        std::vector<std::string> objects;
        for (const auto& [object, position] : optics_.slide_positions) {
            const Length apart = std::max(abs(position.x - origin.x - (trim[slide_x] - start_[slide_x])),
                                          abs(position.y - origin.y - (trim[slide_y] - start_[slide_y])));
            if (object == optics_.calibration_object || apart <= reach_ + field_ / 2) objects.push_back(object);
        }
        return objects;
    }

    /// A neighbour's shadow says which way the calibration object lies.
    std::optional<Found> search_from(Trim trim) {
        for (int hop = 0; hop <= most_hops; ++hop) {
            const Image grey = look(View::device_out, trim);
            const auto match = finder_.shows_patch(grey) ? finder_.identify(grey, objects_near(trim)) : std::nullopt;
            if (!match) break;
            if (match->object == optics_.calibration_object) {
                const std::optional<Shadow> shadow = finder_.follow(grey, match->rough);
                return shadow ? close_in(trim, *shadow) : std::nullopt;
            }
            const twin::Offset seen = optics_.slide_positions.at(match->object);
            const twin::Offset sought = optics_.slide_positions.at(optics_.calibration_object);
            Trim wanted = trim;
            wanted[slide_x] += sought.x - seen.x;
            wanted[slide_y] += sought.y - seen.y;
            if (const Trim next = towards(trim, wanted); std::exchange(trim, next) == next) break;
        }
        return std::nullopt;
    }

    std::optional<Found> close_in(Trim trim, Shadow shadow) {
        for (int round = 0; round < most_rounds; ++round) {
            const Shot shot = shot_at(View::forward, trim);
            const Misplacement now = find_misplacement(
                finder_.context_for(shadow), optics_.design,
                finder_.snapshot_of(look(View::forward, trim), shadow, shot.scene), shadow.placement, shadow.distance);
            best_pcc_ = std::max(best_pcc_.value_or(0), now.pcc);
            if (!now.is_credible()) break;
            Found found{trim, finder_.centre_on_frame(shadow, now.off.object), {.pcc = now.pcc}};
            const double times = times_the_reach(optics_, now.off);
            // The estimate is rough, so positions that were given by hand are kept unless they are clearly off.
            if (times <= 1.5 && round == 0) return found;

            obstacle_.clear();
            const Move move = correction_for(now.off);
            if (reach_ > Length()) found.trim = towards(trim, after(trim, shadow, move));
            if (times <= 1) return found;
            if (!is_a_move(trim, found.trim)) {
                if (times > most_times_the_reach) throw by_hand(now.off);
                return Found{trim, found.centre, now};
            }
            for (const auto& [stage, name] : {std::pair(slide_z, "gap_per_z"), {sensor_z, "gap_per_sensor"}}) {
                if (found.trim[stage] != trim[stage])
                    shadow.distance +=
                        require(stages_, {"stage", ""}).values.at(name) * (found.trim[stage] - trim[stage]);
            }
            trim = found.trim;
            const std::optional<Shadow> moved = finder_.follow(look(View::device_out, trim), shadow);
            if (!moved) break;
            shadow = *moved;
        }
        return std::nullopt;
    }

    /// A gap is changed only once the object is near enough to the axis for its error to be sure, and is closed only a
    /// part at a time, so that one wrong estimate cannot run the slide or the sensor into the device.
    Move correction_for(const Move& off) const {
        Move move{.object = {-off.object.x, -off.object.y}};
        if (std::max(abs(off.object.x), abs(off.object.y)) > field_ / 4) return move;
        const Move reach = reach_of_fit(optics_);
        move.object_gap = std::max(-off.object_gap, -3 * reach.object_gap);
        move.sensor_gap = std::max(-off.sensor_gap, -3 * reach.sensor_gap);
        return move;
    }

    bool is_a_move(const Trim& from, const Trim& to) const {
        const auto travel = [&](Stage stage) { return to[stage] - from[stage]; };
        return times_the_reach(optics_, {{travel(slide_x), travel(slide_y)}, travel(slide_z), travel(sensor_z)}) > 0.6;
    }

    Error by_hand(const Move& off) const {
        return unsound(fmt::format("{}, but {}", described(optics_, off),
                                   obstacle_.empty() ? "no stage in 'optics.stages' can take that out" : obstacle_),
                       fmt::format("Move that part by hand{}", try_again));
    }

    Trim after(Trim trim, const Shadow& shadow, const Move& move) {
        if (stages_.empty()) probe_stages(trim, shadow);
        const Trim travel = travel_for(stages_, move);
        for (const Stage stage : all_stages) trim[stage] += travel[stage];
        return trim;
    }

    /// Finds which way each stage goes, as roughly as the search needs it.
    void probe_stages(const Trim& trim, const Shadow& shadow) {
        Record record{.subject = {"stage", ""}};
        const Move reach = reach_of_fit(optics_);
        for (const Stage stage : all_stages) {
            if (optics_.stages[stage].empty()) continue;
            const bool sideways = stage == slide_x || stage == slide_y;
            const Move slope = probe(trim, shadow, stage,
                                     sideways           ? 2 * reach.object.x
                                     : stage == slide_z ? reach.object_gap
                                                        : reach.sensor_gap);
            const std::string name = stage_names[stage];
            const double scale =
                sideways ? std::hypot(slope.object.x / 1_um, slope.object.y / 1_um) : abs(slope.object_gap) / 1_um;
            if (scale < 0.5 || scale > 1.5) throw wrong_scale(optics_, stage, scale);
            if (sideways) {
                record.values["x_per_" + name] = slope.object.x / 1_um;
                record.values["y_per_" + name] = slope.object.y / 1_um;
            } else {
                record.values["gap_per_" + name] = std::copysign(1, slope.object_gap.si());
            }
        }
        stages_[{"stage", ""}] = std::make_shared<Record>(std::move(record));
    }

    /// How the shadow moves, and its distance changes, for a micrometre of travel.
    Move probe(const Trim& trim, const Shadow& shadow, Stage stage, Length step) {
        // One way may be barred, or may lose the shadow.
        for (const Length travel : {step, -step}) {
            Trim there = trim;
            there[stage] += travel;
            if (rig_.obstacle(shot_at(View::device_out, there))) continue;
            const std::optional<Shadow> moved = finder_.follow(look(View::device_out, there), shadow);
            if (!moved) continue;
            const double scale = 1_um / travel;
            return {{scale * (shadow.placement.offset.x - moved->placement.offset.x),
                     scale * (shadow.placement.offset.y - moved->placement.offset.y)},
                    scale * (moved->distance - shadow.distance)};
        }
        throw unsound(fmt::format("{} cannot move {:.0f} um either way with the shadow still in view",
                                  optics_.stages[stage], step / 1_um),
                      fmt::format("Check its limits and the keep-out zones{}", try_again));
    }

    const Context& context_;
    const Optics& optics_;
    Rig& rig_;
    Length line_;
    Length field_;
    Length reach_;  ///< Zero where the slide has no stages.
    ShadowFinder finder_;
    Trim start_;
    Records stages_;  ///< Has a record `stage`, once it is known which way they go.
    std::optional<Duration> exposure_;
    Image dark_;
    int lag_ = 0;
    std::optional<double> best_pcc_;  ///< Of a frame through the device. No value before the shadow is found.
    std::string obstacle_;            ///< The last thing that stopped a move.
};

/// Refuses an image that reaches well beyond the sensor.
void require_on_sensor(const Optics& optics, const std::array<double, 2>& centre) {
    const auto [rows, columns] = optics.sensor.shape;
    const double half = field_width(optics) / optics.sensor.pitch / 2;
    const auto beyond = [&](double at, int pixels) { return std::max(half - at, at + half - pixels); };
    if (std::max(beyond(centre[0], columns), beyond(centre[1], rows)) < 0.2 * half) return;
    if (std::min(rows, columns) < 1.6 * half) {
        throw unsound(fmt::format("the frame is smaller than the image, which is {:.0f} pixels wide", 2 * half),
                      fmt::format("Read out a larger region{}", try_again));
    }
    throw unsound(fmt::format("the image is centred on row {:.0f}, column {:.0f}, and reaches beyond the frame",
                              centre[1], centre[0]),
                  fmt::format("Move the camera by hand until the image is {:.0f} rows and {:.0f} columns further on, "
                              "or read out a larger region{}",
                              rows / 2.0 - centre[1], columns / 2.0 - centre[0], try_again));
}

/// Refuses moves that would take another object out of the stages' reach.
void require_objects_in_reach(const Context& context, Rig& rig, const Trim& trim) {
    Trim in_focus_alone = trim;
    in_focus_alone[slide_x] = in_focus_alone[slide_y] = {};
    for (const auto& [object, position] : context.optics.slide_positions) {
        const Scene scene = scene_in(View::forward, object, middle_line(context));
        const std::optional<std::string> obstacle = rig.obstacle({.scene = scene, .trim = trim});
        if (!obstacle || rig.obstacle({.scene = scene, .trim = in_focus_alone})) continue;
        throw unsound(fmt::format("the slide is found, but '{}' is then out of reach: {}", object, *obstacle),
                      fmt::format("Shift the slide in its holder as {} would by {:+.0f} um and {} by {:+.0f} um{}",
                                  context.optics.stages[slide_x], trim[slide_x] / 1_um, context.optics.stages[slide_y],
                                  trim[slide_y] / 1_um, try_again));
    }
}

SensorFormat region_round(const Context& context, const std::array<double, 2>& centre) {
    const SensorFormat& whole = context.optics.sensor;
    const double field = field_width(context.optics) / whole.pitch;
    // Even numbers keep the colour mosaic.
    const int side = static_cast<int>(fields_across_region * field) / 16 * 16 + 16;
    SensorFormat region = whole;
    region.shape = {std::min(side, whole.shape.rows & ~1), std::min(side, whole.shape.columns & ~1)};
    if (2 * region.shape.size() > whole.shape.size()) return whole;
    const auto first = [&](double at, int size, int pixels) {
        return std::clamp(static_cast<int>(at) - size / 2, 0, pixels - size) & ~1;
    };
    region.top += first(centre[1], region.shape.rows, whole.shape.rows);
    region.left += first(centre[0], region.shape.columns, whole.shape.columns);
    // Another region would make the sensor's calibrations stale.
    const SensorFormat before = region_of(whole, context.records);
    const bool still_serves =
        before.shape == region.shape &&
        std::max(std::abs(before.top - region.top), std::abs(before.left - region.left)) < field / 10;
    return still_serves ? before : region;
}

std::vector<Record> run(const Context& context, Rig& rig) {
    const Optics& optics = context.optics;
    require_key(optics.can_take_out, "selectors.device", "a way to take the device out");
    if (!can_find(optics)) {
        throw unsound(
            "this calibration needs objects on a slide, and a design of layers alone, with a gap either side",
            optics.tasks.empty() ? "Run 'lightbench calibrate registration'" : "Run 'lightbench calibrate layers'");
    }
    require_asymmetry(optics, optics.calibration_object);
    Search search(context, rig);
    const Found found = search.run();
    require_on_sensor(optics, found.centre);
    require_objects_in_reach(context, rig, found.trim);

    Record record =
        new_record(context, {"find", ""}, {"camera.serial", whole_frame, given_mounting, "stages", "design"});
    record.values = {
        {"column", found.centre[0]}, {"row", found.centre[1]}, {"pcc", found.left.pcc}, {"lag", search.lag()}};
    std::vector<std::string> moves;
    for (const Stage stage : all_stages) {
        record.values[trim_name(false, stage)] = found.trim[stage].si();
        if (found.trim[stage] != Length())
            moves.push_back(fmt::format("{} by {:+.0f} um", optics.stages[stage], found.trim[stage] / 1_um));
    }
    record.summary = fmt::format(
        "{}; the image is centred on row {:.0f}, column {:.0f}",
        moves.empty() ? "the bench file's positions serve" : fmt::format("runs move {}", fmt::join(moves, ", ")),
        found.centre[1], found.centre[0]);
    if (const SensorFormat region = region_round(context, found.centre); region != optics.sensor) {
        store_region(region, record);
        record.summary += fmt::format("; calibrations and comparisons keep {} x {} pixels round it", region.shape.rows,
                                      region.shape.columns);
    }
    if (const std::string left = described(optics, found.left.off); !left.empty())
        record.summary += fmt::format("; {}, which the stages could not take out", left);
    return {std::move(record)};
}

std::vector<Subject> subjects(const Context& context) {
    // A bench that is registered has been found already, by hand.
    return sole_subject("find",
                        can_find(context.optics) && !context.records.contains(registration_subject(View::forward)));
}

}  // namespace

bool can_find(const Optics& optics) {
    const auto is_gap = [](const auto& entry) {
        const auto* gap = std::get_if<twin::Gap>(&entry);
        return gap != nullptr && gap->length > Length();
    };
    if (!optics.design.elements.empty() || optics.design.objective) return false;
    return optics.can_take_out && optics.tasks.empty() && optics.projector.size() == 0 &&
           optics.design.layer_count() > 0 && is_gap(optics.design.stack.front()) && is_gap(optics.design.stack.back());
}

bool follows_find(const Procedure& procedure, const Records& records) {
    const Record* found = find(records, {"find", ""});
    if (procedure.name == "lag") return found != nullptr && found->values.at("lag") > 0;
    constexpr std::array needed{"dark", "colour", "tuning", "stage", "slide", "twin", "alignment", "registration"};
    return std::ranges::count(needed, procedure.name) > 0;
}

std::string find_or(const Context& context, std::string check) {
    // Frames that were taken already have no bench behind them, and so no conditions.
    if (!can_find(context.optics) || !context.conditions.contains(whole_frame)) return check;
    if (context.records.contains({"find", ""}))
        return check + ". If a part has been moved by hand, run 'lightbench calibrate find' again";
    return check + ". If the bench is not aligned yet, run 'lightbench calibrate find'";
}

const Procedure find_procedure{"find", subjects, run};

}  // namespace lightbench::calibration
